import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import average_precision_score, precision_recall_curve

from jshadow.formats import coco as coco_format
from jshadow.objects import Detections, FrameBoxes, evaluate_detections, overlap_ratio, suppress


def random_boxes(random, count):
    corners = random.uniform(0, 100, (count, 2))
    return np.hstack([corners, corners + random.uniform(20, 50, (count, 2))]).round(2)


def match_with_pycocotools(detections, truth):
    annotations = [
        {**entry, "iscrowd": crowd, "area": 1}
        for index, frame in enumerate(truth)
        for crowd, boxes in enumerate(frame)
        for entry in coco_format.results(boxes, np.zeros(len(boxes)), index, "")
    ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(truth))],
        "categories": [{"id": 1}],
        "annotations": [{**entry, "id": number} for number, entry in enumerate(annotations, 1)],
    }
    coco.createIndex()
    results = [entry for index, found in enumerate(detections) for entry in coco_format.results(*found, index, "")]
    oracle = COCOeval(coco, coco.loadRes(results), "bbox")
    oracle.params.iouThrs, oracle.params.areaRng = [0.5], [[0, 1e10]]
    oracle.evaluate()
    right, scores, ignored = (
        np.concatenate([np.ravel(frame[key]) for frame in oracle.evalImgs if frame])
        for key in ("dtMatches", "dtScores", "dtIgnore")
    )
    return right[ignored == 0] > 0, scores[ignored == 0]


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_pycocotools_and_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = [FrameBoxes(random_boxes(random, index % 5), random_boxes(random, index % 2)) for index in range(30)]
    detections = []
    for frame in truth:
        near = frame.boxes.repeat(2, axis=0)
        boxes = np.vstack([near + random.uniform(-9, 9, near.shape).round(2), random_boxes(random, 2)])
        detections.append(Detections(boxes, random.normal(0, 100, len(boxes)).round(4)))
    result = evaluate_detections(detections, truth)

    right, scores = match_with_pycocotools(detections, truth)
    precision, recall, thresholds = (curve[: len(scores)] for curve in precision_recall_curve(right, scores))
    recall = recall * right.sum() / 60
    np.testing.assert_allclose(result.precision, 100 * precision[::-1])
    np.testing.assert_allclose(result.recall, 100 * recall[::-1])
    crossing = np.where(recall > 0, np.abs(recall - precision), np.inf).argmin()
    assert result.eer == pytest.approx(100 * recall[crossing])
    assert result.eer_threshold == thresholds[crossing]
    assert result.average_precision == pytest.approx(100 * average_precision_score(right, scores) * recall[0])


@pytest.mark.parametrize(
    ("boxes", "scores", "eer"),
    [
        ([], [], 0),
        ([[0, 0, 10, 10]], [1], 50),  # Too few detections to reach the crossing.
        ([[0, 0, 10, 5], [20, 0, 30, 5.1]], [2, 1], 50),  # An overlap of exactly 0.5 is a miss.
        ([[0, 0, 10, 10], [0, 0, 10, 10], [20, 0, 30, 10]], [3, 2, 1], 50),  # So is a second hit.
        ([[0, 0, 10, 10], [20, 0, 30, 10], [50, 0, 60, 10]], [3, 1, 1], 75),  # A tie favours neither.
    ],
)
def test_edge_cases(boxes, scores, eer):
    truth = FrameBoxes(np.array([[0.0, 0, 10, 10], [20, 0, 30, 10]]))
    assert evaluate_detections([Detections(np.reshape(boxes, (-1, 4)), np.array(scores))], [truth]).eer == eer


def test_suppression_keeps_what_no_better_kept_box_overlaps():
    random = np.random.default_rng(0)
    boxes, scores = random_boxes(random, 80), random.normal(size=80)
    overlaps, kept = overlap_ratio(boxes, boxes), []
    for index in np.argsort(-scores):
        if scores[index] > -1 and (overlaps[index, kept] <= 0.35).all():
            kept.append(index)
    result = suppress(Detections(boxes, scores), threshold=-1, inside=1)
    np.testing.assert_array_equal(result.scores, scores[kept])
    assert (overlap_ratio(result.boxes, boxes[kept]).diagonal() > 0.5).all()


def test_suppression_removes_a_part_inside_a_whole():
    found = suppress(Detections(np.array([[0.0, 0, 40, 100], [5, 5, 20, 40]]), np.array([2.0, 1])))
    assert found.boxes.tolist() == [[0, 0, 40, 100]]
