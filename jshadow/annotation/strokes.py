"""Strokes as a pointer draws them, and what each does to a mask."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from jshadow.annotation.correct import Colours, spread_stroke
from jshadow.io.images import Mask, resize

_SUBPIXEL_BITS = 4


class Stroke(NamedTuple):
    """A line that someone drew, on shadow or on the rest."""

    points: Sequence[Sequence[float]]  # x and y, in the photo's pixels from its top left corner.
    width: float
    is_shadow: bool
    is_exact: bool = False  # A brush, which changes only what it covers.


def apply_stroke(colours: Colours, mask: Mask, stroke: Stroke, earlier: Sequence[Stroke] = ()) -> Mask:
    """The mask after `stroke`. It never spreads into what `earlier` strokes have given the other label."""
    changed = draw_strokes([stroke], mask.shape, mask.shape)
    if not stroke.is_exact:
        small = cv2.resize(mask.view(np.uint8), colours.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        is_done = small == stroke.is_shadow
        opposing = [each for each in earlier if each.is_shadow != stroke.is_shadow]
        drawn = draw_strokes([stroke], mask.shape, colours.shape)
        opposed = draw_strokes(opposing, mask.shape, colours.shape) & ~is_done & ~drawn
        spread = resize(spread_stroke(colours, is_done, drawn, opposed), mask.shape) > 127
        changed |= spread & ~draw_strokes(opposing, mask.shape, mask.shape)
    return mask | changed if stroke.is_shadow else mask & ~changed


def draw_strokes(strokes: Sequence[Stroke], photo_shape: tuple[int, ...], shape: tuple[int, ...]) -> Mask:
    """The pixels that the strokes cover, in a copy of the photo that has `shape`."""
    sheet, scale = np.zeros(shape, np.uint8), np.array([shape[1] / photo_shape[1], shape[0] / photo_shape[0]])
    for stroke in strokes:
        centres = np.array([stroke.points[0], *stroke.points]) * scale - 0.5  # A lone point is a line to itself.
        corners = np.round(centres * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(sheet, [corners], False, (1,), max(1, round(stroke.width * scale.mean())), shift=_SUBPIXEL_BITS)
    return sheet.view(bool)
