"""Recall, precision and the equal error rate, at an overlap above 0.5 (section 4)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jshadow.datasets.boxes import FrameBoxes
from jshadow.errors import UserError
from jshadow.objects.overlap import Detections, overlap_ratio, share_inside

MATCH_OVERLAP = 0.5


class Evaluation(NamedTuple):
    """What `evaluate_detections` found. Rates are in per cent.

    Attributes:
        eer: the break-even point, where recall equals precision. The paper calls it the equal error rate.
        eer_threshold: the lowest score that is accepted there.
        average_precision: the area under the curve.
        objects: how many there are to find.
        thresholds, recall, precision: the curve, with a point for each distinct score, from the highest down.

    Example:
        >>> from jshadow import objects
        >>> found = objects.Detections(truth[0].boxes, np.array([1.0]))
        >>> objects.evaluate_detections([found], truth[:1]).recall.tolist()
        [100.0]
    """

    eer: float
    eer_threshold: float | None
    average_precision: float
    objects: int
    thresholds: Float[np.ndarray, " points"]
    recall: Float[np.ndarray, " points"]
    precision: Float[np.ndarray, " points"]


def match(detections: Detections, truth: FrameBoxes) -> tuple[Float[np.ndarray, " n"], Bool[np.ndarray, " n"]]:
    """Scores, best first, and which detections are right.

    Each takes the free object that it overlaps most. One that takes none, and lies mostly in an ignored
    box, is left out.
    """
    boxes, scores = detections.select(np.argsort(-detections.scores, kind="stable"))
    overlaps = overlap_ratio(boxes, truth.boxes)
    right = np.zeros(len(scores), bool)
    for index, row in enumerate(overlaps):
        if row.max(initial=0) > MATCH_OVERLAP:
            right[index] = True
            overlaps[:, row.argmax()] = 0
    counted = right | (share_inside(boxes, truth.ignored) <= MATCH_OVERLAP).all(axis=1)
    return scores[counted], right[counted]


def evaluate_detections(detections: Iterable[Detections], truth: Iterable[FrameBoxes]) -> Evaluation:
    """Pool the frames, and sweep the threshold β. A detection is right if it overlaps a free box by more than 0.5.

    Args:
        detections: of each frame, from `detect_objects` with a threshold of −∞.
        truth: each frame's boxes.

    Returns:
        An `Evaluation`.

    Example:
        >>> from jshadow import objects
        >>> found = objects.Detections(truth[0].boxes, np.array([1.0]))
        >>> objects.evaluate_detections([found], truth[:1]).eer
        100.0
    """
    truth = list(truth)
    objects = sum(len(frame.boxes) for frame in truth)
    if not objects:
        raise UserError("there are no boxes to evaluate against.")
    matches = [match(*pair) for pair in zip(detections, truth, strict=True)]
    scores, right = map(np.concatenate, zip(*matches, strict=True))
    negated, ranks, ties = np.unique(-scores, return_inverse=True, return_counts=True)
    accepted, hits = ties.cumsum(), np.bincount(ranks, right, len(ties)).cumsum()
    recall, precision = 100 * hits / objects, 100 * hits / accepted
    # Recall equals precision where there are as many detections as objects. With fewer, it stays below.
    eer = np.interp(objects, np.pad(accepted, (1, 0)), np.pad(recall, (1, 0)))
    threshold = float(-negated[min(int(accepted.searchsorted(objects)), len(ties) - 1)]) if len(ties) else None
    average_precision = np.diff(recall, prepend=0) @ precision / 100
    return Evaluation(float(eer), threshold, float(average_precision), objects, -negated, recall, precision)
