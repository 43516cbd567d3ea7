"""Matrix products and convolutions with operands in a chosen dtype and sums in float32."""

import math
from functools import partial, reduce

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.lax import optimization_barrier
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jshadow.cpu import has_bfloat16
from jshadow.models import winograd
from jshadow.models.winograd import Kernel, Planes


def fastest_dtype() -> str:
    """For the operands of products on this device."""
    return "bfloat16" if jax.default_backend() != "cpu" or has_bfloat16() else "float32"


def _product(left: Array, right: Array, dtype: DTypeLike) -> Array:
    # Summing in float32 is more exact and, on a CPU, is what selects the bfloat16 instructions.
    sums = jnp.promote_types(dtype, jnp.float32)
    return jnp.matmul(left.astype(dtype), right.astype(dtype), precision="highest", preferred_element_type=sums)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def multiply(left: Float[Array, "*batch m k"], right: Float[Array, "*#batch k n"], dtype: DTypeLike) -> Array:
    """`left @ right` in float32 from operands in `dtype`, backwards too (autodiff would widen them)."""
    return _product(left, right, dtype)


def _multiply_forward(left: Array, right: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    return _product(left, right, dtype), (left, right)


def _multiply_backward(dtype: DTypeLike, operands: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    left, right = operands
    left_slope = _product(slope, right.mT, dtype).astype(left.dtype)
    # With exactly one batch axis, or XLA would fold the transposition below back into the product.
    batch = math.prod(right.shape[:-2])
    left, slope = left.reshape(batch, -1, left.shape[-1]), slope.reshape(batch, -1, slope.shape[-1])
    # The CPU's fast product takes no transposed left operand, so the narrower one is transposed beforehand.
    if left.shape[-1] <= slope.shape[-1]:
        right_slope = _product(optimization_barrier(left.astype(dtype).mT), slope, dtype)
    else:
        right_slope = optimization_barrier(_product(optimization_barrier(slope.astype(dtype).mT), left, dtype)).mT
    return left_slope, right_slope.reshape(right.shape).astype(right.dtype)


multiply.defvjp(_multiply_forward, _multiply_backward)


def shift(planes: Array, axis: int, start: int, length: int) -> Array:
    """`length` entries along `axis` from `start` on, with zeros beyond either end."""
    widths = [(0, 0, 0)] * planes.ndim
    widths[axis] = (-start, start + length - planes.shape[axis], 0)
    return jax.lax.pad(planes, jnp.zeros((), planes.dtype), widths)


def _spread(planes: Planes, axis: int, starts: tuple[int, ...], length: int) -> Planes:
    bits = planes.view(f"uint{8 * planes.itemsize}")  # XLA would widen bfloat16 just to copy it.
    # Without the barrier it fuses the concatenation into a scalar loop, in place of block copies.
    shifted = optimization_barrier([shift(bits, axis, start, length) for start in starts])
    return jnp.concatenate(shifted, axis=-1).view(planes.dtype)


def _gather(planes: Planes, axis: int, starts: tuple[int, ...], length: int) -> Planes:
    parts = jnp.split(planes, len(starts), axis=-1)
    return reduce(jnp.add, (shift(part, axis, s, length) for part, s in zip(parts, starts, strict=True)))


@partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _convolve_by_product(
    planes: Planes, kernel: Kernel, starts: tuple[int, ...], shrink: int, dtype: DTypeLike
) -> Planes:
    """One matrix product: the kernel's rows are stacked along its inputs, and its columns along its outputs.

    XLA's own CPU convolution has no bfloat16 path and a slow gradient. This copies k planes, not im2col's k².
    """
    return _convolve_forward(planes, kernel, starts, shrink, dtype)[0]


def _convolve_forward(
    planes: Planes, kernel: Kernel, starts: tuple[int, ...], shrink: int, dtype: DTypeLike
) -> tuple[Planes, tuple[Array, Array]]:
    rows = _spread(planes.astype(dtype), 1, starts, planes.shape[1] - shrink)
    matrix = kernel.reshape(rows.shape[-1], -1)
    return _gather(_product(rows, matrix, dtype), 2, starts, planes.shape[2] - shrink), (rows, matrix)


def _convolve_backward(
    starts: tuple[int, ...], shrink: int, dtype: DTypeLike, operands: tuple[Array, Array], slope: Planes
) -> tuple[Planes, Kernel]:
    rows, matrix = operands
    back = tuple(-start for start in starts)
    columns = _spread(slope.astype(dtype), 2, back, slope.shape[2] + shrink)
    rows_slope = _product(columns, matrix.T, dtype)
    matrix_slope = _multiply_backward(dtype, operands, columns)[1]
    return (
        _gather(rows_slope, 1, back, rows.shape[1] + shrink),
        matrix_slope.reshape(len(starts), -1, len(starts), slope.shape[-1]),
    )


_convolve_by_product.defvjp(_convolve_forward, _convolve_backward)


@partial(jax.jit, static_argnames=("padding", "dilation", "dtype"))
def convolve(planes: Planes, kernel: Kernel, padding: int, dilation: int, dtype: DTypeLike) -> Planes:
    """Cross-correlate float32 planes with a square kernel, at stride 1."""
    side, inputs, _, outputs = kernel.shape
    if side == 1:
        return multiply(planes, kernel.reshape(inputs, outputs), dtype)
    if jax.default_backend() != "cpu":
        return jax.lax.conv_general_dilated(
            planes.astype(dtype),
            kernel.astype(dtype),
            window_strides=(1, 1),
            padding=[(padding, padding)] * 2,
            rhs_dilation=(dilation, dilation),
            dimension_numbers=("NHWC", "HIWO", "NHWC"),
            precision="highest",
        ).astype(jnp.promote_types(dtype, jnp.float32))
    # Winograd's transforms pay only for wide layers, on more pixels than channels.
    is_large = outputs >= 128 and inputs >= 64 and planes[..., 0].size >= 2 * outputs
    if is_large and (side, padding, dilation) == (3, 1, 1) and jnp.dtype(dtype) == jnp.float32:
        return winograd.convolve(planes, kernel)
    starts = tuple(tap * dilation - padding for tap in range(side))
    shrink = (side - 1) * dilation - 2 * padding
    if side * inputs < outputs // 2:  # A photo has so few channels that im2col copies less.
        for axis in (2, 1):
            shifted = [shift(planes, axis, start, planes.shape[axis] - shrink) for start in starts]
            planes = optimization_barrier(jnp.concatenate(shifted, axis=-1))
        return multiply(planes, kernel.swapaxes(1, 2).reshape(-1, outputs), dtype)
    return _convolve_by_product(planes, kernel, starts, shrink, dtype)


class Conv(nnx.Module):
    """A square convolution. It starts from He's initialisation, or from zero without `random`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        side: int,
        dtype: DTypeLike,
        random: np.random.Generator | None = None,
        padded: bool = True,
    ) -> None:
        shape = (side, inputs, side, outputs)
        deviation = (2 / (inputs * side * side)) ** 0.5
        self.kernel = nnx.Param(
            random.standard_normal(shape, np.float32) * deviation if random else np.zeros(shape, np.float32)
        )
        self.bias = nnx.Param(np.zeros(outputs, np.float32))
        self.padding = side // 2 if padded else 0
        self.dtype = jnp.dtype(dtype)

    def __call__(self, planes: Planes, dilation: int = 1) -> Planes:
        return convolve(planes, self.kernel[...], self.padding, dilation, self.dtype) + self.bias[...]


def blocks(planes: Planes, side: int) -> Float[Array, "batch rows side columns side channels"]:
    batch, height, width, channels = planes.shape
    return planes.reshape(batch, height // side, side, width // side, side, channels)


def max_pool(planes: Planes) -> Planes:
    """2×2 at stride 2. The gradient of `nnx.max_pool` is many times slower on a CPU."""
    cells = blocks(planes, 2)
    rows = jnp.where(cells[:, :, 0] >= cells[:, :, 1], cells[:, :, 0], cells[:, :, 1])
    return jnp.where(rows[..., 0, :] >= rows[..., 1, :], rows[..., 0, :], rows[..., 1, :])


def resample(planes: Planes, height: int, width: int, interpolation: int = cv2.INTER_LINEAR) -> Planes:
    """As `cv2.resize` does. `jax.image.resize` would compile several kernels just to compute these weights."""
    down, across = (
        cv2.resize(np.eye(size, dtype=np.float32), (size, resized), interpolation=interpolation)
        for size, resized in zip(planes.shape[1:3], (height, width), strict=True)
    )
    # As one einsum of three operands, its gradient does not compile for an H100 without autotuning.
    rows = jnp.einsum("byxf,ry->brxf", planes, down, precision="highest")
    return jnp.einsum("brxf,cx->brcf", rows, across, precision="highest")


def enlarge(planes: Planes, factor: int) -> Planes:
    return resample(planes, planes.shape[1] * factor, planes.shape[2] * factor)
