"""The last stage, at each photo's own size: the most confident flips of the whole set are made first."""

import zlib
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Int, UInt8

from jshadow.data.datasets import Annotated
from jshadow.data.masks import Mask
from jshadow.recovery.plan import Revision
from jshadow.recovery.semantic.decision import Margins
from jshadow.regions.canvas import restore

LEVELS = 256  # Of confidence: 0 leaves a pixel alone.
_LEVELS_A_LOGIT = 24


class Proposal(NamedTuple):
    """Enough to revise a mask under any budget."""

    levels: UInt8[np.ndarray, " _bytes"]  # The confidence in flipping each pixel, deflated.
    counts: Int[np.ndarray, "2 levels"]  # How many unmarked, and how many marked, pixels have each confidence.


def at_full_size(margins: Margins, annotated: Annotated) -> Proposal:
    photo, mask, ignored, _ = annotated
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) * np.float32(1 / 255)
    slope, offset = (np.where(mask, restore(remove, mask.shape), restore(add, mask.shape)) for add, remove in margins)
    levels = np.ceil((slope * grey + offset) * _LEVELS_A_LOGIT).clip(0, LEVELS - 1).astype(np.uint8)
    levels[ignored] = 0
    proposed = levels > 0
    counts = np.bincount(levels[proposed] + LEVELS * mask[proposed], minlength=2 * LEVELS).reshape(2, LEVELS)
    counts[:, 0] = [np.count_nonzero(~mask & ~ignored), np.count_nonzero(mask)] - counts.sum(axis=1)
    deflated = np.frombuffer(zlib.compress(levels.data, level=1), np.uint8)
    return Proposal(deflated, counts)


def lowest_affordable(counts: Int[np.ndarray, " levels"], share_kept: float) -> int:
    """The lowest confidence down to which all flips fit the budget, given the pixels at each confidence."""
    at_or_above = np.pad(counts[::-1].cumsum()[::-1], (0, 1))
    return max(1, int(np.argmax(at_or_above <= (1 - share_kept) * counts.sum())))


def spend(proposal: Proposal, mask: Mask, ignored: Mask, lowest_added: int, lowest_removed: int) -> Revision:
    """Make the flips that have at least these confidences."""
    levels = np.frombuffer(zlib.decompress(proposal.levels.data), np.uint8).reshape(mask.shape)
    flips = (mask & (levels >= lowest_removed)) | (~mask & (levels >= lowest_added))
    return Revision(before=mask, after=mask ^ flips, held_back=(levels > 0) & ~flips, ignored=ignored)
