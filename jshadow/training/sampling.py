"""Training examples, drawn on the fly as in sections 5 and 7 of the paper.

Photos and crops alike are `Labelled` arrays: the network's input channels, and then the mask. If some pixels of the
set are unlabelled, a channel before the mask marks them.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from jaxtyping import UInt8

from jshadow.io.images import resize
from jshadow.models import fcn, patch_cnn
from jshadow.parallel import Item

Labelled = UInt8[np.ndarray, "height width channels"]
# (step, place in the batch, that example's own generator) -> a crop; a step's crops share their shape.
Sampler = Callable[[int, int, np.random.Generator], Labelled]

SCALES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
CANNY_THRESHOLDS = (100, 200)


def pick(items: Sequence[Item], random: np.random.Generator) -> Item:
    """One of the items, at random."""
    return items[int(random.integers(len(items)))]


def crop_side(size: float, multiple: int) -> int:
    """Two thirds of a photo's longer side: the shorter side of a 3:2 photo."""
    return max(1, round(size * 2 / 3 / multiple)) * multiple


def random_crop(photo: Labelled, side: int, random: np.random.Generator) -> Labelled:
    """A square from anywhere in the photo, which is mirrored at its borders if it is too small."""
    top, left = (random.integers(max(length - side, 0) + 1) for length in photo.shape[:2])
    crop = photo[top : top + side, left : left + side]
    return np.pad(crop, [(0, side - crop.shape[0]), (0, side - crop.shape[1]), (0, 0)], "symmetric")


def rescale(photo: Labelled, scale: float) -> Labelled:
    """The photo and its labels, with both sides multiplied by `scale`."""
    return resize(photo, tuple(max(1, round(length * scale)) for length in photo.shape[:2]))


def random_flip(crop: Labelled, random: np.random.Generator) -> Labelled:
    """The crop, mirrored half of the time."""
    return crop[:, ::-1] if random.random() < 0.5 else crop


def plain_sampler(photos: Sequence[Labelled], side: int) -> Sampler:
    """Crops without augmentation, for validation."""
    return lambda step, place, random: random_crop(pick(photos, random), side, random)


def fcn_sampler(photos: Sequence[Labelled], size: int) -> Sampler:
    """Steps take the six scales in turn. Cutting each scale to a square keeps the compiled shapes few."""

    def draw(step: int, place: int, random: np.random.Generator) -> Labelled:
        scale = SCALES[step % len(SCALES)]
        photo = rescale(pick(photos, random), scale)
        return random_flip(random_crop(photo, crop_side(size * scale, fcn.STRIDE), random), random)

    return draw


def patch_sampler(photos: Sequence[Labelled]) -> Sampler:
    """Of every four patches one lies anywhere, two on Canny edges and one in shadow; all are turned."""
    side = patch_cnn.SIDE
    photos = [_at_least(photo, side) for photo in photos]
    edges = _candidates(photos, lambda photo: cv2.Canny(photo[..., :3].copy(), *CANNY_THRESHOLDS))
    shadows = _candidates(photos, lambda photo: photo[..., -1] > 127)

    def draw(step: int, place: int, random: np.random.Generator) -> Labelled:
        candidates = ([], edges, edges, shadows)[(step + place) % 4]
        if candidates:
            photo, corners = pick(candidates, random)
            top, left = divmod(int(corners[random.integers(len(corners))]), photo.shape[1] - side + 1)
            patch = photo[top : top + side, left : left + side]
        else:
            patch = random_crop(pick(photos, random), side, random)
        return random_flip(np.rot90(patch, int(random.integers(4))), random)

    return draw


def _at_least(photo: Labelled, side: int) -> Labelled:
    missing = [(0, max(side - length, 0)) for length in photo.shape[:2]]
    return photo if min(photo.shape[:2]) >= side else np.pad(photo, [*missing, (0, 0)], "symmetric")


def _candidates(
    photos: Sequence[Labelled], mark: Callable[[Labelled], np.ndarray]
) -> list[tuple[Labelled, np.ndarray]]:
    """Each photo that has patches with a marked centre, and the flat indices of their corners."""
    half = patch_cnn.SIDE // 2
    corners = (np.flatnonzero(mark(photo)[half : 1 - half, half : 1 - half]) for photo in photos)
    return [(photo, found.astype(np.int32)) for photo, found in zip(photos, corners, strict=True) if found.size]
