"""The photos that the refiner learns from. A view is one crop of a photo, with its features and many masks."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import jax
import numpy as np

from benchmarks.data import generated, noise
from benchmarks.data.noisy_sets import beside, read_mask, read_plane, shadow_photos
from benchmarks.paths import DATA
from jshadow.cpu import WIDE_VECTORS
from jshadow.detection import Detector
from jshadow.io.images import fit_within, read_photo, resize
from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.models.dinov2 import load_dinov2
from jshadow.recovery.semantic.canvas import SIDE, to_canvas
from jshadow.recovery.semantic.features import LAYERS, Features, embed

Masks = dict[str, np.ndarray]  # By "class/kind/draw". The truth is of the kind "exact".
Maker = Callable[[np.random.Generator], tuple[np.ndarray, Masks]]

SHADOW_NOISES = {
    **dict.fromkeys(("polygons", "spilled", "shrunk", "blobs", "overrun"), 1),
    **dict.fromkeys(("strokes", "missed", "wobbly", "thresholded"), 2),
    "lazy": 3,
}  # How many masks of each kind a view gets.
OBJECT_NOISES = dict.fromkeys(("polygons", "spilled", "shrunk", "blobs", "missed", "wobbly", "lazy"), 1)
_SHADOW_VIEWS, _GENERATED_SETS, _GENERATED_PHOTOS, _CLOTHES, _LONGEST_SIDE = 4, 20, 10, 170, 640
_embed = jax.jit(embed, compiler_options=WIDE_VECTORS)


class View(NamedTuple):
    """Each mask holds a pixel's marked share in its upper seven bits, and the label at its centre in the lowest."""

    family: str  # Sets are drawn within a family.
    subject: str  # The views of one subject are never in one set.
    photo: np.ndarray
    features: Features
    detected: np.ndarray  # The shipped detector's probability.
    masks: Masks


def load_views(scratch: Path, part: int = 0, parts: int = 1) -> list[View]:
    """Make the views that SCRATCH lacks. Several processes may each take a part."""
    views = []
    for family, subject, number, make in list(_recipes())[part::parts]:
        seed = zlib.crc32(f"{family}/{subject}/{number}".encode())
        if not (path := scratch / "views" / f"{family}-{seed}.safetensors").exists():
            write_tensors(path, _arrays(*make(np.random.default_rng(seed)), detects=family.startswith("shadow")))
        arrays = read_tensors(path)[0]
        features = Features(*(arrays.pop(name) for name in Features._fields))
        views.append(View(family, subject, arrays.pop("photo"), features, arrays.pop("detected"), arrays))
    return views


def _recipes() -> Iterator[tuple[str, str, int, Maker]]:
    taught = shadow_photos("fitted")
    for photo in taught:
        for number in range(_SHADOW_VIEWS):
            yield "shadows", photo.stem, number, partial(_shadows, photo, number)
    for photo in sorted((DATA / "shadow-free/train/").rglob("*.*")):
        yield "shadow-free", photo.stem, 0, partial(_shadow_free, photo)
    for photo in sorted((DATA / "classes/clothes/images").iterdir())[:_CLOTHES]:
        yield "clothes", photo.stem, 0, partial(_clothes, photo)
    for photo in sorted((DATA / "penn-fudan/train/images").iterdir()):
        yield "people", photo.stem, 0, partial(_people, photo)
    for photo in sorted((DATA / "classes/cells/phase/images").iterdir()):
        yield "cells", photo.stem, 0, partial(_cells, photo)
    for style, number in np.ndindex(_GENERATED_SETS, _GENERATED_PHOTOS):
        yield f"spots-{style}", str(number), 0, partial(_spots, style)
        yield f"lines-{style}", str(number), 0, partial(_lines, style, taught)


def _with_noise(photo: np.ndarray, truth: np.ndarray, noises: dict[str, int], random: np.random.Generator) -> Masks:
    masks = {"1/exact/0": truth}
    for kind, count in noises.items():
        for draw in range(count):
            is_plain = kind != "thresholded" and min(truth.mean(), 1 - truth.mean()) < 1e-3
            masks[f"1/{kind}/{draw}"] = truth if is_plain else getattr(noise, kind)(photo, truth, random)
    return masks


