"""Kernels and the distances under them, in scikit-learn's conventions. Rows are points."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.arguments import as_array, as_float, without_offset
from jshadow.lssvm.banded import even_step, fill_symmetric
from jshadow.lssvm.linalg import matmul
from jshadow.lssvm.precision import unit_roundoff

_BINS_AT_ONCE = 16  # Summed in registers before a pass over the n × m totals.
_EXPONENT_ROUNDING = 1e-5  # The most that `rbf_kernel` lets rounding add to γ ‖x − y‖².


@jax.jit
def chi2_distances(x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m e"] | None = None) -> Float[Array, "n m"]:
    """The χ² distance Σₖ (xₖ − yₖ)² / (xₖ + yₖ) between each pair of histograms.

    Args:
        x: one histogram a row. A negative bin gives NaN.
        y: other histograms, by default `x`.

    Returns:
        An n × m matrix.

    Example:
        >>> lssvm.chi2_distances(np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]])).tolist()
        [[2.0]]
    """
    x, other = _pair(x, y)
    if y is not None:
        return _chi2_block(_by_bin(x), _by_bin(other))
    return lax.platform_dependent(_by_bin(x), cpu=_chi2_by_tiles, default=lambda bins: _chi2_block(bins, bins))


@jax.jit
def chi2_kernel(
    x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m e"] | None = None, gamma: ArrayLike = 1.0
) -> Float[Array, "n m"]:
    """The kernel exp(−γ χ²(x, y)), for histograms.

    Args:
        x, y: as for `chi2_distances`.
        gamma: γ.

    Returns:
        An n × m matrix.

    Example:
        >>> round(lssvm.chi2_kernel(np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]]), gamma=0.5).item(), 3)
        0.368
    """
    return exponential_kernel(chi2_distances(x, y), gamma)


def squared_distances(x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m e"] | None = None) -> Float[Array, "n m"]:
    """The squared Euclidean distance ‖x − y‖² between each pair of points.

    Args:
        x: one point a row.
        y: other points, by default `x`.

    Returns:
        An n × m matrix. In float32, each entry is right to about a millionth of the two points' squared distances
        from the mean of `x`.

    Example:
        >>> lssvm.squared_distances(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]])).tolist()
        [[25.0]]
    """
    return _squared_distances(*_near_origin(x, y))


def rbf_kernel(
    x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m e"] | None = None, gamma: ArrayLike = 1.0
) -> Float[Array, "n m"]:
    """The Gaussian kernel exp(−γ ‖x − y‖²).

    Args:
        x, y: as for `squared_distances`.
        gamma: γ.

    Returns:
        An n × m matrix. It is accurate however far the points lie from the origin or from each other.

    Example:
        >>> round(lssvm.rbf_kernel(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]]), gamma=0.04).item(), 3)
        0.368
    """
    return _rbf_kernel(*_near_origin(x, y), gamma)


@jax.jit
def linear_kernel(x: Shaped[ArrayLike, "n d"], y: Shaped[ArrayLike, "m e"] | None = None) -> Float[Array, "n m"]:
    """The kernel xᵀy. Centre the features first: that changes no prediction, and saves digits.

    Args:
        x, y: as for `squared_distances`.

    Returns:
        An n × m matrix.

    Example:
        >>> lssvm.linear_kernel(np.array([[1.0, 2.0]]), np.array([[3.0, 4.0]])).tolist()
        [[11.0]]
    """
    x, y = _pair(x, y)
    return matmul(x, y.T)


def _pair(x: Any, y: Any) -> tuple[Float[Array, "n d"], Float[Array, "m d"]]:
    x, y = as_float(x), as_float(x if y is None else y)
    _check_widths(x, y)
    return x.astype(jnp.result_type(x, y)), y.astype(jnp.result_type(x, y))


def _check_widths(x: Any, y: Any) -> None:
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[1]:
        raise ValueError(f"`x` and `y` must be matrices of one width, not of shapes {x.shape} and {y.shape}.")


def _near_origin(x: Any, y: Any) -> tuple[Any, Any]:
    """Both sets moved by one offset, before JAX takes 64-bit values to 32."""
    x, y = as_array(x), as_array(y)
    if y is None:
        return without_offset(x)[0], None
    _check_widths(x, y)
    if not isinstance(y, np.ndarray):
        return x, y
    x, offset = without_offset(x)
    return x, (y - offset if np.any(offset) else y)


@jax.jit
def _squared_distances(x: Array, y: Array | None) -> Array:
    first, second = _pair(x, y)
    centre = lax.stop_gradient(first.mean(axis=0))  # Far from the origin, the expansion below would cancel.
    first, second = first - centre, second - centre
    distances = jnp.maximum((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * matmul(first, second.T), 0)
    return jnp.where(jnp.eye(len(first), dtype=bool), 0 * distances, distances) if y is None else distances


@jax.jit
def _rbf_kernel(x: Array, y: Array | None, gamma: Array) -> Array:
    """A point far from the centre, in kernel widths, gets its row from plain differences, which are slower."""
    distances = _squared_distances(x, y)
    x, y, rough, steepness = lax.stop_gradient((*_pair(x, y), distances, jnp.max(gamma)))
    is_far = 4 * unit_roundoff(x.dtype) * steepness * ((x - x.mean(axis=0)) ** 2).sum(1) > _EXPONENT_ROUNDING

    def mend_one(state: tuple[Array, Array]) -> tuple[Array, Array]:
        mended, waiting = state
        row = jnp.argmax(waiting)
        return mended.at[row].set(((y - x[row]) ** 2).sum(axis=1)), waiting.at[row].set(False)

    if len(x):
        rough, _ = lax.while_loop(lambda state: state[1].any(), mend_one, (rough, is_far))
    return exponential_kernel(_with_derivative_of(rough, distances), gamma)


@jax.custom_jvp
def _with_derivative_of(value: Array, other: Array) -> Array:
    """A loop of unknown length has no gradient, so the expansion's stands in."""
    return value


_with_derivative_of.defjvp(lambda primals, tangents: (_with_derivative_of(*primals), tangents[1]))


def exponential_kernel(distances: Float[Array, "n m"], gamma: ArrayLike) -> Float[Array, "n m"]:
    """exp(−γ d), for any distances d."""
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
