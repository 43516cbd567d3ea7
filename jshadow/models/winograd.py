"""3×3 convolution in a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray (2016).

The transforms are themselves matrix products and row gathers, which XLA runs far faster on a CPU than sums
of slices. They magnify rounding about tenfold, which float32 can afford and bfloat16 cannot.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier
from jaxtyping import Array, Float, Int

Planes = Float[Array, "batch height width channels"]
# This order makes the kernel a matrix without a transposition; see `layers._convolve_by_product`.
Kernel = Float[Array, "kernel_rows inputs kernel_columns outputs"]
Tiles = Float[Array, "36 tiles channels"]

_TILE = 4
_POINTS = np.array([0, 1, -1, 2, -2])  # And infinity.


def _evaluation(length: int) -> Float[np.ndarray, "6 length"]:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, length, increasing=True), np.eye(length)[-1]])


# Correlation is the transpose of multiplying polynomials, which is done by evaluating and interpolating.
_OF_INPUT, _OF_KERNEL, _OF_OUTPUT = (
    np.kron(matrix, matrix).astype(np.float32)
    for matrix in (np.linalg.inv(_evaluation(_TILE + 2)).T, _evaluation(3), _evaluation(_TILE))
)


@jax.custom_vjp
def convolve(planes: Planes, kernel: Kernel) -> Planes:
    """Cross-correlation with a padding of one."""
    return _forward(planes, kernel)[0]


def _forward(planes: Planes, kernel: Kernel) -> tuple[Planes, tuple[Tiles, Kernel]]:
    batch, height, width, inputs = planes.shape
    tiles = _transform(planes, _OF_INPUT, border=1)
    weights = _product(_OF_KERNEL, optimization_barrier(kernel.swapaxes(1, 2)).reshape(9, -1))
    products = _product(tiles, weights.reshape(36, inputs, -1))
    pixels = _product(_OF_OUTPUT.T, products.reshape(36, -1)).reshape(-1, kernel.shape[-1])
    photo, row, column = jnp.ogrid[:batch, :height, :width]
    place = (row % _TILE * _TILE + column % _TILE) * batch + photo
    order = (place * _count(height) + row // _TILE) * _count(width) + column // _TILE
    return _rows(pixels, order).reshape(batch, height, width, -1), (tiles, kernel)


def _backward(operands: tuple[Tiles, Kernel], slope: Planes) -> tuple[Planes, Kernel]:
    tiles, kernel = operands
    sums = _product(optimization_barrier(tiles.mT), _transform(slope, _OF_OUTPUT, border=0))
    kernel_slope = _product(_OF_KERNEL.T, sums.reshape(36, -1)).reshape(3, 3, *sums.shape[1:]).swapaxes(1, 2)
    return convolve(slope, optimization_barrier(kernel[::-1, :, ::-1].swapaxes(1, 3))), kernel_slope


convolve.defvjp(_forward, _backward)


def _transform(planes: Planes, matrix: Float[np.ndarray, "36 taps"], border: int) -> Tiles:
    batch, height, width, channels = planes.shape
    padded = jnp.pad(planes, [(0, 0), *((border, border + -side % _TILE) for side in (height, width)), (0, 0)])
    side = _TILE + 2 * border
    i, j, photo, row, column = jnp.ogrid[:side, :side, :batch, : _count(height), : _count(width)]
    order = (photo * padded.shape[1] + _TILE * row + i) * padded.shape[2] + _TILE * column + j
    taps = _rows(optimization_barrier(padded).reshape(-1, channels), order)
    return _product(matrix, taps.reshape(side**2, -1)).reshape(36, -1, channels)


def _count(length: int) -> int:
    return -(-length // _TILE)


def _rows(table: Float[Array, "rows channels"], order: Int[Array, "..."]) -> Float[Array, "chosen channels"]:
    return optimization_barrier(table.at[optimization_barrier(order.ravel())].get(mode="promise_in_bounds"))


def _product(left: Float[Array | np.ndarray, "*batch m k"], right: Float[Array, "*batch k n"]) -> Array:
    return optimization_barrier(jnp.matmul(left, right, precision="highest"))
