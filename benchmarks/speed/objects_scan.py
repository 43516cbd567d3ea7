"""Scanning against OpenCV's `detectMultiScale`, on the same frames, scales and stride."""

import statistics
from functools import partial
from pathlib import Path

import cv2
import typer

from benchmarks.data.objects import load, opencv_people, trained
from jshadow.cli.common import enable_compilation_cache
from jshadow.objects import Settings, detect_objects
from jshadow.objects.pyramid import SCALES_PER_OCTAVE
from jshadow.objects.sizes import height_range
from jshadow.throughput.timing import time_once


def main(models: Path, split: str = "penn-fudan/test", repeats: int = 3) -> None:
    """MODELS is the folder of `benchmarks.accuracy.objects`."""
    enable_compilation_cache()
    detectors = {name: trained(models, "penn-fudan", Settings(name)) for name in ("fused", "gray")}
    # OpenCV's first scale is always 1, so both get the frames at our first scale.
    height, smallest = detectors["fused"].window.object_height, height_range(detectors["fused"].heights)[0]
    frames = [cv2.resize(frame, None, fx=height / smallest, fy=height / smallest) for frame in load(split).frames[::2]]
    # This padding gives OpenCV's larger window the same grid of places as ours.
    options = {"padding": (20, 28), "scale": 2 ** (1 / SCALES_PER_OCTAVE)}

    def scan(name: str, calls: list[list]) -> None:
        for some in calls:
            list(detect_objects(detectors[name], some, min_height=height))

    ours = {name: partial(scan, name, [frames]) for name in detectors}
    ours["fused, a call for each frame"] = partial(scan, "fused", [[frame] for frame in frames])
    times: dict[str, list[float]] = {}
    for _ in range(repeats + 1):
        for name, run in ours.items():
            times.setdefault(name, []).append(time_once(run)[1])
        for name, changes in {
            "OpenCV": {"winStride": (4, 4)},
            "OpenCV, no padding": {"winStride": (4, 4), "padding": (0, 0)},
            "OpenCV, stride 8": {"winStride": (8, 8)},
        }.items():
            times.setdefault(name, []).append(opencv_people(frames, **options | changes)["seconds"])
    medians = {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"{name}: {1000 * seconds / len(frames):.1f} ms/frame, {medians['OpenCV'] / seconds:.2f}× OpenCV")


if __name__ == "__main__":
    typer.run(main)
