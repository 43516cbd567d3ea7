"""Averages over pixels that are alike in three coordinates, through a bilateral grid (Chen et al., 2007)."""

from itertools import product

import jax.numpy as jnp
from jaxtyping import Array, Float

from jshadow.colour import LOG_FLOOR
from jshadow.edges import box_mean

_UNIT = 4096  # Whole numbers add up the same in any order, which a GPU's scatter does not fix.


def log_lightness(lightness: Float[Array, "height width"]) -> Float[Array, "height width"]:
    """From 0 to 2.6, slightly smoothed. A shadow's edge is an equal step in it on any surface."""
    return jnp.log((lightness + box_mean(lightness, 1)) / (2 * LOG_FLOOR) + 1)


def nearby_means(
    log: Float[Array, "height width"], values: Float[Array, "k height width"], weights: Float[Array, "k height width"]
) -> Float[Array, "k height width"]:
    """Means over the pixels within about ten of each, and of like `log_lightness`."""
    rows, columns = jnp.indices(log.shape, jnp.float32) / 10
    cells = (19, log.shape[0] // 10 + 2, log.shape[1] // 10 + 2)
    return bilateral_means(jnp.stack([log / 0.15, rows, columns]), cells, values, weights)


def bilateral_means(
    coordinates: Float[Array, "3 height width"],
    cells: tuple[int, int, int],
    values: Float[Array, "k height width"],
    weights: Float[Array, "k height width"],
    stride: int = 2,
) -> Float[Array, "k height width"]:
    """Weighted means of `values` within about one cell, from every `stride`-th row and column. All lie in [0, 1]."""
    coordinates = jnp.stack([jnp.clip(c, 0, n - 1.001) for c, n in zip(coordinates, cells, strict=True)])
    strides = (cells[1] * cells[2], cells[2], 1)

    def flat(indices: Array) -> Array:
        return sum(index.astype(jnp.int32) * stride for index, stride in zip(indices, strides, strict=True))  # type: ignore[return-value]

    terms = jnp.round(_UNIT * jnp.concatenate([values * weights, weights])[:, ::stride, ::stride]).astype(jnp.int32)
    grid = jnp.zeros((cells[0] * strides[0], len(terms)), jnp.int32)
    grid = grid.at[flat(jnp.round(coordinates[:, ::stride, ::stride])).ravel()].add(terms.reshape(len(terms), -1).T)
    blurred = grid.T.reshape(-1, *cells).astype(jnp.float32) / _UNIT
    for _ in cells:
        padded = jnp.pad(blurred, ((0, 0), (1, 1), (0, 0), (0, 0)))
        blurred = jnp.moveaxis(blurred + (padded[:, 2:] + padded[:, :-2]) / 2, 1, 3)

    corner, fractions = flat(jnp.floor(coordinates)), coordinates - jnp.floor(coordinates)

    def interpolate(plane: Array) -> Array:
        total = jnp.zeros_like(fractions[0])
        for steps in product((0, 1), repeat=3):
            x, y, z = (f if step else 1 - f for f, step in zip(fractions, steps, strict=True))
            offset = sum(step * stride for step, stride in zip(steps, strides, strict=True))
            total += x * y * z * plane.at[corner + offset].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return total

    sums, totals = jnp.split(blurred.reshape(len(terms), -1), 2)
    return jnp.stack([interpolate(s) / (interpolate(t) + 1e-3) for s, t in zip(sums, totals, strict=True)])
