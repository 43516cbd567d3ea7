"""Examples for the semantic model, varied towards what SBU lacks: faint shadows, small photos, no shadow."""

from collections.abc import Sequence

import cv2
import numpy as np

from jshadow.io.images import resize, stretch
from jshadow.training import simulation
from jshadow.training.sampling import Labelled, Sampler, pick, random_crop, random_flip, rescale
from jshadow.training.simulation import Crop, log_uniform

SCALES = (0.75, 1.35)
STRETCH = 1.25  # The most by which a photo's proportions differ from those that it has at prediction.
# The share of examples that get each treatment.
PLAIN, CLOSE_UP, CAST_SHADOW, BLACK_OBJECT, LOW_RESOLUTION, HAZE = 0.01, 0.04, 0.15, 0.04, 0.2, 0.25
DARK_PARTS, JOINED = 0.12, 0.3
SHADOW_ON_SHADOW_FREE = 0.5


def semantic_sampler(photos: Sequence[Labelled], view: int, side: int) -> Sampler:
    """Crops of `side` pixels from photos that are stretched to about the square `view`, as at prediction.

    A network soon learns the look of the source of shadow-free photos, and then misses real shadows in that look.
    So these photos get simulated shadows, and are joined with the others in one picture.
    """
    shadow_free = [photo for photo in photos if not photo[..., 3:].any()]
    shadowed = [photo for photo in photos if photo[..., -1].max() > 127] or photos

    def draw(step: int, place: int, random: np.random.Generator) -> Labelled:
        def crop_from(choices: Sequence[Labelled]) -> Crop:
            return stretched_crop(pick(choices, random), view, side, random)

        kind = random.random()
        if kind < PLAIN:
            crop = simulation.plain_colour(side, photos[0].shape[2], random)
        elif kind < PLAIN + CLOSE_UP:
            crop = lit_close_up(pick(photos, random), side, random)
        else:
            crop = crop_from(photos)
        is_lit = crop[..., -1].mean() < 1
        if random.random() < (SHADOW_ON_SHADOW_FREE if is_lit else CAST_SHADOW):
            # Black objects are boxes and discs. Unless some shadows are too, the shape alone would decide.
            is_box = random.random() < 0.25
            shape = simulation.box_or_disc(side, random) if is_box else crop_from(shadowed)[..., -1]
            crop = simulation.cast_shadow(crop, shape, random.uniform(0.3, 0.8), random)
        if is_lit and random.random() < JOINED:
            crop = simulation.paste(crop, crop_from(shadowed), simulation.half_plane(side, random))
        if not is_lit and shadow_free and random.random() < DARK_PARTS:
            crop = simulation.add_dark_parts(crop, crop_from(shadow_free), random)
        if random.random() < (0.4 if kind < PLAIN + CLOSE_UP else BLACK_OBJECT):
            crop = simulation.add_black_object(crop, crop_from(photos), random)
        if random.random() < LOW_RESOLUTION:
            small = rescale(crop[..., :3], random.uniform(0.4, 0.8))
            crop[..., :3] = resize(small, crop.shape)
        return recolour(crop.round().clip(0, 255).astype(np.uint8), random)

    return draw


def stretched_crop(photo: Labelled, view: int, side: int, random: np.random.Generator) -> Crop:
    """A random square of the photo, at a random scale and stretch, and perhaps mirrored."""
    length, skew = view * log_uniform(random, *SCALES), log_uniform(random, 1 / STRETCH, STRETCH) ** 0.5
    stretched = stretch(photo, (max(side, round(length * skew)), max(side, round(length / skew))))
    return random_flip(random_crop(stretched, side, random), random).astype(np.float32)


def lit_close_up(photo: Labelled, side: int, random: np.random.Generator) -> Crop:
    """A close-up of the part of the photo with least shadow, among a few tries."""
    window = max(1, round(min(photo.shape[:2]) * random.uniform(0.35, 0.7)))
    tries = [random_crop(photo, window, random) for _ in range(8)]
    return resize(min(tries, key=lambda crop: crop[..., 3:].sum()), (side, side)).astype(np.float32)


def recolour(crop: Labelled, random: np.random.Generator) -> Labelled:
    """Another camera: saturation, white balance, exposure, gamma and, at times, haze that fades shadows."""
    saturation = random.uniform(0.7, 1.3) if random.random() < 0.95 else 0
    colours = cv2.transform(crop[..., :3], saturation * np.eye(3) + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256)[:, None] ** log_uniform(random, 0.75, 1.3)
    levels = levels * log_uniform(random, 0.75, 1.2) * random.uniform(0.94, 1.06, 3)
    if random.random() < HAZE:
        haze = random.uniform(0, 0.4)
        levels = (1 - haze) * levels + haze * random.uniform(0.4, 0.8)
    table = (255 * levels.clip(0, 1)).round().astype(np.uint8)
    return np.dstack([cv2.LUT(colours, table[None]), crop[..., 3:]])
