"""How bright and what colour each region is, in itself and against its surroundings."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, UInt8

from jshadow.lssvm.linalg import matmul
from jshadow.regions.canvas import Canvas
from jshadow.regions.cells import region_sums, to_cells

CONTRASTS = 45
LOG_FLOOR = 8  # Added to L before its logarithm, so that noise in the black is not contrast.
_CHROMA_FLOOR = 16  # Likewise for a and b over L.
_BRIGHT_RANK = 0.9  # Lightness at this rank stands for the photo's lit surfaces.
# In pixels of the canvas: the deviations of the Gaussian surrounds, and how far the extremes are looked for.
_NEAR, _MIDDLE, _FAR = 10, 26, 66
_REACHES = (14, 50)
_KNOTS = (-1.0, -0.5, -0.15)  # In log lightness. They let a linear model bend its response to darkness.


def region_photometry(
    choice: UInt8[Array, "height width"], lab: Float[Array, "3 height width"], canvas: Canvas
) -> tuple[Float[Array, "regions 5"], Float[Array, "regions contrasts"]]:
    """Each region's mean L, a, b, row and column; and its contrasts, which are logarithms and ratios of colours."""
    lightness, a, b = lab[:, ::2, ::2]
    log = jnp.log(lightness + LOG_FLOOR)
    roughness = jnp.abs(jnp.diff(log, axis=0, prepend=log[:1])) + jnp.abs(jnp.diff(log, axis=1, prepend=log[:, :1]))
    planes = jnp.stack([lightness, a, b, *(2 * jnp.indices(log.shape, log.dtype)), roughness, jnp.ones_like(log)])
    cells = jnp.moveaxis(to_cells(planes, canvas), 0, -1)
    # A trace of the region's own cell gives a colour and a place to one that has lost all its pixels.
    sums = region_sums(to_cells(choice[::2, ::2], canvas), cells) + 1e-3 * cells[:, :, 0]
    means, areas = sums[..., :-1] / sums[..., -1:], sums[..., -1]
    contrasts = _contrasts(means[..., 0], means[..., 1], means[..., 2], areas / areas.sum(), canvas.cell)
    return means[..., :5].reshape(-1, 5), jnp.stack([*contrasts, means[..., 5]], axis=-1).reshape(areas.size, -1)


def _contrasts(
    lightness: Float[Array, "rows columns"],
    a: Float[Array, "rows columns"],
    b: Float[Array, "rows columns"],
    shares: Float[Array, "rows columns"],
    cell: int,
) -> list[Float[Array, "rows columns"]]:
    """The regions lie in a grid like their cells, so their surroundings are filters of a small image."""
    log, red, yellow = jnp.log(lightness + LOG_FLOOR), a / (lightness + _CHROMA_FLOOR), b / (lightness + _CHROMA_FLOOR)
    levels = jnp.floor(lightness)[..., None] - jnp.arange(101)
    rank = jnp.sum((levels >= 0) * jnp.sum((levels == 0) * shares[..., None], axis=(0, 1)), axis=-1)
    bright = jnp.where(rank >= _BRIGHT_RANK, log, log.max()).min()

    def surround(plane: Array, deviation: float) -> Array:
        down, across = (_gaussian_weights(size, deviation / cell) for size in plane.shape)
        weighted, weight = matmul(down, matmul(jnp.stack([plane * shares, shares]), across))
        return weighted / weight

    def brightest(plane: Array, reach: int) -> Array:
        side = 2 * max(1, round(reach / cell)) + 1
        return lax.reduce_window(plane, -jnp.inf, lax.max, (side, side), (1, 1), "SAME")

    darkness = [log - 4, log - bright, log - jnp.sum(log * shares)]
    darkness += [log - surround(log, deviation) for deviation in (_NEAR, _MIDDLE, _FAR)]
    darkness += [log - brightest(log, reach) for reach in _REACHES]
    return [
        *darkness,
        *(jnp.minimum(plane, knot) for plane in darkness for knot in _KNOTS),
        *(log + brightest(-log, reach) for reach in _REACHES),
        *(lightness / 100, rank, red, yellow, jnp.hypot(red, yellow)),
        *(plane - jnp.sum(plane * shares) for plane in (red, yellow)),
        *(red - surround(red, _MIDDLE), yellow - surround(yellow, _MIDDLE), yellow - surround(yellow, _FAR)),
    ]


def _gaussian_weights(size: int, deviation: float) -> Float[np.ndarray, "size size"]:
    offsets = np.arange(size)[:, None] - np.arange(size)
    return np.exp(-0.5 * (offsets / deviation) ** 2).astype(np.float32)
