"""The last stage, at each photo's own size: which flips are worth making, the most confident of the set first."""

from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
from jaxtyping import Float, Int, UInt8

from jshadow.datasets.examples import Annotated
from jshadow.edges import guided_coefficients
from jshadow.io.images import Mask, Photo
from jshadow.labels import label_map
from jshadow.recovery.plan import Revision
from jshadow.regions.canvas import restore

# Log-odds are kept as bytes. Shadow is from `MIDDLE` up, and the two ends stand for certainty.
LEVELS, MIDDLE = 256, 128
NEVER = MIDDLE + 1  # A flip's confidence is its distance from the threshold, from 1 to `MIDDLE`.
_LEVELS_A_LOGIT = 28
# The log-odds at `MIDDLE`. A missed shadow pixel costs the BER about four times what a false one does, and the
# accuracy the same. This lies between the two.
THRESHOLD = -0.9
_WORTHWHILE = 0.0015  # The least expected gain, in false pixels for each pixel of the photo, for which a mask changes.
_EDGE_RADIUS, _EDGE_SMOOTHING = 1, 1e-4
_RESOLVED = 3  # The side, in pixels of the canvas, of the thinnest mark that regions can judge.

_ODDS = np.exp((np.arange(LEVELS) - MIDDLE + 0.5) / _LEVELS_A_LOGIT + THRESHOLD)
_CHANCES = np.concatenate([[0], (_ODDS / (1 + _ODDS))[1:-1], [1]])
_PROBABILITY_LEVELS = np.round(255 * _CHANCES).astype(np.uint8)
_GAINS = np.abs(_CHANCES * np.exp(-THRESHOLD) - (1 - _CHANCES))  # Of a flip at each level.

Odds = Float[np.ndarray, "2 rows columns"]  # If a pixel is unmarked, and if it is marked.
Counts = Int[np.ndarray, "2 confidences"]
Levels = UInt8[np.ndarray, "height width"]


class Proposal(NamedTuple):
    """Enough to revise a mask under any budget."""

    levels: UInt8[np.ndarray, " _bytes"]  # The log-odds of each pixel, compressed.
    # How many unmarked, and how many marked, pixels are to be flipped with each confidence. At 0 are all the others.
    counts: Counts


def at_full_size(odds: Odds, placed: Photo, annotated: Annotated, spares_thin: bool, is_filled: bool) -> Proposal:
    """`odds` lie on the canvas, as the photo `placed` does. A guided filter carries them to the photo's own edges."""
    photo, mask, ignored, _ = annotated
    guide, grey = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) * np.float32(1 / 255) for each in (placed, photo))
    if_unmarked, if_marked = (guided_coefficients(guide, plane, _EDGE_RADIUS, _EDGE_SMOOTHING) for plane in odds)
    slope, offset = (
        cv2.copyTo(restore(marked, mask.shape), mask.view(np.uint8), restore(unmarked, mask.shape))
        for unmarked, marked in zip(if_unmarked, if_marked, strict=True)
    )
    scaled = (slope * grey + offset - np.float32(THRESHOLD)) * _LEVELS_A_LOGIT + MIDDLE
    levels = scaled.clip(0, LEVELS - 1).astype(np.uint8)
    if not is_filled:
        canvas_pixel = (mask.size / guide.size) ** 0.5
        _spare_thin(levels, mask, round(canvas_pixel * (_RESOLVED if spares_thin else 1)))
    return as_proposal(levels, mask, ignored)


def as_proposal(levels: Levels, mask: Mask, ignored: Mask) -> Proposal:
    """Count how many pixels the levels would flip, at each degree of confidence."""
    levels *= ~ignored
    is_flipped = ((levels >= MIDDLE) != mask).view(np.uint8)
    flipped = cv2.calcHist([levels], [0], is_flipped, [LEVELS], [0, LEVELS]).ravel().astype(np.int64)
    added, removed = flipped[MIDDLE:], flipped[MIDDLE - 1 :: -1]
    marked = np.count_nonzero(mask)
    unmarked = mask.size - marked - np.count_nonzero(ignored)
    counts = np.array([[unmarked - added.sum(), *added], [marked - removed.sum(), *removed]])
    return Proposal(np.frombuffer(imagecodecs.zstd_encode(levels.tobytes(), level=1), np.uint8), counts)


def least_confidence(counts: Counts, caution: float) -> int:
    """That of the flips worth making, if each loses `caution` log-odds. `NEVER` if together they gain too little."""
    least = 1 + round(caution * _LEVELS_A_LOGIT)
    gains = np.stack([_GAINS[MIDDLE:], _GAINS[MIDDLE - 1 :: -1]])
    gain = np.sum(counts[:, least:] * gains[:, : NEVER - least])
    return least if gain >= _WORTHWHILE * max(counts.sum(), 1) else NEVER


def only_from(counts: Counts, least: int) -> Counts:
    """The counts once flips below that confidence are given up."""
    kept = np.where(np.arange(NEVER) >= least, counts, 0)
    kept[:, 0] = counts[:, :least].sum(axis=1)
    return kept


def certain(mask: Mask) -> Levels:
    """The levels that give this mask with full confidence."""
    return mask * np.uint8(LEVELS - 1)


def lowest_affordable(counts: Int[np.ndarray, " confidences"], share_kept: float) -> int:
    """The lowest confidence down to which all flips fit the budget, given the pixels at each confidence."""
    at_or_above = np.pad(counts[::-1].cumsum()[::-1], (0, 1))
    return max(1, int(np.argmax(at_or_above <= (1 - share_kept) * counts.sum())))


def spend(proposal: Proposal, mask: Mask, ignored: Mask, least: int, affordable: tuple[int, int]) -> Revision:
    """Make the flips that have the `least` confidence, and that which is `affordable` for adding and for removing."""
    levels = np.frombuffer(imagecodecs.zstd_decode(proposal.levels.tobytes()), np.uint8).reshape(mask.shape)
    probability = cv2.LUT(levels, _PROBABILITY_LEVELS)

    def flipped(to_add: int, to_remove: int) -> Mask:
        return (mask & (levels > MIDDLE - to_remove)) | (levels >= MIDDLE - 1 + to_add)

    wanted = flipped(least, least)
    if max(affordable) <= least:
        return Revision(label_map(mask, ignored), label_map(wanted, ignored), None, probability)
    after = flipped(*(max(least, each) for each in affordable))
    held_back = after != wanted  # What a budget holds, it holds in training too.
    return Revision(
        label_map(mask, ignored), label_map(after, ignored), held_back, np.where(held_back, certain(after), probability)
    )


def _spare_thin(levels: Levels, mask: Mask, side: int) -> None:
    """Evidence that cannot resolve a mark, or a gap between marks, does not overrule it."""
    if side > 1:
        side |= 1  # An even kernel would shift the opening.
        plane, kernel = mask.view(np.uint8), np.ones((side, side), np.uint8)
        is_thin = cv2.morphologyEx(plane, cv2.MORPH_OPEN, kernel) != cv2.morphologyEx(plane, cv2.MORPH_CLOSE, kernel)
        cv2.copyTo(certain(mask), (is_thin & ((levels >= MIDDLE) != mask)).view(np.uint8), levels)
