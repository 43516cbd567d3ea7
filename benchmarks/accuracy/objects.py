"""The paper's experiments: the break-even point of each representation with 25, 100 and 200 features."""

from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.data.objects import Labelled, load, opencv_people, trained, with_shadows
from jshadow.cli.common import enable_compilation_cache
from jshadow.objects import Detections, Detector, Evaluation, Settings, detect_objects, evaluate_detections, suppress
from jshadow.objects.overlap import boxes_around
from jshadow.objects.plots import plot_recall_precision
from jshadow.objects.pyramid import SCALES_PER_OCTAVE
from jshadow.objects.sizes import height_range

_OPENCV_PERSON = np.array([36 / 64, 96 / 128])  # The share of its window that the person fills.


def score(detector: Detector, data: Labelled, **options: float) -> Evaluation:
    return evaluate_detections(detect_objects(detector, data.frames, -np.inf, **options), data.truth)


def score_opencv(data: Labelled, ours: Detector) -> str:
    """With our scales, stride and suppression, its boxes trimmed to the person; then our size prior too."""
    zoom = 96 / height_range(ours.heights)[0]
    frames = [cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for frame in data.frames]
    step = 2 ** (1 / SCALES_PER_OCTAVE)
    reply = opencv_people(frames, hitThreshold=-0.7, winStride=(4, 4), padding=(16, 16), scale=step, groupThreshold=0)
    rates = []
    for prior_weight in 0, 0.2:  # Its scores span about a fifth of our range.
        found = []
        for windows, scores in reply["detections"]:
            corners, sizes = np.hsplit(np.reshape(windows, (-1, 4)) / zoom, 2)
            boxes = boxes_around(corners + sizes / 2, sizes * _OPENCV_PERSON)
            prior = ours.size_prior(sizes[:, 1] * _OPENCV_PERSON[1])
            found.append(suppress(Detections(boxes, 5 * (scores + prior_weight * prior))))
        rates.append(evaluate_detections(found, data.truth).eer)
    return "OpenCV: {:.1f}, with our size prior {:.1f}".format(*rates)


def main(
    out: Path, shadow_share: float = 0.6, seed: int = 0, extras: bool = True, hog: bool = True, only: str = ""
) -> None:
    """Models and plots go to OUT. --extras adds the smaller models, no size prior, and OpenCV."""
    enable_compilation_cache()
    people = load("penn-fudan/test")
    tests = {
        "trellis": ("trellis", load("trellis/test")),
        "penn-fudan": ("penn-fudan", people),
        "penn-fudan-shadowed": ("penn-fudan", with_shadows(people)),
    }
    for name, (dataset, data) in tests.items():
        if only not in name:
            continue
        curves = {}
        for representation in ("gray", "rgb", "intrinsic", "fused") if hog else ():
            detector = trained(out, dataset, Settings(representation, shadow_share=shadow_share, seed=seed))
            curves[representation] = result = score(detector, data)
            line = f"{name} {representation}: break-even {result.eer:.1f}, AP {result.average_precision:.1f}"
            if extras:
                line += "".join(f"; first {n}: {score(detector.first(n), data).eer:.1f}" for n in (25, 100))
            print(f"{line}; {detector.kind_counts()}, θ {detector.angle}, signed {detector.signed}", flush=True)
        curves["semantic"] = result = score(
            trained(out, dataset, Settings("semantic", shadow_share=shadow_share, seed=seed)), data
        )
        print(f"{name} semantic: break-even {result.eer:.1f}, AP {result.average_precision:.1f}", flush=True)
        plot_recall_precision(out / f"{name}-{shadow_share}-{seed}.png", curves)
        if extras and dataset == "penn-fudan":
            detector = trained(out, dataset, Settings(shadow_share=shadow_share, seed=seed))
            flat = score(detector, data, min_height=height_range(detector.heights)[0])
            print(f"{name} fused without the size prior: {flat.eer:.1f}; {score_opencv(data, detector)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
