"""Correct a mask with one more stroke. Only what looks like the stroke, and is joined to it, changes.

A pixel's score is the log-odds of its colour, between the stroke's label and the other label nearby, less its distance
from the stroke, smoothed along the photo's edges.
The constants were chosen with `benchmarks.accuracy.interactive` on photos of `sbu/train`.
"""

import math

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8
from scipy import ndimage

from jshadow.edges import guided_coefficients
from jshadow.io.images import Mask, Photo, fit_within, resize

Plane = Float[np.ndarray, "rows columns"]
Colours = Int[np.ndarray, "rows columns"]  # Each pixel's bin, at the working size.

WORKING_PIXELS = 640 * 480  # A larger photo is judged at this size, and the outline is interpolated.
_BINS = 32  # Along each of the three coordinates of colour.
_BIN_BLUR = (1.5, 2.5, 2.5)  # Bins of brightness, and of the two ratios.
_LOG_FLOOR = 12  # Grey levels. It keeps the noise in black from counting as colour.
_RATIO_RANGE = 0.8  # Of the logarithm of a ratio of channels, either way.

_ROUNDS = 2  # The second learns from what the first has found.
_LEAST_REACH = 3.0  # Pixels. One reach, which is the stroke's extent, costs one unit of log-odds.
_BIAS, _MAX_LOG_ODDS = 1.0, 4.0  # So a stroke spreads for five reaches at most.
_RARE = 0.003  # Of the commonest colour's density. Rarer colours speak against a change.
_OPPOSED_WEIGHT = 0.3  # Of earlier strokes, in the colours of the other label.
_SCRAPS = 2  # The other label counts in full from this many times the area that changes.
_SMOOTHING_PIXELS = 1.0
_EDGE_RADIUS, _EDGE_CONTRAST, _EDGE_WEIGHT = 6, 1.0, 0.85  # Pixels; bins of brightness; the filter's share of a score.


def bin_colours(photo: Photo) -> Colours:
    """A shadow multiplies colours, so they are binned by log-brightness and two log-ratios."""
    scale = min(1, (WORKING_PIXELS / photo[..., 0].size) ** 0.5)
    small = resize(photo, fit_within(photo.shape, round(scale * max(photo.shape[:2]))))
    red, green, blue = cv2.split(np.log1p(cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.6) / _LOG_FLOOR))
    brightness = (red + green + blue) / (3 * math.log1p(255 / _LOG_FLOOR))
    ratios = (0.5 + ratio / (2 * _RATIO_RANGE) for ratio in (red - green, blue - green))
    first, second, third = ((_BINS * plane).astype(np.intp).clip(0, _BINS - 1) for plane in (brightness, *ratios))
    return (first * _BINS + second) * _BINS + third


def spread_stroke(colours: Colours, is_done: Mask, stroke: Mask, opposed: Mask) -> UInt8[np.ndarray, "rows columns"]:
    """How surely each pixel joins the stroke: above 127, it does. All planes have the working size.

    Args:
        colours: the photo's, from `bin_colours`.
        is_done: where the mask already has the stroke's label.
        stroke: the new stroke.
        opposed: earlier strokes of the other label, which hold.
    """
    seeds = stroke & ~is_done
    if not seeds.any():
        return np.zeros(colours.shape, np.uint8)
    reach = max(math.hypot(*cv2.boundingRect(seeds.view(np.uint8))[2:]), _LEAST_REACH)
    prior = _BIAS - cv2.distanceTransform((~seeds).view(np.uint8), cv2.DIST_L2, 3) / reach
    is_near = prior > -_MAX_LOG_ODDS
    stroked, done, against = (_histogram(colours[where]) for where in (seeds, is_done & is_near, opposed & is_near))

    brightness, is_joined = (colours // _BINS**2).astype(np.float32), seeds
    for _ in range(_ROUNDS):
        own = _smoothed((stroked + _histogram(colours[is_joined])) / 4 + done / 2)
        rest = colours[is_near & ~is_done & ~is_joined]
        # The last scraps of a piece that is nearly gone are weak evidence of what must stay.
        others = _histogram(rest) * min(1, len(rest) / (_SCRAPS * int(np.count_nonzero(is_joined))))
        others = _smoothed(others + _OPPOSED_WEIGHT * (against - others) if against.any() else others)
        floor = _RARE * own.max()
        log_odds = np.log((own + floor / 100) / (others + floor)).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        score = cv2.GaussianBlur(log_odds.take(colours), (0, 0), _SMOOTHING_PIXELS) + prior
        score = _along_edges(score.clip(-1, 1), brightness, is_done | stroke)
        is_joined = _joined(seeds, (score > 0) & ~is_done & ~opposed)

    # One pixel more, so that at full size the outline can fall between pixels, and no seam stays beside the mask.
    is_allowed = cv2.dilate(is_joined.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~opposed
    return cv2.convertScaleAbs((1 + score).clip(0, 2), alpha=255 / 2) * is_allowed


def _along_edges(score: Plane, brightness: Plane, is_settled: Mask) -> Plane:
    """Let neighbours of like brightness vote, which closes holes and puts the outline on the photo's edges."""
    votes = np.where(is_settled, np.float32(1), score)
    slope, offset = guided_coefficients(brightness, votes, _EDGE_RADIUS, _EDGE_CONTRAST**2)
    return score + _EDGE_WEIGHT * (slope * brightness + offset - score)


def _joined(seeds: Mask, candidates: Mask) -> Mask:
    count, pieces = cv2.connectedComponents((candidates | seeds).view(np.uint8), connectivity=4)
    return np.bincount(pieces[seeds], minlength=count).astype(bool).take(np.asarray(pieces))


def _histogram(bins: Int[np.ndarray, " pixels"]) -> Float[np.ndarray, " bins"]:
    """It sums to 1, unless there are no pixels."""
    return np.bincount(bins, minlength=_BINS**3).astype(np.float32) / max(len(bins), 1)


def _smoothed(histogram: Float[np.ndarray, " bins"]) -> Float[np.ndarray, " bins"]:
    return ndimage.gaussian_filter(histogram.reshape((_BINS,) * 3), _BIN_BLUR, truncate=3).ravel()
