"""Kernels and the distances under them, in scikit-learn's conventions. Rows are points."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.banded import even_step, fill_symmetric
from jshadow.lssvm.linalg import as_float, matmul

_BINS_AT_ONCE = 16  # Summed in registers before a pass over the n × m totals.


@jax.jit
def chi2_distances(x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m d"] | None = None) -> Float[Array, "n m"]:
    """Σₖ (xₖ − yₖ)² / (xₖ + yₖ) for each pair of histograms. A histogram with a negative bin gives NaN."""
    x = as_float(x)
    if y is not None:
        y = as_float(y)
        if x.shape[1] != y.shape[1]:
            raise ValueError(f"x has {x.shape[1]} bins and y has {y.shape[1]}.")
        dtype = jnp.result_type(x, y)
        return _chi2_block(_by_bin(x.astype(dtype)), _by_bin(y.astype(dtype)))
    return lax.platform_dependent(_by_bin(x), cpu=_chi2_by_tiles, default=lambda bins: _chi2_block(bins, bins))


@jax.jit
def chi2_kernel(
    x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m d"] | None = None, gamma: ArrayLike = 1.0
) -> Float[Array, "n m"]:
    """exp(−γ χ²(x, y))."""
    return exponential_kernel(chi2_distances(x, y), gamma)


@jax.jit
def squared_distances(x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m d"] | None = None) -> Float[Array, "n m"]:
    """‖x − y‖² for each pair."""
    x = as_float(x)
    centre = x.mean(axis=0)  # Far from the origin, the expansion below would cancel.
    x, y = x - centre, (x if y is None else as_float(y)) - centre
    return jnp.maximum((x**2).sum(1)[:, None] + (y**2).sum(1) - 2 * matmul(x, y.T), 0)


@jax.jit
def rbf_kernel(
    x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m d"] | None = None, gamma: ArrayLike = 1.0
) -> Float[Array, "n m"]:
    """exp(−γ ‖x − y‖²)."""
    return exponential_kernel(squared_distances(x, y), gamma)


@jax.jit
def linear_kernel(x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m d"] | None = None) -> Float[Array, "n m"]:
    """xᵀy."""
    return matmul(as_float(x), as_float(x if y is None else y).T)


def exponential_kernel(distances: Float[Array, "n m"], gamma: ArrayLike) -> Float[Array, "n m"]:
    return jnp.exp(-jnp.asarray(gamma, distances.dtype) * distances)


def _by_bin(points: Float[Array, "n d"]) -> Float[Array, "passes bins n"]:
    at_once = min(_BINS_AT_ONCE, points.shape[1])
    # The offset turns 0/0 into 0 at no cost a pair, and its square is still a normal number.
    points = jnp.where(points < 0, jnp.nan, points + float(jnp.finfo(points.dtype).tiny) ** 0.47)
    padded = jnp.pad(points.T, ((0, -points.shape[1] % at_once), (0, 0)), constant_values=1)
    return padded.reshape(-1, at_once, len(points))


def _chi2_by_tiles(bins: Float[Array, "passes bins n"]) -> Float[Array, "n n"]:
    """One triangle, in tiles whose running totals stay in a CPU's cache."""
    size = bins.shape[2]
    tile = even_step(size, max(512, size // 12))

    def block(row: Array, column: Array) -> Array:
        return _chi2_block(*(lax.dynamic_slice_in_dim(bins, at, tile, axis=2) for at in (row, column)))

    return fill_symmetric(block, size, tile, bins[0, 0, 0])


def _chi2_block(x: Float[Array, "passes bins n"], y: Float[Array, "passes bins m"]) -> Float[Array, "n m"]:
    @jax.checkpoint  # Or a gradient would store n × m × d terms.
    def add_bins(total: Array, bins: tuple[Array, Array]) -> tuple[Array, None]:
        for row, column in zip(bins[0][:, :, None], bins[1], strict=True):
            total += (row - column) ** 2 / (row + column)
        return total, None

    return lax.scan(add_bins, jnp.zeros((x.shape[2], y.shape[2]), x.dtype), (x, y))[0]
