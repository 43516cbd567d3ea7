"""`jshadow annotate`'s segmentation beside OpenCV's GrabCut and watershed, on simulated or --real strokes."""

import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import typer
from scipy import ndimage

from benchmarks.data.noise import scribble
from benchmarks.paths import DATA
from jshadow.annotation.api import annotate_folder
from jshadow.annotation.segment import grow_strokes
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import MaskValues, read_mask
from jshadow.io.images import read_photo
from jshadow.labels import SHADOW, VOID
from jshadow.metrics import count_pixels, pool
from jshadow.throughput.timing import time_once


def grabcut(photo: np.ndarray, shadow: np.ndarray, other: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """Five iterations from `start`, or from the nearer stroke in lightness, which helps it much on shadows."""
    grey = photo.mean(axis=2)
    is_like_shadow = np.abs(grey - grey[shadow].mean()) < np.abs(grey - grey[other].mean())
    start = is_like_shadow if start is None else start
    labels = np.select([shadow, other, start], [cv2.GC_FGD, cv2.GC_BGD, cv2.GC_PR_FGD], cv2.GC_PR_BGD)
    return cv2.grabCut(photo, labels.astype(np.uint8), None, None, None, 5, cv2.GC_INIT_WITH_MASK)[0] % 2 == 1


def watershed(photo: np.ndarray, shadow: np.ndarray, other: np.ndarray) -> np.ndarray:
    labels = cv2.watershed(photo, shadow + 2 * other.astype(np.int32))
    nearest = ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True)
    return labels[tuple(nearest)] == 1  # Its dividing lines go to the nearest side.


def stroked_photos(split: str, every: int) -> list[tuple[np.ndarray, ...]]:
    """Each photo, its careful mask, up to five strokes on shadow, and five on the rest."""
    cases = []
    for index, example in enumerate(open_dataset(DATA / "sbu" / split)[::every]):
        photo, truth = example.read()
        random = np.random.default_rng(index)
        cases.append((photo, truth, scribble(truth, 5, random), scribble(~truth, 5, random)))
    return [case for case in cases if case[2].any() and case[3].any()]


def outlines() -> None:
    """People's cream and red strokes on objects, read as the command reads them. The objects are no shadows."""
    root, counts = DATA / "outlines", defaultdict(list)
    with tempfile.TemporaryDirectory() as out:
        annotate_folder(root / "images", root / "strokes", Path(out))
        for example in open_dataset(root, values=MaskValues(ignore="128")):
            photo, labels = example.load()
            truth, ignored = labels == SHADOW, labels == VOID
            drawn = read_photo(next((root / "strokes").glob(f"{example.name}*")))
            strokes = drawn.min(axis=2) > 180, (drawn[..., 0] > 170) & (drawn[..., 1] < 90)
            masks = {"annotate": read_mask(Path(out) / f"{example.name}.png")}
            masks["watershed"] = watershed(photo, *strokes)
            masks["GrabCut, from the watershed"] = grabcut(photo, *strokes, masks["watershed"])
            for name, mask in masks.items():
                counts[name].append(count_pixels(truth, mask, ignored))
    for name, each in counts.items():
        print(name, {key: round(value, 2) for key, value in pool(each).scores().items()})


def main(split: str = "test", every: int = 3, real: bool = False) -> None:
    if real:
        outlines()
        return
    cases = stroked_photos(split, every)
    grow_strokes(cases[0][0], *cases[0][2:])
    seconds, counts = defaultdict(float), defaultdict(list)
    for photo, truth, *strokes in cases:
        for method in (grow_strokes, grabcut, watershed):
            mask, took = time_once(partial(method, photo, *strokes))
            seconds[method] += took
            counts[method].append(count_pixels(truth, mask))
    for method, total in seconds.items():
        scores = pool(counts[method]).scores()
        print(
            f"{method.__name__}: BER {scores['ber']:.2f}, wrong pixels {100 - scores['accuracy']:.2f}%, "
            f"{1000 * total / len(cases):.0f} ms a photo ({len(cases)} photos)"
        )


if __name__ == "__main__":
    typer.run(main)
