"""Colour spaces. Channels come last, and sRGB values lie in [0, 1]."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

LOG_FLOOR = 8  # Added to L before its logarithm, so that noise in the black is not contrast.
# Linear sRGB to CIE XYZ, each row divided by the D65 white point.
_RELATIVE_XYZ = (
    (0.412453 / 0.95047, 0.357580 / 0.95047, 0.180423 / 0.95047),
    (0.212671, 0.715160, 0.072169),
    (0.019334 / 1.08883, 0.119193 / 1.08883, 0.950227 / 1.08883),
)


def srgb_to_linear(srgb: Float[Array, "..."]) -> Float[Array, "..."]:
    """Undo sRGB's gamma, for values from 0 to 1."""
    # exp and log vectorise on a CPU, where a general power does not.
    return jnp.where(srgb > 0.04045, jnp.exp(2.4 * jnp.log((srgb + 0.055) / 1.055)), srgb / 12.92)


def rgb_to_lab(srgb: Float[Array, "*pixels 3"]) -> Float[Array, "*pixels 3"]:
    """CIELAB under D65, with L in [0, 100]."""
    return jnp.stack(_lab(*(srgb_to_linear(srgb[..., channel]) for channel in range(3))), axis=-1)


def lab_planes(photo: UInt8[Array | np.ndarray, "height width 3"]) -> Float[Array, "3 height width"]:
    """The same for an 8-bit photo, with the channels first."""
    return jnp.stack(_lab(*srgb_to_linear(jnp.moveaxis(photo, -1, 0) / jnp.float32(255))))


def _lab(red: Array, green: Array, blue: Array) -> list[Array]:
    xyz = (r * red + g * green + b * blue for r, g, b in _RELATIVE_XYZ)
    x, y, z = (jnp.where(t > 0.008856, jnp.exp(jnp.log(t) / 3), 7.787 * t + 16 / 116) for t in xyz)
    return [116 * y - 16, 500 * (x - y), 200 * (y - z)]


def rgb_to_grey(srgb: Float[Array, "*pixels 3"]) -> Float[Array, " *pixels"]:
    """Rec. 601 luma."""
    return 0.299 * srgb[..., 0] + 0.587 * srgb[..., 1] + 0.114 * srgb[..., 2]
