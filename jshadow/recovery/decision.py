"""From evidence to changed pixels: a logistic rule for unmarked pixels, another for marked ones, and budgets.

The rules see only how labels agree with each other, never the photo, so they assume nothing about shadows.
`python -m benchmarks.fit_decision` refits them.
"""

import json
from collections.abc import Mapping
from importlib.resources import files

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, UInt8

from jshadow.colour import rgb_to_grey
from jshadow.data.datasets import Annotated
from jshadow.edges import guided_coefficients
from jshadow.regions.canvas import restore

Evidence = Mapping[str, Float[ArrayLike, "..."]]
Rules = Mapping[str, Mapping[str, list[float]]]  # For "alone" and "together": each term's two weights.

# Log-odds of shadow above which a pixel is added, and below which one is removed. They lie under zero
# because a missed shadow pixel costs the BER about four times what a false one does.
ADD_ABOVE, REMOVE_BELOW = -1.2, -0.7
LEVELS = 256
_LEVELS_A_LOGIT = 24


def load_rules() -> Rules:
    return json.loads(files(__package__).joinpath("decision.json").read_text())


@jax.jit
def margin_maps(
    evidence: Evidence, rules: Rules, reliability: ArrayLike, placed: UInt8[Array, "rows columns 3"]
) -> Float[Array, "2 2 rows columns"]:
    """For adding and for removing: the slope and offset that turn the photo's grey into a margin.

    The rules that use other photos count as far as those photos have proved `reliability`.
    """
    unmarked, marked = (
        sum(
            share * weights[value] * evidence[name]
            for kind, share in (("together", reliability), ("alone", 1 - jnp.asarray(reliability)))
            for name, weights in rules[kind].items()
        )
        for value in (0, 1)
    )
    grey = rgb_to_grey(placed.astype(jnp.float32) / 255)
    margins = jnp.stack([unmarked - ADD_ABOVE, REMOVE_BELOW - marked])
    return jnp.stack(jax.vmap(lambda margin: guided_coefficients(grey, margin, 1, 1e-4))(margins), axis=1)


def confidence(maps: Float[np.ndarray, "2 2 rows columns"], annotated: Annotated) -> UInt8[np.ndarray, "height width"]:
    """At the photo's own size and edges: 0 to leave a pixel alone, and up to 255 for a flip."""
    photo, mask, ignored, _ = annotated
    grey = rgb_to_grey(photo * np.float32(1 / 255))  # type: ignore[arg-type]
    add, remove = (restore(slope, mask.shape) * grey + restore(offset, mask.shape) for slope, offset in maps)
    return np.ceil(np.where(mask, remove, add) * _LEVELS_A_LOGIT).clip(0, LEVELS - 1).astype(np.uint8) * ~ignored


def lowest_affordable(counts: Int[np.ndarray, " levels"], share_kept: float) -> int:
    """The lowest confidence down to which all flips fit the budget, given the pixels at each confidence."""
    at_or_above = np.pad(counts[::-1].cumsum()[::-1], (0, 1))
    return max(1, int(np.argmax(at_or_above <= (1 - share_kept) * counts.sum())))
