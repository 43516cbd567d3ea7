"""How well a prediction matches a mask, as sums that add up from photos to a set."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jshadow.recovery.semantic.canvas import Plane

_LEVELS = np.linspace(0, 1, 4, dtype=np.float32)  # Each score is shared between the two nearest.
_SLACK = 1e-3  # Of a photo's area. It keeps the ratios of next to nothing at zero.

Tally = Float[Array | np.ndarray, "*sets 11"]
SUMMARY_NAMES = (
    "r_squared",
    "log_marked",
    *(f"marked_at_level_{level}" for level in range(len(_LEVELS))),
    *(f"log_area_at_level_{level}" for level in range(len(_LEVELS))),
)


def tally(predicted: Plane, shares: Plane, known: Plane) -> Tally:
    """Sums over the labelled area: at each level of prediction, the area and the marked area; and three squares."""
    at_level = jnp.maximum(1 - (len(_LEVELS) - 1) * jnp.abs(predicted - _LEVELS[:, None, None]), 0)
    squares = jnp.stack([(shares - predicted) ** 2, shares**2, predicted**2])
    return jnp.mean(known * jnp.concatenate([at_level, at_level * shares, squares]), axis=(1, 2))


def r_squared(sums: Tally, floor: float = _SLACK / 100) -> Float[Array, ""]:
    """The share of the labels' variance that the prediction explains. A variance under `floor` counts as none."""
    area, marked = sums[:4].sum() + 1e-9, sums[4:8].sum()
    return jnp.clip(1 - (sums[8] + floor) / (sums[9] - marked**2 / area + floor), 0, 1)


def summary(sums: Tally) -> Float[Array, " statistics"]:
    """The figures that `SUMMARY_NAMES` lists, each of about unit size."""
    areas, marked = jnp.asarray(sums[:4]), jnp.asarray(sums[4:8])
    log_shares = 1 + jnp.log(jnp.append(marked.sum(), areas) / (areas.sum() + _SLACK) + 0.003) / 2
    return jnp.hstack(
        [3 * r_squared(sums) - 1.5, log_shares[0], 4 * (marked / (areas + _SLACK) - _LEVELS), log_shares[1:]]
    )
