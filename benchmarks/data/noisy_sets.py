"""Sets of photos with real or simulated noisy masks, and the masks that they should have."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.data import generated, noise
from benchmarks.paths import DATA
from jshadow.io.images import read_photo, write_jpeg, write_png
from jshadow.parallel import thread_map

SHADOW_FREE = {"shadow-free": 0.12, "mostly-shadow-free": 0.5}  # The share of such photos in a careful set.
EXACT = ("twigs", "careful-twigs", "things")  # These masks must be left alone, like the careful ones.
KINDS = ("lazy", "careful", "mixed", "broken", *noise.NOISES, *SHADOW_FREE, *EXACT)


class Noisy(NamedTuple):
    photo: Path
    mask: Path | None
    truth: Path


def read_plane(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L"))


def read_mask(path: Path) -> np.ndarray:
    return read_plane(path) > 125


@cache
def shadow_photos(split: str) -> list[Path]:
    """Of `sbu/test` or `sbu/train`. The latter has two parts: the refiner is "fitted" on one, and one is "held" out.

    They take turns in runs of names, which keeps most series of photos on one side.
    """
    if split in ("fitted", "held"):
        return [path for n, path in enumerate(shadow_photos("train")) if (n // 5 % 4 == 3) == (split == "held")]
    return sorted((DATA / "sbu" / split / "images").iterdir())


def beside(photo: Path, folder: str = "masks") -> Path:
    return photo.parents[1] / folder / f"{photo.stem}.png"


def real_set(folder: Path, masks: str) -> list[Noisy]:
    """People's masks, in a folder beside the more careful `masks`."""
    return [Noisy(photo, beside(photo, masks), beside(photo)) for photo in sorted((folder / "images").iterdir())]


def noisy_set(split: str, kind: str, scratch: Path, count: int | None = None, draw: int = 0) -> list[Noisy]:
    """All of a split, or `count` photos drawn at random. Simulated files are kept under `scratch`."""
    photos = shadow_photos(split)
    chosen = sorted(np.random.default_rng([draw, count or 0]).permutation(len(photos))[:count].tolist())
    if kind in SHADOW_FREE:
        free = sorted((DATA / "shadow-free" / ("test" if split == "test" else "train")).iterdir())
        order = np.random.default_rng(draw).permutation(len(free))[: round(SHADOW_FREE[kind] * len(chosen))]
        added = [_without_shadow(free[index], scratch / "shadow-free") for index in order]
        return noisy_set(split, "careful", scratch, round(len(added) / SHADOW_FREE[kind]) - len(added), draw) + added
    return list(thread_map(lambda index: _simulate(photos, index, kind, scratch / kind / split), chosen))


def generated_set(kind: str, style: int, scratch: Path, count: int = 12) -> list[Noisy]:
    """Faint "rims" under coarse polygons, or traced "lines" on photos of `sbu/test`."""
    made = []
    for number in range(count):
        files = Noisy(*(scratch / kind / f"{style}-{number}-{part}.png" for part in Noisy._fields))
        if not files.truth.exists():
            random = np.random.default_rng([style, number])
            if kind == "rims":
                photo, truth = generated.soft_spots(style, random)
            else:
                photo, truth = generated.traced_lines(style, read_photo(random.choice(shadow_photos("test"))), random)
            mask = noise.polygons(photo, truth, random) if kind == "rims" else truth
            for path, pixels in zip(files, (photo, mask * np.uint8(255), truth * np.uint8(255)), strict=True):
                write_png(path, pixels)
        made.append(files)
    return made


def _without_shadow(photo: Path, folder: Path) -> Noisy:
    write_png(path := folder / f"{photo.stem}.png", np.zeros(read_photo(photo).shape[:2], np.uint8))
    return Noisy(photo, path, path)


def _simulate(photos: list[Path], index: int, kind: str, folder: Path) -> Noisy:
    photo, careful = photos[index], beside(photos[index])
    if kind == "lazy" or (kind == "mixed" and index % 3 == 0):  # Of mixed annotators, one in three is lazy.
        return Noisy(photo, beside(photo, "lazy_masks"), careful)
    if kind in ("careful", "mixed") or (kind == "broken" and index % 10 != 3):
        return Noisy(photo, careful, careful)
    path, shown = folder / careful.name, folder / photo.name if kind.endswith("twigs") else photo
    if not path.exists():
        pixels, mask, random = read_photo(photo), read_mask(careful), np.random.default_rng(index)
        if kind.endswith("twigs"):
            pixels, lines = noise.twigs(pixels, random)
            write_jpeg(shown, pixels, 92)
            mask = lines if kind == "twigs" else lines | mask
        elif kind == "things":
            mask = noise.things(pixels, random)
        elif kind == "broken":
            mask = noise.broken(mask, read_mask(beside(photos[(index + len(photos) // 2) % len(photos)])), index // 10)
        else:
            mask = noise.NOISES[kind](pixels, mask, random)
        write_png(path, mask * np.uint8(255))
    return Noisy(shown, path, path if kind in EXACT else careful)
