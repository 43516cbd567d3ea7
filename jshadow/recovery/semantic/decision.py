"""From the refiner's log-odds to labels, at the photo's own size.

A pixel's posterior depends only on its label and its log-odds, which fit in one byte, its code. So the decision is
made on a histogram of 256 codes, and applied as a table.
"""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from scipy.special import expit

from jshadow.edges import guided_coefficients
from jshadow.io.images import Photo, stretch
from jshadow.labels import LIT, SHADOW, VOID, LabelMap

# A missed shadow pixel costs the BER about four times what a false one does, and the accuracy the same. So a pixel
# is marked from a chance well under a half.
THRESHOLD = 0.22
LEAST_GAIN = 0.0015  # For a mask to change at all, in false pixels for each pixel of the photo.
# What any mask may gain, lose, and risk in wrong flips, as shares of what it marks. A noisier set raises them.
LEAST_LIMITS = (0.17, 0.17, 0.1)
TIMES_USUAL = (2, 1.5, 1)
_USUAL = (0.9, 0.75)  # Quantiles of the missed and the false area. What is missed lies in few photos.

_LEVELS, _LEVELS_A_LOGIT = 128, 8
_IS_MARKED = np.arange(2 * _LEVELS) >= _LEVELS
_CHANCES = np.tile(expit((np.arange(_LEVELS) - _LEVELS / 2 + 0.5) / _LEVELS_A_LOGIT), 2)
_EDGE_RADIUS, _EDGE_SMOOTHING = 1, 1e-4

Codes = UInt8[np.ndarray, "height width"]
Counts = Int[np.ndarray, " codes"]


class Limits(NamedTuple):
    """How far one mask may change, as shares of what it marks."""

    added: float
    removed: float
    risk: float  # The flips that are expected to be wrong.


class Posterior(NamedTuple):
    """Each pixel's chance of shadow."""

    codes: Codes
    chances: Float[np.ndarray, " codes"]

    def counts(self, where: Bool[np.ndarray, "height width"]) -> Counts:
        """How many of these pixels have each code."""
        return (
            cv2.calcHist([self.codes], [0], where.view(np.uint8), [2 * _LEVELS], [0, 2 * _LEVELS]).ravel().astype(int)
        )

    def levels(self) -> UInt8[np.ndarray, "height width"]:
        """The chances, in 255ths."""
        return cv2.LUT(self.codes, np.round(255 * self.chances).astype(np.uint8))

    def expected_error(self, labels: LabelMap) -> float | None:
        """The share of the labelled pixels that are expected to be wrong, if there are any."""
        lit, shadow = self.counts(labels == LIT), self.counts(labels == SHADOW)
        labelled = lit.sum() + shadow.sum()
        return float((lit @ self.chances + shadow @ (1 - self.chances)) / labelled) if labelled else None


def posterior(
    log_odds: Float[np.ndarray, "2 side side"], on_canvas: Photo, photo: Photo, labels: LabelMap, noisy: float
) -> Posterior:
    """The refiner's chances, as far as the mask is `noisy`, and the mask's own labels for the rest.

    A guided filter carries the log-odds from the canvas to the photo's own edges.
    """
    guide, grey = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) * np.float32(1 / 255) for each in (on_canvas, photo))
    levels = np.clip(log_odds.astype(np.float32) * _LEVELS_A_LOGIT + _LEVELS / 2, 0, _LEVELS)
    if_unmarked, if_marked = (guided_coefficients(guide, plane, _EDGE_RADIUS, _EDGE_SMOOTHING) for plane in levels)
    is_marked = (labels == SHADOW).view(np.uint8)
    slope, offset = (
        cv2.copyTo(stretch(marked, labels.shape), is_marked, stretch(unmarked, labels.shape))
        for unmarked, marked in zip(if_unmarked, if_marked, strict=True)
    )
    codes = (slope * grey + offset).clip(0, _LEVELS - 1).astype(np.uint8) + is_marked * np.uint8(_LEVELS)
    return Posterior(codes, noisy * _CHANCES + (1 - noisy) * _IS_MARKED)


def set_limits(expected: Float[np.ndarray, "photos 2"]) -> Limits:
    """From the missed and the false area that the refiner expects in each mask, as shares of what it marks.

    The refiner can be sure and wrong about one photo, so only errors that are usual in the set warrant large changes.
    """
    missed, false = map(np.quantile, expected.T, _USUAL) if len(expected) else (0, 0)
    return Limits(*np.maximum(LEAST_LIMITS, np.multiply(TIMES_USUAL, (missed, false, false))).tolist())


def mend(found: Posterior, labels: LabelMap, limits: Limits) -> LabelMap:
    """Make the surest flips, as many as the limits allow, unless together they gain too little."""
    counts, wrong = found.counts(labels != VOID), np.where(_IS_MARKED, found.chances, 1 - found.chances)
    gains = np.where(_IS_MARKED, -1, 1) * (found.chances - THRESHOLD) / THRESHOLD
    order, marked = np.argsort(wrong, kind="stable"), counts @ _IS_MARKED
    wanted = (counts * (gains > 0))[order]
    for is_kind, limit in ((~_IS_MARKED[order], limits.added), (_IS_MARKED[order], limits.removed)):
        wanted[is_kind] *= np.cumsum(wanted[is_kind]) <= limit * marked
    flips = np.zeros_like(_IS_MARKED)
    flips[order] = (wanted > 0) & (np.cumsum(wanted * wrong[order]) <= limits.risk * marked)
    if counts @ (gains * flips) <= LEAST_GAIN * counts.sum():
        return labels
    return _with_void(cv2.LUT(found.codes, (_IS_MARKED ^ flips).view(np.uint8)), labels)


def fill(found: Posterior, labels: LabelMap) -> LabelMap:
    """Apply the threshold with no limits, for a photo that has no mask to lose. Void stays void."""
    return _with_void(cv2.LUT(found.codes, (found.chances > THRESHOLD).view(np.uint8)), labels)


def _with_void(decided: LabelMap, labels: LabelMap) -> LabelMap:
    return cv2.copyTo(labels, (labels == VOID).view(np.uint8), decided)
