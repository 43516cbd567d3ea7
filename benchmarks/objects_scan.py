"""Scanning against OpenCV's `detectMultiScale`, on the same frames, scales and stride."""

import statistics
import time
from pathlib import Path

import cv2
import typer

from benchmarks.objects_data import load, opencv_people, trained
from jshadow.cli.common import enable_compilation_cache
from jshadow.objects import Settings, detect_objects
from jshadow.objects.pyramid import SCALES_PER_OCTAVE


def main(models: Path, split: str = "penn-fudan/test", repeats: int = 3) -> None:
    """MODELS is the folder of `benchmarks.objects_accuracy`."""
    enable_compilation_cache()
    detectors = {name: trained(models, "penn-fudan", Settings(name)) for name in ("fused", "gray")}
    # OpenCV's first scale is always 1, so both get the frames at our first scale.
    height, smallest = detectors["fused"].window.object_height, smallest_height(detectors["fused"].heights)
    frames = [cv2.resize(frame, None, fx=height / smallest, fy=height / smallest) for frame in load(split).frames[::2]]
    # This padding gives OpenCV's larger window the same grid of places as ours.
    options = {"padding": (20, 28), "scale": 2 ** (1 / SCALES_PER_OCTAVE)}

    times: dict[str, list[float]] = {}
    for _ in range(repeats + 1):
        for name, detector in detectors.items():
            start = time.perf_counter()
            list(detect_objects(detector, frames, min_height=height))
            times.setdefault(name, []).append(time.perf_counter() - start)
        start = time.perf_counter()
        for frame in frames:
            next(detect_objects(detectors["fused"], [frame], min_height=height))
        times.setdefault("fused, a call for each frame", []).append(time.perf_counter() - start)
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
