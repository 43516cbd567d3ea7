"""Simulated shadows, and simulated dark things that are no shadows, added to a training crop."""

import cv2
import numpy as np
from jaxtyping import Float

Crop = Float[np.ndarray, "side side channels"]  # red, green, blue and the labels, of which the mask is last; 0 to 255
Shape = Float[np.ndarray, "side side"]  # 255 inside

PENUMBRA_PIXELS = (0.4, 6.0)
# On a surface darker than the first grey level a shadow cannot be seen, and from the second on it is plain.
VISIBLE_LEVELS = (35, 60)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    """A random number whose logarithm is uniform."""
    return np.exp(random.uniform(np.log(low), np.log(high)))


def plain_colour(side: int, channels: int, random: np.random.Generator) -> Crop:
    """One colour with a little noise, and no shadow."""
    colour = random.uniform(0, 255) + random.normal(0, 30, 3)
    noise = random.uniform(0, 4) * random.standard_normal((side, side, 1)) * random.integers(2)
    return np.dstack([colour + noise, np.zeros((side, side, channels - 3))]).astype(np.float32)


def box_or_disc(side: int, random: np.random.Generator) -> Shape:
    """A rectangle or an ellipse, of random place, size and angle."""
    centre, extent = (random.uniform(0.1, high, 2) * side for high in (0.9, 0.5))
    box = (centre.tolist(), extent.tolist(), random.uniform(0, 180))
    outline = np.zeros((side, side), np.uint8)
    if random.random() < 0.5:
        cv2.ellipse(outline, box, (255,), cv2.FILLED, cv2.LINE_AA)
    else:
        cv2.fillConvexPoly(outline, cv2.boxPoints(box).astype(np.int32), (255,), cv2.LINE_AA)
    return outline.astype(np.float32)


def cast_shadow(crop: Crop, shape: Shape, light: float, random: np.random.Generator) -> Crop:
    """Leave about a share `light` of the lit pixels under `shape`, with a bluish or warm cast.

    The penumbra widens and the depth varies across the shadow, as they do with the distance from the occluder.
    """
    side = len(crop)
    sharp, soft = (cv2.GaussianBlur(shape, (0, 0), log_uniform(random, *PENUMBRA_PIXELS)) for _ in range(2))
    cover = (sharp + _smooth_noise(side, random) * (soft - sharp)) / 255
    visible = np.interp(_smooth_grey(crop, 3), VISIBLE_LEVELS, (0, 1)).astype(np.float32)
    shade = cover * (1 - crop[..., -1] / 255) * visible
    tint = 1 + np.float32(random.uniform(-0.06, 0.14)) * np.array([-1, 0, 1], np.float32)
    gain = (np.float32(light) * (0.9 + 0.2 * _smooth_noise(side, random)))[..., None] * tint
    mask = np.maximum(crop[..., -1], shape * visible)
    return np.dstack([crop[..., :3] * (1 - shade[..., None] * (1 - gain)), crop[..., 3:-1], mask])


def add_black_object(crop: Crop, texture: Crop, random: np.random.Generator) -> Crop:
    """Paste a nearly black box or disc. It hides the ground's texture, which a shadow would not."""
    surface = random.uniform(0, 25) + random.uniform(0, 0.15) * texture[..., 1:2]
    return paste(crop, surface * (np.arange(crop.shape[2]) < 3), box_or_disc(len(crop), random))


def add_dark_parts(crop: Crop, shadow_free: Crop, random: np.random.Generator) -> Crop:
    """Paste the darker parts of a picture without shadows, so that real dark things appear beside real shadows."""
    grey = _smooth_grey(shadow_free, 2)
    is_dark = grey < np.quantile(grey, random.uniform(0.15, 0.4))
    solid = cv2.medianBlur(is_dark * np.uint8(255), 9)
    return paste(crop, shadow_free, cv2.blur(solid, (2, 2)).astype(np.float32))


def half_plane(side: int, random: np.random.Generator) -> Shape:
    """One side of a horizontal or vertical line that passes near the middle."""
    shape = np.zeros((side, side), np.float32)
    shape[: round(side * random.uniform(0.3, 0.7))] = 255
    return np.rot90(shape, int(random.integers(4)))


def paste(crop: Crop, other: Crop, shape: Shape) -> Crop:
    """Lay `other` over the crop, inside the shape."""
    return (crop + shape[..., None] / 255 * (other - crop)).astype(np.float32)


def _smooth_grey(crop: Crop, sigma: float) -> Shape:
    return cv2.GaussianBlur(cv2.cvtColor(crop[..., :3], cv2.COLOR_RGB2GRAY), (0, 0), sigma)


def _smooth_noise(side: int, random: np.random.Generator) -> Float[np.ndarray, "side side"]:
    """Between 0 and 1, changing over half the crop."""
    return cv2.resize(random.random((3, 3), np.float32), (side, side))
