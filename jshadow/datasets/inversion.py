"""Masks that mark the light instead of the shadow."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np

from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.formats.masks.convention import LIT
from jshadow.io.images import Mask, Photo
from jshadow.parallel import thread_map

_INVERTED_SHARE = 0.75  # Of the masks that mark the brighter part of their photo.
_STRIDE = 8  # Between the pixels whose brightness is compared.
_SAMPLE = 8  # Photos that are looked at where the others need not be decoded.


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


def note_if_inverted(brighter: Sequence[bool | None], example: Example) -> None:
    """`brighter` holds `marks_brighter_part` for some of the set that `example` is from."""
    votes = [vote for vote in brighter if vote is not None]
    if votes and np.mean(votes) > _INVERTED_SHARE:
        other = next((value for value, role in example.convention.roles if role == LIT), "0")
        place, advice = example.files[-1].parent, "" if example.drawing else f" If so, pass --shadow-value {other}."
        note(f"The masks in {place} look inverted: they mark the brighter part of most photos.{advice}")


def point_out_inversion(examples: Sequence[Example]) -> None:
    """Look at a few photos, spread over the set."""

    def look(example: Example) -> bool | None:
        with suppress(UserError):  # The command names a bad file if it needs it.
            return marks_brighter_part(*example.read())
        return None

    note_if_inverted(list(thread_map(look, examples[:: -(-len(examples) // _SAMPLE)])), examples[0])
