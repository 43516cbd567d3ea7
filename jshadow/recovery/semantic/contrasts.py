"""How bright and what colour each cell of the grid is, in itself and against its surroundings."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jshadow.colour import LOG_FLOOR, lab_planes
from jshadow.lssvm.linalg import matmul
from jshadow.recovery.semantic.canvas import GRID, Pixels, Plane, pool

CONTRASTS = 45
_CHROMA_FLOOR = 16  # Added to L under a and b, so that noise in the black is not colour.
_BRIGHT_RANK = 0.9  # Lightness at this rank stands for the photo's lit surfaces.
# In cells: the deviations of the Gaussian surrounds, and how far the extremes are looked for.
_NEAR, _MIDDLE, _FAR = 1.6, 4.2, 10.6
_REACHES = (2, 8)
_KNOTS = (-1.0, -0.5, -0.15)  # In log lightness. They let a linear model bend its response to darkness.


def colour_contrasts(photo: Pixels) -> Float[Array, "contrasts grid grid"]:
    """Logarithms and ratios of colours, which a shadow shifts alike on any surface."""
    lab = lab_planes(photo)
    fine = jnp.log(lab[0] + LOG_FLOOR)
    steps = jnp.abs(jnp.diff(fine, axis=0, prepend=fine[:1])) + jnp.abs(jnp.diff(fine, axis=1, prepend=fine[:, :1]))
    lightness, a, b = pool(lab)
    log, red, yellow = jnp.log(lightness + LOG_FLOOR), a / (lightness + _CHROMA_FLOOR), b / (lightness + _CHROMA_FLOOR)
    levels = jnp.floor(lightness)[..., None] - jnp.arange(101)
    rank = jnp.sum((levels >= 0) * jnp.mean(levels == 0, axis=(0, 1)), axis=-1)
    bright = jnp.where(rank >= _BRIGHT_RANK, log, log.max()).min()

    darkness = [log - 4, log - bright, log - log.mean()]
    darkness += [log - _surround(log, deviation) for deviation in (_NEAR, _MIDDLE, _FAR)]
    darkness += [log - _highest(log, reach) for reach in _REACHES]
    contrasts = [
        *darkness,
        *(jnp.minimum(plane, knot) for plane in darkness for knot in _KNOTS),
        *(log + _highest(-log, reach) for reach in _REACHES),
        *(lightness / 100, rank, red, yellow, jnp.hypot(red, yellow), red - red.mean(), yellow - yellow.mean()),
        *(red - _surround(red, _MIDDLE), yellow - _surround(yellow, _MIDDLE), yellow - _surround(yellow, _FAR)),
        pool(steps),
    ]
    return jnp.stack(contrasts)


def _surround(plane: Plane, deviation: float) -> Plane:
    weights = np.exp(-0.5 * ((np.arange(GRID)[:, None] - np.arange(GRID)) / deviation) ** 2, dtype=np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return matmul(matmul(jnp.asarray(weights), plane), jnp.asarray(weights.T))


def _highest(plane: Plane, reach: int) -> Plane:
    for window in ((2 * reach + 1, 1), (1, 2 * reach + 1)):
        plane = lax.reduce_window(plane, -jnp.inf, lax.max, window, (1, 1), "SAME")
    return plane
