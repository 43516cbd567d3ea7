"""Hand-made forms of the operations in `layers.py`. Each states what it gains on two cores of a Zen 5."""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier
from jax.typing import DTypeLike
from jaxtyping import Array, Float

Planes = Float[Array, "batch height width channels"]
Kernel = Float[Array, "kernel_rows kernel_columns inputs outputs"]
Heads = Float[Array, "batch tokens heads width"]
Starts = tuple[int, ...]  # Where each tap of a kernel's side begins, relative to the output.

# Within `with reverse_mode_only(True)`, products and convolutions take hand-written gradients. Those keep bfloat16
# operands where autodiff would widen them, but they cannot serve `jax.jvp`.
reverse_mode_only = jax.make_user_context(False)


def multiply(left: Float[Array, "*#batch m k"], right: Float[Array, "*#batch k n"], dtype: DTypeLike) -> Array:
    """`left @ right` in float32, from operands in `dtype`. A GPU uses this too, to train in bfloat16."""
    return (_product_for_training if reverse_mode_only.value else _product)(left, right, dtype)


def _product(left: Array, right: Array, dtype: DTypeLike) -> Array:
    """Summing in float32 is more exact and, on a CPU, is what selects the bfloat16 instructions."""
    sums = jnp.promote_types(dtype, jnp.float32)
    return jnp.matmul(left.astype(dtype), right.astype(dtype), precision="highest", preferred_element_type=sums)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _product_for_training(left: Array, right: Array, dtype: DTypeLike) -> Array:
    """A training step of the semantic model takes 360 ms with this gradient, and 570 ms with autodiff's."""
    return _product(left, right, dtype)


def _product_forward(left: Array, right: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    return _product(left, right, dtype), (left, right)


def _product_backward(dtype: DTypeLike, operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    left, right = operands
    if right.ndim > 2 and left.shape[:-2] != right.shape[:-2]:  # The sums over broadcast axes are left to autodiff.
        return jax.vjp(partial(_product, dtype=dtype), left, right)[1](gradient)
    return _product(gradient, right.mT, dtype).astype(left.dtype), _right_gradient(left, right, gradient, dtype)


def _right_gradient(left: Array, right: Array, gradient: Array, dtype: DTypeLike) -> Array:
    """leftᵀ @ gradient. The CPU's fast product takes no transposed left operand, so the less costly side is copied.

    Without the barriers XLA folds that transposition back in. A step of the patch-CNN then takes 22 ms, not 17.
    """
    batch = math.prod(right.shape[:-2])  # With several batch axes it would do so all the same.
    left, gradient = left.reshape(batch, -1, left.shape[-1]), gradient.reshape(batch, -1, gradient.shape[-1])
    if left.size <= gradient.size + right.size:
        found = _product(optimization_barrier(left.astype(dtype).mT), gradient, dtype)
    else:
        found = optimization_barrier(_product(optimization_barrier(gradient.astype(dtype).mT), left, dtype)).mT
    return found.reshape(right.shape).astype(right.dtype)


_product_for_training.defvjp(_product_forward, _product_backward)


def convolve(planes: Planes, kernel: Kernel, padding: int, dilation: int, dtype: DTypeLike) -> Planes:
    """A convolution as one matrix product, since XLA's own has no bfloat16 path on a CPU and a slow gradient.

    A training step of the patch-CNN takes 17 ms with this, 22 ms without its hand-written gradient, and 48 ms with
    `lax.conv_general_dilated`. For the FCN in float32, it is 1.1 s against 50 s.
    """
    side, _, inputs, outputs = kernel.shape
    starts = tuple(tap * dilation - padding for tap in range(side))
    shrink = (side - 1) * dilation - 2 * padding
    # Writing every window out copies side² planes. That is the lesser cost for few channels, or for a huge kernel.
    if side * inputs < outputs // 2 or side * outputs > planes[..., 0].size:
        for axis in (2, 1):
            planes = _stack_shifts(planes, axis, starts, planes.shape[axis] - shrink)
        return multiply(planes, kernel.reshape(-1, outputs), dtype)
    matrix = kernel.swapaxes(1, 2).reshape(side * inputs, side * outputs)
    return (_by_rows_for_training if reverse_mode_only.value else _by_rows)(planes, matrix, starts, shrink, dtype)


def _by_rows(planes: Planes, matrix: Array, starts: Starts, shrink: int, dtype: DTypeLike) -> Planes:
    """The kernel's rows are stacked along the inputs of `matrix`, and its columns along the outputs."""
    return _by_rows_forward(planes, matrix, starts, shrink, dtype)[0]


def _by_rows_forward(
    planes: Planes, matrix: Array, starts: Starts, shrink: int, dtype: DTypeLike
) -> tuple[Planes, tuple[Array, Array]]:
    rows = _stack_shifts(planes.astype(dtype), 1, starts, planes.shape[1] - shrink)
    return _add_shifts(_product(rows, matrix, dtype), 2, starts, planes.shape[2] - shrink), (rows, matrix)


def _by_rows_backward(
    starts: Starts, shrink: int, dtype: DTypeLike, operands: tuple[Array, Array], gradient: Planes
) -> tuple[Planes, Array]:
    (rows, matrix), back = operands, tuple(-start for start in starts)
    columns = _stack_shifts(gradient.astype(dtype), 2, back, gradient.shape[2] + shrink)
    of_planes = _add_shifts(_product(columns, matrix.T, dtype), 1, back, rows.shape[1] + shrink)
    return of_planes, _right_gradient(rows, matrix, columns, dtype)


_by_rows_for_training = jax.custom_vjp(_by_rows, nondiff_argnums=(2, 3, 4))
_by_rows_for_training.defvjp(_by_rows_forward, _by_rows_backward)


def shift(planes: Array, axis: int, start: int, length: int) -> Array:
    """`length` entries along `axis` from `start` on, with zeros beyond either end."""
    widths = [(0, 0, 0)] * planes.ndim
    widths[axis] = (-start, start + length - planes.shape[axis], 0)
    return jax.lax.pad(planes, jnp.zeros((), planes.dtype), widths)


@partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3))
def _stack_shifts(planes: Planes, axis: int, starts: Starts, length: int) -> Planes:
    """The shifted planes side by side. With a plain concatenation, the patch-CNN predicts in 325 ms, not 240."""
    bits = planes.view(f"uint{8 * planes.itemsize}")  # XLA would widen bfloat16 just to copy it.
    # Without the barrier it fuses the concatenation into a scalar loop, in place of block copies.
    shifted = optimization_barrier([shift(bits, axis, start, length) for start in starts])
    return jnp.concatenate(shifted, axis=-1).view(planes.dtype)


