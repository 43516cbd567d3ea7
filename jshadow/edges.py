"""Snap a coarse map to a photo's edges with the guided filter (He, Sun and Tang, 2010)."""

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def box_mean(planes: Float[Array, "*planes height width"], radius: int) -> Float[Array, "*planes height width"]:
    """The mean over a square window, cut off at the border."""
    for axis in (-2, -1):
        size = planes.shape[axis]
        padding = [(0, 0)] * planes.ndim
        padding[axis] = (radius, radius)
        padded = jnp.pad(planes, padding)
        total = sum(jax.lax.slice_in_dim(padded, i, i + size, axis=axis) for i in range(2 * radius + 1))
        position = jnp.arange(size)
        count = jnp.minimum(position, radius) + jnp.minimum(position[::-1], radius) + 1
        planes = total / (count[:, None] if axis == -2 else count)
    return planes


def guided_coefficients(
    guide: Float[np.ndarray, "height width"], values: Float[np.ndarray, "height width"], radius: int, smoothing: float
) -> tuple[Float[np.ndarray, "height width"], Float[np.ndarray, "height width"]]:
    """The slope and offset for which `slope * guide + offset` is the filtered map.

    Both are smooth, so they can be enlarged and applied to the guide at full resolution.
    """

    def mean(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, (2 * radius + 1,) * 2)

    mean_guide, mean_values = mean(guide), mean(values)
    slope = (mean(guide * values) - mean_guide * mean_values) / (mean(guide * guide) - mean_guide**2 + smoothing)
    return mean(slope), mean(mean_values - slope * mean_guide)
