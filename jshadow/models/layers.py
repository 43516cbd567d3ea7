"""Matrix products and convolutions with operands in a chosen dtype and sums in float32, and other small layers.

The plain forms here are the definitions, and what a GPU runs. A CPU takes the faster ones of `cpu_layers.py`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jshadow.cpu import has_bfloat16
from jshadow.devices import is_cpu
from jshadow.models import cpu_layers
from jshadow.models.cpu_layers import Heads, Kernel, Planes, multiply


def fastest_dtype() -> str:
    """For the operands of products on this device."""
    return "bfloat16" if not is_cpu() or has_bfloat16() else "float32"


@partial(jax.jit, static_argnames=("padding", "dilation", "dtype"))
def convolve(planes: Planes, kernel: Kernel, padding: int, dilation: int, dtype: DTypeLike) -> Planes:
    """Cross-correlate float32 planes with a square kernel, at stride 1."""
    if len(kernel) == 1:
        return multiply(planes, kernel[0, 0], dtype)
    if is_cpu():
        return cpu_layers.convolve(planes, kernel, padding, dilation, dtype)
    return lax.conv_general_dilated(
        planes.astype(dtype),
        kernel.astype(dtype),
        window_strides=(1, 1),
        padding=[(padding, padding)] * 2,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    ).astype(jnp.promote_types(dtype, jnp.float32))


def flax_conv(dtype: DTypeLike, **options: Any) -> Callable[..., nnx.Conv]:
    """`nnx.Conv` with these options, computing through `convolve`. It takes stride 1 and a whole `padding`."""
    return partial(nnx.Conv, conv_general_dilated=_AS_LAX[jnp.dtype(dtype).name], promote_dtype=_unchanged, **options)


def _as_lax(
    dtype: str, planes: Planes, kernel: Kernel, _: Any, padding: Sequence[tuple[int, int]], **options: Any
) -> Planes:
    return convolve(planes, kernel, padding[0][0], options["rhs_dilation"][0], dtype)


def _unchanged(arrays: Any, **_: Any) -> Any:
    return arrays


# One object for each dtype, so that equal networks share their compiled programs.
_AS_LAX = {dtype: partial(_as_lax, dtype) for dtype in ("bfloat16", "float32", "float64")}


def attend(query: Heads, key: Heads, value: Heads, dtype: DTypeLike) -> Heads:
    """softmax(q kᵀ / √width) v, for each head."""
    if is_cpu():
        return cpu_layers.attend(query, key, value, dtype)
    # `jax.nn.dot_product_attention` does not compile for an H100 without autotuning.
    query, key, value = (part.swapaxes(1, 2) for part in (query, key, value))
    shares = jax.nn.softmax(multiply(query * query.shape[-1] ** -0.5, key.mT, dtype))
    return multiply(shares, value, dtype).swapaxes(1, 2)


def gelu(values: Array) -> Array:
    """The exact GELU, x Φ(x), which DINOv2 was trained with."""
    return cpu_layers.gelu(values) if is_cpu() else jax.nn.gelu(values, approximate=False)


def blocks(planes: Planes, side: int) -> Float[Array, "batch rows side columns side channels"]:
    """The planes cut into squares of this side."""
    batch, height, width, channels = planes.shape
    return planes.reshape(batch, height // side, side, width // side, side, channels)


def max_pool(planes: Planes) -> Planes:
    """The maximum of each 2 × 2 block."""
    return cpu_layers.max_pool(blocks(planes, 2)) if is_cpu() else nnx.max_pool(planes, (2, 2), (2, 2))


def resample(planes: Planes, height: int, width: int, interpolation: int = cv2.INTER_LINEAR) -> Planes:
    """As `cv2.resize` does, and PyTorch. The bicubic kernel of `jax.image.resize` is another one."""
    down, across = (
        cv2.resize(np.eye(size, dtype=np.float32), (size, resized), interpolation=interpolation)
        for size, resized in zip(planes.shape[1:3], (height, width), strict=True)
    )
    # As one einsum of three operands, its gradient does not compile for an H100 without autotuning.
    rows = jnp.einsum("byxf,ry->brxf", planes, down, precision="highest")
    return jnp.einsum("brxf,cx->brcf", rows, across, precision="highest")


def enlarge(planes: Planes, factor: int) -> Planes:
    """Bilinearly, by a whole factor."""
    return resample(planes, planes.shape[1] * factor, planes.shape[2] * factor)
