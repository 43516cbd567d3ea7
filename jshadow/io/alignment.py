"""The one rule by which a mask, a prediction or a sheet of strokes is laid on its photo."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from jshadow.errors import UserError
from jshadow.io.images import Mask, Photo, resize, turn, turned_shape

_CLEARLY_BETTER = 1.2  # The ratio by which one way up must fit better than the other.


class Tie(UserError):
    """Nothing shows which way up a file was drawn."""


def same_aspect(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one could be a resized copy of the other, allowing a pixel of rounding."""
    (height, width), (other_height, other_width) = shape[:2], other[:2]
    return abs(height * other_width - width * other_height) <= max(height, width, other_height, other_width)


def fit_mask(mask: Mask, shape: tuple[int, ...], path: Path, keep_thin: bool = False) -> Mask:
    """The mask at the size of its photo, provided that resizing does not distort it."""
    if mask.shape == shape[:2]:
        return mask
    if not same_aspect(mask.shape, shape):
        raise UserError(
            f"{path}: is {mask.shape[1]}×{mask.shape[0]}, another shape than its photo's {shape[1]}×{shape[0]}."
        )
    return resize(mask * np.uint8(255), shape) > (0 if keep_thin else 127)


def turn_needed(
    path: Path, marks: Mask, photo_shape: tuple[int, ...], orientation: int, fit: Callable[[int], float]
) -> int:
    """The photo's `orientation` if `marks` were drawn in a program that ignores it, and otherwise 1.

    Their shape decides if it can. Otherwise `fit(orientation)` says how well they suit the photo once so turned.
    """
    if orientation == 1:
        return 1
    fits_as_shown = same_aspect(marks.shape, photo_shape)
    if fits_as_shown != same_aspect(turned_shape(marks.shape, orientation), photo_shape):
        return 1 if fits_as_shown else orientation
    is_square = marks.shape[0] == marks.shape[1]
    if not (fits_as_shown or is_square) or np.array_equal(marks, turn(marks, orientation)) or not marks.any():
        return 1
    as_shown, as_stored = fit(1), fit(orientation)
    if max(as_shown, as_stored) <= _CLEARLY_BETTER * min(as_shown, as_stored):
        raise Tie(
            f"{path}: fits its photo equally well with and without the photo's EXIF rotation. "
            "Save the photo without the rotation tag, the way up that this was drawn."
        )
    return orientation if as_stored > as_shown else 1


def mask_turn(
    path: Path, mask: Mask, photo_shape: tuple[int, ...], orientation: int, photo: Callable[[], Photo]
) -> int:
    """`turn_needed` for a mask, whose outline should follow the photo's edges."""
    return turn_needed(path, mask, photo_shape, orientation, lambda way: _edge_strength(photo(), turn(mask, way)))


def _edge_strength(photo: Photo, mask: Mask) -> float:
    """The photo's mean local contrast along the mask's outline."""
    grey, filled = (resize(plane, (256, 256)) for plane in (photo[..., 1], mask * np.uint8(255)))
    contrast, outline = (cv2.morphologyEx(p, cv2.MORPH_GRADIENT, np.ones((3, 3))) for p in (grey, filled))
    return float(np.average(contrast, weights=outline + 1e-9))