@_stack_shifts.defjvp
def _stack_shifts_jvp(axis: int, starts: Starts, length: int, primals: tuple, tangents: tuple) -> tuple[Planes, Planes]:
    change = jnp.concatenate([shift(tangents[0], axis, start, length) for start in starts], axis=-1)
    return _stack_shifts(primals[0], axis, starts, length), change


def _add_shifts(planes: Planes, axis: int, starts: Starts, length: int) -> Planes:
    parts = jnp.split(planes, len(starts), axis=-1)
    return reduce(jnp.add, (shift(part, axis, start, length) for part, start in zip(parts, starts, strict=True)))


def max_pool(cells: Float[Array, "batch rows 2 columns 2 channels"]) -> Planes:
    """With the gradient of `nnx.max_pool`, a training step of the patch-CNN takes 24.5 ms, not 20.5."""
    rows = jnp.where(cells[:, :, 0] >= cells[:, :, 1], cells[:, :, 0], cells[:, :, 1])
    return jnp.where(rows[..., 0, :] >= rows[..., 1, :], rows[..., 0, :], rows[..., 1, :])


def attend(query: Heads, key: Heads, value: Heads, dtype: DTypeLike) -> Heads:
    """`jshadow detect` takes 3.3 s for 100 photos with this, and 4.0 s with `jax.nn.dot_product_attention`."""
    query, key, value = (part.swapaxes(1, 2) for part in (query, key, value))
    scores = multiply(query * query.shape[-1] ** -0.5, key.mT, dtype)
    scores = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    # A column of ones gets softmax's denominator from the same product, saving two passes.
    mixed = multiply(scores, jnp.pad(value, [(0, 0)] * 3 + [(0, 1)], constant_values=1), dtype)
    return (mixed[..., :-1] / mixed[..., -1:]).swapaxes(1, 2)


def gelu(values: Array) -> Array:
    """`jax.nn.gelu` goes through erfc, with which the same 100 photos take 3.8 s."""
    return values * (0.5 + 0.5 * jax.lax.erf(values * 0.5**0.5))
