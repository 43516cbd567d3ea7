"""How many strokes the review page needs, beside OpenCV's GrabCut, with a simulated annotator.

    python -m benchmarks.accuracy.interactive [--split test] [--every 6] [--start nothing|shipped|RUN]

The annotator strokes the largest wrong area of the current mask, until its IoU reaches 95% or the strokes run out.
"""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import typer

from benchmarks.paths import DATA
from jshadow.annotation.correct import bin_colours
from jshadow.annotation.strokes import Stroke, apply_stroke, draw_strokes
from jshadow.datasets.api import open_dataset
from jshadow.metrics import count_pixels
from jshadow.throughput.timing import time_once

MOST_STROKES = 20
GOALS = (85, 90, 95)  # IoU in per cent.
Method = Callable[[np.ndarray, Stroke, Sequence[Stroke]], np.ndarray]


def next_stroke(mask: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> Stroke:
    """The longest of eight straight lines through the deepest point of the largest error, short of its outline."""
    errors = []
    for is_shadow in (True, False):
        wrong = (truth == is_shadow) & (mask != is_shadow)
        _, pieces, statistics, _ = cv2.connectedComponentsWithStats(wrong.view(np.uint8), connectivity=4)
        if len(areas := statistics[1:, cv2.CC_STAT_AREA]):
            errors.append((areas.max(), is_shadow, pieces == 1 + areas.argmax()))
    _, is_shadow, area = max(errors, key=lambda error: error[0])
    depth = cv2.distanceTransform(np.pad(area, 1).view(np.uint8), cv2.DIST_L2, 5)
    centre = np.array(np.unravel_index(depth.argmax(), depth.shape))
    is_safe = depth >= min(3, depth.max() / 2)

    def end(direction: np.ndarray) -> np.ndarray:
        path = np.round(centre + np.arange(sum(area.shape))[:, None] * direction).astype(int)
        inside = is_safe[tuple(path.clip(0, np.array(depth.shape) - 1).T)]
        return path[int(0.8 * (inside.argmin() - 1))]

    angles = random.uniform(0, np.pi) + np.arange(8) * np.pi / 8
    lines = [np.array([end(way), end(-way)]) for way in np.column_stack([np.sin(angles), np.cos(angles)])]
    line = max(lines, key=lambda ends: np.hypot(*(ends[0] - ends[1])))
    return Stroke((line[:, ::-1] - 0.5).tolist(), min(4, max(1, int(depth.max() / 2))), is_shadow)


def grabcut(photo: np.ndarray, is_local: bool, mask: np.ndarray, stroke: Stroke, earlier: Sequence) -> np.ndarray:
    """Two iterations from the current mask. `is_local` keeps only the changes joined to the stroke, as we do."""
    labels = np.where(mask, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    for each in (*earlier, stroke):
        labels[drawn := draw_strokes([each], mask.shape, mask.shape)] = cv2.GC_FGD if each.is_shadow else cv2.GC_BGD
    if 5 <= np.count_nonzero(labels % 2) <= labels.size - 5:  # Its mixtures have five components.
        cv2.grabCut(photo, labels, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    cut = labels % 2 == 1
    if not is_local:
        return cut
    _, pieces = cv2.connectedComponents(((cut != mask) & (cut == stroke.is_shadow)).view(np.uint8))
    return mask ^ (np.isin(pieces, pieces[drawn]) & (pieces > 0))


def simulate(method: Method, mask: np.ndarray, truth: np.ndarray) -> tuple[list[float], list[float]]:
    """The IoU before any stroke and after each, and each stroke's seconds. The last IoU is repeated once it is met."""
    random, strokes = np.random.default_rng(0), []
    scores, seconds = [count_pixels(truth, mask).scores()["iou"]], []
    while len(strokes) < MOST_STROKES and scores[-1] < max(GOALS):
        stroke = next_stroke(mask, truth, random)
        mask, took = time_once(partial(method, mask, stroke, strokes))
        seconds.append(took)
        strokes.append(stroke)
        scores.append(count_pixels(truth, mask).scores()["iou"])
    return scores + scores[-1:] * (MOST_STROKES - len(strokes)), seconds


def summarise(results: Sequence[tuple[list[float], list[float]]]) -> str:
    scores = np.array([each for each, _ in results])
    parts = [f"mean IoU after {count}: {scores[:, count].mean():.1f}" for count in (0, 1, 5, MOST_STROKES)]
    for goal in GOALS:
        is_met = scores >= goal
        needed = np.where(is_met.any(axis=1), is_met.argmax(axis=1), MOST_STROKES)
        parts.append(f"{goal}%: {needed.mean():.1f} strokes, met in {is_met.any(axis=1).sum()}")
    return f"{'; '.join(parts)}; {1000 * np.median([t for _, times in results for t in times]):.0f} ms a stroke"


def main(split: str = "test", every: int = 6, start: str = "nothing") -> None:
    cases = [example.read() for example in open_dataset(DATA / "sbu" / split)[::every]]
    if start == "nothing":
        masks = [np.zeros_like(truth) for _, truth in cases]
    else:
        from jshadow.detection import Detector

        masks = list(map(Detector(start), (photo for photo, _ in cases)))
    methods = {
        "jshadow": lambda photo: partial(apply_stroke, bin_colours(photo)),
        "GrabCut": lambda photo: partial(grabcut, photo, False),
        "GrabCut, local": lambda photo: partial(grabcut, photo, True),
    }
    print(f"{len(cases)} photos. A goal that is not met counts as {MOST_STROKES} strokes.")
    for name, method in methods.items():
        results = [simulate(method(photo), mask, truth) for (photo, truth), mask in zip(cases, masks, strict=True)]
        print(f"{name}: {summarise(results)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
