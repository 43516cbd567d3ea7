"""Examples for the semantic model, varied towards what SBU lacks: faint shadows, small photos, no shadow."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from jshadow.data.images import resize
from jshadow.training.sampling import Labelled, Sampler, pick, random_crop, random_flip, rescale

Crop = Float[np.ndarray, "side side channels"]  # red, green, blue and the labels, of which the mask is last; 0 to 255
Shape = Float[np.ndarray, "side side"]  # 255 inside

SCALES = (0.7, 1.3)
# The share of examples that get each treatment.
PLAIN, SHADOW_FREE, CAST_SHADOW, BLACK_OBJECT, LOW_RESOLUTION, HAZE = 0.02, 0.06, 0.15, 0.06, 0.2, 0.25


def semantic_sampler(photos: Sequence[Labelled], side: int) -> Sampler:
    def draw(step: int, place: int, random: np.random.Generator) -> Labelled:
        def any_crop() -> Crop:
            photo = rescale(pick(photos, random), _log_uniform(random, *SCALES))
            return random_flip(random_crop(photo, side, random), random).astype(np.float32)

        kind = random.random()
        if kind < PLAIN:
            crop = plain_colour(side, photos[0].shape[2], random)
        elif kind < PLAIN + SHADOW_FREE:
            crop = shadow_free(pick(photos, random), side, random)
        else:
            crop = any_crop()
        is_special = kind < PLAIN + SHADOW_FREE  # These have room to spare for something added.
        if random.random() < (0.4 if is_special else CAST_SHADOW) and kind >= PLAIN:
            # Black objects are boxes and discs. Unless some shadows are too, the shape alone would decide.
            if random.random() < 0.4:
                crop = cast_shadow(crop, box_or_disc(side, random), random.uniform(0.3, 0.7), random)
            else:
                crop = cast_shadow(crop, any_crop()[..., -1], random.uniform(0.55, 0.85), random)
        if random.random() < (0.4 if is_special else BLACK_OBJECT):
            crop = add_black_object(crop, any_crop(), random)
        if random.random() < LOW_RESOLUTION:
            small = rescale(crop[..., :3], random.uniform(0.4, 0.8))
            crop[..., :3] = resize(small, crop.shape)
        return recolour(crop.round().clip(0, 255).astype(np.uint8), random)

    return draw


def plain_colour(side: int, channels: int, random: np.random.Generator) -> Crop:
    """One colour with a little noise, and no shadow."""
    colour = random.uniform(0, 255) + random.normal(0, 30, 3)
    noise = random.uniform(0, 4) * random.standard_normal((side, side, 1)) * random.integers(2)
    return np.dstack([colour + noise, np.zeros((side, side, channels - 3))]).astype(np.float32)


def shadow_free(photo: Labelled, side: int, random: np.random.Generator) -> Crop:
    """A close-up of the part of the photo with least shadow, among a few tries."""
    window = max(1, round(min(photo.shape[:2]) * random.uniform(0.35, 0.7)))
    tries = [random_crop(photo, window, random) for _ in range(8)]
    return resize(min(tries, key=lambda crop: crop[..., 3:].sum()), (side, side)).astype(np.float32)


def cast_shadow(crop: Crop, shape: Shape, light: float, random: np.random.Generator) -> Crop:
    """Leave a share `light` of the lit pixels under `shape`, with a soft edge and a bluish cast."""
    shade = cv2.GaussianBlur(shape, (0, 0), _log_uniform(random, 0.4, 4))[..., None] / 255
    shade = shade * (1 - crop[..., -1:] / 255)
    gain = light * (1 + random.uniform(0, 0.08) * np.array([-1, 0, 1], np.float32))
    mask = np.maximum(crop[..., -1], shape)
    return np.dstack([crop[..., :3] * (1 - shade * (1 - gain)), crop[..., 3:-1], mask])


def box_or_disc(side: int, random: np.random.Generator) -> Shape:
    centre, extent = (random.uniform(0.1, high, 2) * side for high in (0.9, 0.5))
    box = (centre.tolist(), extent.tolist(), random.uniform(0, 180))
    outline = np.zeros((side, side), np.uint8)
    if random.random() < 0.5:
        cv2.ellipse(outline, box, (255,), cv2.FILLED, cv2.LINE_AA)
    else:
        cv2.fillConvexPoly(outline, cv2.boxPoints(box).astype(np.int32), (255,), cv2.LINE_AA)
    return outline.astype(np.float32)


def add_black_object(crop: Crop, texture: Crop, random: np.random.Generator) -> Crop:
    """Paste a nearly black box or disc. It hides the ground's texture, which a shadow would not."""
    surface = random.uniform(0, 25) + random.uniform(0, 0.15) * texture[..., 1:2]
    cover = box_or_disc(len(crop), random)[..., None] / 255
    return crop * (1 - cover) + cover * surface * (np.arange(crop.shape[2]) < 3)


def recolour(crop: Labelled, random: np.random.Generator) -> Labelled:
    """Another camera: saturation, white balance, exposure, gamma and, at times, haze that fades shadows."""
    saturation = random.uniform(0.7, 1.3) if random.random() < 0.95 else 0
    colours = cv2.transform(crop[..., :3], saturation * np.eye(3) + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256)[:, None] ** _log_uniform(random, 0.75, 1.3)
    levels = levels * _log_uniform(random, 0.75, 1.2) * random.uniform(0.94, 1.06, 3)
    if random.random() < HAZE:
        haze = random.uniform(0, 0.4)
        levels = (1 - haze) * levels + haze * random.uniform(0.4, 0.8)
    table = (255 * levels.clip(0, 1)).round().astype(np.uint8)
    return np.dstack([cv2.LUT(colours, table[None]), crop[..., 3:]])


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return np.exp(random.uniform(np.log(low), np.log(high)))