def _shadows(path: Path, number: int, random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    """The whole photo, and then crops. The last may have thin shadows added, or lie wholly in shadow."""
    photo, truth = read_photo(path), read_mask(beside(path))
    if number:
        sides = (random.uniform(0.55, 1, 2) * truth.shape).astype(int)
        top, left = random.integers(np.subtract(truth.shape, sides) + 1)
        depths = cv2.distanceTransform(np.pad(truth, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
        if number == _SHADOW_VIEWS - 1 and depths.max() > 60 and random.random() < 0.3:
            reach = int(depths.max()) - 1
            (top, left), sides = np.subtract(np.unravel_index(depths.argmax(), depths.shape), reach), (2 * reach,) * 2
        window, turns = np.s_[top : top + sides[0], left : left + sides[1]], random.choice([-1, 1])
        photo, truth = (np.ascontiguousarray(each[window][:, ::turns]) for each in (photo, truth))
    if max(truth.shape) > _LONGEST_SIDE:
        photo, truth = (resize(each, fit_within(truth.shape, _LONGEST_SIDE)) for each in (photo, truth))
    if number == _SHADOW_VIEWS - 1 and random.random() < 0.3:
        photo, lines = noise.twigs(photo, random)
        truth = truth | lines
    return photo, _with_noise(photo, truth, SHADOW_NOISES, random)


def _shadow_free(path: Path, random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    photo = read_photo(path)
    return photo, {"1/exact/0": np.zeros(photo.shape[:2], bool)}


def _clothes(path: Path, random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    photo, truth = read_photo(path), read_plane(beside(path))
    maps = {"exact": truth, **{kind: getattr(noise, kind)(photo, truth, random) for kind in ("missed", "confused")}}
    maps["wobbly"] = noise.wobbly(photo, truth, random)
    maps["all"] = noise.wobbly(photo, noise.confused(photo, noise.missed(photo, truth, random), random), random)
    return photo, {f"{number}/{kind}/0": labels == number for kind, labels in maps.items() for number in range(7)}


def _people(path: Path, random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    photo = read_photo(path)
    return photo, _with_noise(photo, read_mask(beside(path)), OBJECT_NOISES, random)


def _cells(path: Path, random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    crowd = {
        f"1/crowd/{n}": read_mask(beside(path, name)) for n, name in enumerate(("crowd_masks", "other_crowd_masks"))
    }
    return read_photo(path), {"1/exact/0": read_mask(beside(path)), **crowd}


def _spots(style: int, random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    photo, truth = generated.soft_spots(style, random)
    return photo, _with_noise(photo, truth, {"polygons": 1, "wobbly": 3, "missed": 1}, random)


def _lines(style: int, grounds: list[Path], random: np.random.Generator) -> tuple[np.ndarray, Masks]:
    photo, truth = generated.traced_lines(style, read_photo(grounds[random.integers(len(grounds))]), random)
    return photo, {"1/exact/0": truth, "1/wobbly/0": noise.wobbly(photo, truth, random, reach=0.0015)}


@cache
def _networks() -> tuple:
    return load_dinov2(depth=max(LAYERS)), Detector()


def _arrays(photo: np.ndarray, masks: Masks, detects: bool) -> dict[str, np.ndarray]:
    backbone, detector = _networks()
    arrays = {"photo": to_canvas(photo), "detected": np.zeros((SIDE, SIDE), np.uint8)}
    if detects:
        arrays["detected"] = cv2.convertScaleAbs(to_canvas(detector.probability(photo)), alpha=255)
    for name, mask in masks.items():
        centres = cv2.resize(mask.astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
        arrays[name] = to_canvas(mask * np.uint8(255)) & 254 | centres
    return arrays | jax.device_get(_embed(arrays["photo"], backbone))._asdict()
