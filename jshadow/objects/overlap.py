"""Overlap of boxes, and non-maximum suppression. A box is (left, top, right, bottom) in pixels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jshadow.datasets.boxes import Boxes

_VOTE_OVERLAP = 0.5
_VOTE_TEMPERATURE = 2.0


class Detections(NamedTuple):
    """What was found in one frame.

    Attributes:
        boxes: rows of (left, top, right, bottom), in pixels.
        scores: higher for a surer box. The usual threshold is 0.

    Example:
        >>> from jshadow import objects
        >>> objects.Detections(np.array([[0.0, 0, 10, 10]]), np.array([2.0])).scores.tolist()
        [2.0]
    """

    boxes: Boxes
    scores: Float[np.ndarray, " boxes"]

    @classmethod
    def join(cls, parts: Iterable["Detections"]) -> "Detections":
        """The detections of all parts together."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: np.ndarray) -> "Detections":
        """The detections at those indices, or where that mask is true."""
        return Detections(self.boxes[which], self.scores[which])


def box_sizes(boxes: Boxes) -> Float[np.ndarray, "boxes 2"]:
    """Widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def box_centres(boxes: Boxes) -> Float[np.ndarray, "boxes 2"]:
    """The x and y of each box's middle."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def boxes_around(centres: Float[np.ndarray, "boxes 2"], sizes: Float[np.ndarray, "boxes 2"]) -> Boxes:
    """Boxes of those widths and heights, round those centres."""
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _intersections(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def overlap_ratio(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    """|A ∩ B| / |A ∪ B| for every pair (section 4).

    Args:
        first, second: rows of (left, top, right, bottom).

    Returns:
        A matrix with a row for each of the first boxes.

    Example:
        >>> from jshadow import objects
        >>> objects.overlap_ratio(np.array([[0.0, 0, 10, 10]]), np.array([[0.0, 0, 10, 5]])).tolist()
        [[0.5]]
    """
    common = _intersections(first, second)
    return common / (box_sizes(first).prod(axis=1)[:, None] + box_sizes(second).prod(axis=1) - common)


def share_inside(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    """|A ∩ B| / |A| for every pair."""
    return _intersections(first, second) / box_sizes(first).prod(axis=1)[:, None]


def suppress(
    detections: Detections, threshold: float = -np.inf, overlap: float = 0.35, inside: float = 0.8
) -> Detections:
    """Greedy non-maximum suppression. A box that stays moves to the weighted mean of the close ones that it removes.

    Args:
        detections: of one frame.
        threshold: the least score to keep.
        overlap: a box removes those that it overlaps by more than this,
        inside: and those where more than this share of the smaller lies in the larger.

    Returns:
        The `Detections` that stay, best first.

    Example:
        >>> from jshadow import objects
        >>> twice = objects.Detections(np.array([[0.0, 0, 10, 10], [1, 0, 11, 10]]), np.array([2.0, 1.0]))
        >>> objects.suppress(twice).scores.tolist()
        [2.0]
    """
    boxes, scores = detections.select(np.argsort(-detections.scores, kind="stable"))
    areas = box_sizes(boxes).prod(axis=1)
    kept_boxes, kept_scores = [], []
    while len(scores) and scores[0] > threshold:
        common = _intersections(boxes[:1], boxes)[0]
        ratios = common / (areas[0] + areas - common)
        votes = np.exp((scores - scores[0]) / _VOTE_TEMPERATURE) * (ratios > max(overlap, _VOTE_OVERLAP))
        kept_boxes.append(votes @ boxes / votes.sum())
        kept_scores.append(scores[0])
        left = (ratios <= overlap) & (common <= inside * np.minimum(areas[0], areas))
        boxes, scores, areas = boxes[left], scores[left], areas[left]
    return Detections(np.reshape(kept_boxes, (-1, 4)), np.array(kept_scores))


def within_frame(detections: Detections, size: np.ndarray) -> Detections:
    """The boxes cut to a frame of this width and height, without those that lie outside it."""
    boxes = detections.boxes.clip(0, np.tile(size, 2))
    return Detections(boxes, detections.scores).select(box_sizes(boxes).min(axis=1) > 0)
