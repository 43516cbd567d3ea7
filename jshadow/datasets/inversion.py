"""Masks that mark the light instead of the shadow."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np

from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.io.images import Mask, Photo
from jshadow.labels import LIT
from jshadow.parallel import thread_map

_INVERTED_SHARE = 0.75  # Of the masks that mark the brighter part of their photo.
_STRIDE = 8  # Between the pixels whose brightness is compared.
_SAMPLE = 8  # Photos that are looked at.


def marks_brighter_part(photo: Photo, mask: Mask) -> bool | None:
    """Brighter than all the rest, and than what borders it: a faint shadow is brighter than a black frame.

    None for a mask that is empty or full.
    """
    green, marked = photo[::_STRIDE, ::_STRIDE, 1], mask[::_STRIDE, ::_STRIDE]
    if not 0 < np.count_nonzero(marked) < marked.size:
        return None
    if green[marked].mean() <= green[~marked].mean():
        return False
    border = cv2.morphologyEx(marked.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    return bool(np.median(green[border & marked]) > np.median(green[border & ~marked]))


def point_out_inversion(examples: Sequence[Example]) -> None:
    """Look at a few photos, spread over the set."""

    def look(example: Example) -> bool | None:
        with suppress(UserError):  # The command names a bad file if it needs it.
            return marks_brighter_part(*example.read())
        return None

    votes = [vote for vote in thread_map(look, examples[:: -(-len(examples) // _SAMPLE)]) if vote is not None]
    if votes and np.mean(votes) > _INVERTED_SHARE:
        first, folder = examples[0], examples[0].files[-1].parent
        advice = "" if first.annotation else f" If so, pass `shadow_value={first.encoding.value_of(LIT) or 0}`."
        note(f"The masks in {folder} look inverted: they mark the brighter part of most photos.{advice}")
