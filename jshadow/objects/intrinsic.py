"""Finlayson's intrinsic image: a grey image that daylight shadows leave unchanged (Eqs. 1–5).

An image is 8-bit sRGB, or floating-point linear RGB on any scale.
"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Shaped

from jshadow.colour import srgb_to_linear

# U of Eq. 2. Every angle in this package is measured in this basis.
PLANE = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])

_DARKEST_LIGHT = 1e-6  # Keeps the logarithm of black finite; far below the first 8-bit step.
_BLACK, _CLIPPED = 2, 254

Image = Shaped[Array | np.ndarray, "*pixels 3"]


@jax.jit
def log_chromaticity(image: Image) -> Float[Array, "*pixels 2"]:
    """χ = U log(R_k / (R G B)^⅓), Eqs. 1 and 2.

    Args:
        image: 8-bit sRGB, or floating-point linear RGB, with the channels last.

    Returns:
        Two coordinates a pixel, which do not change with its brightness.

    Example:
        >>> from jshadow import objects
        >>> bool(abs(objects.log_chromaticity(np.array([0.3, 0.3, 0.3]))).max() < 1e-6)  # Grey is the origin.
        True
    """
    return jnp.stack([_along(image, row) for row in jnp.asarray(PLANE)], axis=-1)


@jax.jit
def intrinsic_image(image: Image, angle: ArrayLike) -> Float[Array, " *pixels"]:
    """I = exp(χ₁ cos θ + χ₂ sin θ), Eqs. 4 and 5: a grey image without the shadows that daylight casts.

    Args:
        image: 8-bit sRGB, or floating-point linear RGB, with the channels last.
        angle: θ in degrees, from `estimate_angle`.

    Returns:
        One value a pixel. It is finite everywhere, but means nothing where `well_exposed` is false.

    Example:
        >>> from jshadow import objects
        >>> bright, dim = objects.intrinsic_image(np.array([[0.8, 0.4, 0.2], [0.2, 0.1, 0.05]]), 150.0)
        >>> round(float(bright / dim), 3)
        1.0
    """
    theta = jnp.deg2rad(angle)
    direction = jnp.matmul(jnp.array([jnp.cos(theta), jnp.sin(theta)]), PLANE, precision="highest")
    return jnp.exp(_along(image, direction))


def well_exposed(image: Image) -> Bool[Array | np.ndarray, " *pixels"]:
    """Which pixels have a known colour.

    Args:
        image: 8-bit sRGB, or floating-point linear RGB, with the channels last.

    Returns:
        False where a channel is black, or clipped at 8 bits.

    Example:
        >>> from jshadow import objects
        >>> objects.well_exposed(np.array([[90, 120, 60], [255, 120, 60]], np.uint8)).tolist()
        [True, False]
    """
    low, high = (_BLACK, _CLIPPED) if image.dtype == np.uint8 else (_DARKEST_LIGHT, np.inf)
    red, green, blue = ((image[..., k] > low) & (image[..., k] < high) for k in range(3))
    return red & green & blue


@cache
def log_light_levels(linear: bool = False) -> Float[np.ndarray, "256"]:
    """The logarithm of the light that each 8-bit value stands for: sRGB's, unless the values are `linear`."""
    values = np.arange(256, dtype=np.float32) / 255
    with jax.ensure_compile_time_eval():
        light = values if linear else np.asarray(jax.jit(srgb_to_linear)(values))
    return np.log(light.clip(min=_DARKEST_LIGHT))


def _along(image: Image, direction: Float[Array, "3"]) -> Float[Array, " *pixels"]:
    def log_light(values: Shaped[Array, " *pixels"]) -> Float[Array, " *pixels"]:
        if values.dtype == jnp.uint8:
            return jnp.asarray(log_light_levels())[values]
        return jnp.log(jnp.maximum(values, _DARKEST_LIGHT))

    # A direction in the plane sums to zero, so Eq. 1's geometric mean cancels.
    red, green, blue = (direction[k] * log_light(values) for k, values in enumerate(jnp.unstack(image, axis=-1)))
    return red + green + blue
