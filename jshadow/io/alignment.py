"""The one rule by which a mask, a prediction or a sheet of strokes is laid on its photo."""

from collections.abc import Callable

import cv2
import numpy as np

from jshadow.errors import UserError
from jshadow.io.images import Mask, Photo, resize, turn, turned_shape
from jshadow.labels import LIT, VOID, LabelMap

_CLEARLY_BETTER = 1.2  # The ratio by which one way up must fit better than the other.


class Tie(UserError):
    """Nothing shows which way up a file was drawn."""


def same_aspect(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one could be a resized copy of the other, allowing a pixel of rounding."""
    (height, width), (other_height, other_width) = shape[:2], other[:2]
    return abs(height * other_width - width * other_height) <= max(height, width, other_height, other_width)


def check_aspect(shape: tuple[int, ...], photo_shape: tuple[int, ...], place: object) -> None:
    """Refuse a mask that resizing to its photo would distort."""
    if not same_aspect(shape, photo_shape):
        (height, width), (photo_height, photo_width) = shape[:2], photo_shape[:2]
        raise UserError(f"{place}: is {width}×{height}, another shape than its photo's {photo_width}×{photo_height}.")


def resize_labels(labels: LabelMap, shape: tuple[int, ...]) -> LabelMap:
    """Each new pixel takes the class that covers most of it."""
    if labels.shape == shape[:2]:
        return labels
    resized, most = np.zeros(shape[:2], np.uint8), np.zeros(shape[:2], np.uint8)
    for number in np.flatnonzero(cv2.calcHist([labels], [0], None, [256], [0, 256])).tolist():
        cover = resize((labels == number) * np.uint8(255), shape)
        np.putmask(resized, cover >= most, number)
        most = np.maximum(most, cover)
    return resized


def turn_by_shape(shape: tuple[int, ...], photo_shape: tuple[int, ...], orientation: int) -> int | None:
    """The photo's `orientation` for a file that was drawn without it, or else 1. None if its shape cannot tell."""
    fits_as_shown, fits_as_stored = (same_aspect(turned_shape(shape, way), photo_shape) for way in (1, orientation))
    if fits_as_shown != fits_as_stored:
        return 1 if fits_as_shown else orientation
    return None if orientation != 1 and (fits_as_shown or shape[0] == shape[1]) else 1


def turn_needed(
    place: object, marks: Mask, photo_shape: tuple[int, ...], orientation: int, fit: Callable[[int], float]
) -> int:
    """`turn_by_shape`. Where that cannot tell, `fit(orientation)` says how well the marks suit the photo so turned."""
    if way := turn_by_shape(marks.shape, photo_shape, orientation):
        return way
    if np.array_equal(marks, turn(marks, orientation)) or not marks.any():
        return 1
    as_shown, as_stored = fit(1), fit(orientation)
    if max(as_shown, as_stored) <= _CLEARLY_BETTER * min(as_shown, as_stored):
        raise Tie(
            f"{place}: fits its photo equally well with and without the photo's EXIF rotation. "
            "Save the photo without the rotation tag, the way up that this was drawn."
        )
    return orientation if as_stored > as_shown else 1


def labels_turn(
    place: object, labels: LabelMap, photo_shape: tuple[int, ...], orientation: int, photo: Callable[[], Photo]
) -> int:
    """`turn_needed` for a mask, whose outline should follow the photo's edges."""
    if orientation == 1:
        return 1
    marks = (labels != LIT) & (labels != VOID)
    return turn_needed(place, marks, photo_shape, orientation, lambda way: _edge_strength(photo(), turn(marks, way)))


def _edge_strength(photo: Photo, mask: Mask) -> float:
    """The photo's mean local contrast along the mask's outline."""
    grey, filled = (resize(plane, (256, 256)) for plane in (photo[..., 1], mask * np.uint8(255)))
    contrast, outline = (cv2.morphologyEx(p, cv2.MORPH_GRADIENT, np.ones((3, 3))) for p in (grey, filled))
    return float(np.average(contrast, weights=outline + 1e-9))
