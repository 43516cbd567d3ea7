"""Sets of photos with lazy, careful or simulated masks, and the masks that they should have."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.data import noise
from benchmarks.paths import DATA
from jshadow.datasets.api import open_dataset
from jshadow.datasets.examples import Example
from jshadow.formats.masks import read_mask, write_mask
from jshadow.io.images import read_photo, write_jpeg
from jshadow.io.listing import find_files
from jshadow.parallel import thread_map

SHADOW_FREE = {"shadow-free": 0.12, "mostly-shadow-free": 0.5}  # The share of such photos in a careful set.
# The last three kinds of mask are exact, and must be left alone.
KINDS = ("lazy", "careful", "mixed", "broken", *noise.NOISES, *SHADOW_FREE, "twigs", "careful-twigs", "things")


@dataclass(frozen=True)
class Noisy(Example):
    truth: Path = Path()
    number: int = 0  # The photo's place in its split.

    def careful_mask(self) -> np.ndarray:
        return read_mask(self.truth)


@cache
def careful_set(split: str) -> list[Example]:
    return open_dataset(DATA / "sbu" / split, decode_photos=False)


def noisy_set(split: str, kind: str, scratch: Path, count: int | None = None, draw: int = 0) -> list[Noisy]:
    """All of a split, or `count` photos drawn at random. Simulated files are kept under `scratch`."""
    examples = careful_set(split)
    chosen = sorted(np.random.default_rng([draw, count or 0]).permutation(len(examples))[:count].tolist())
    if kind in SHADOW_FREE:
        free = find_files(DATA / "shadow-free" / split)
        order = np.random.default_rng(draw).permutation(len(free))[: round(SHADOW_FREE[kind] * len(chosen))]
        added = [_without_shadow(free[index], index, scratch / "shadow-free" / split) for index in order]
        return noisy_set(split, "careful", scratch, len(chosen) - len(added), draw) + added
    made = thread_map(lambda index: _simulate(examples, index, kind, scratch / kind / split), chosen)
    return [replace(example, number=index) for example, index in zip(made, chosen, strict=True)]


def _without_shadow(photo: Path, index: int, folder: Path) -> Noisy:
    path = folder / f"{photo.stem}.png"
    write_mask(path, np.zeros(read_photo(photo).shape[:2], bool))
    return Noisy(photo.stem, photo, path, truth=path, number=1000 + index)


def _simulate(examples: list[Example], index: int, kind: str, folder: Path) -> Noisy:
    name, photo, careful = examples[index].name, examples[index].photo, examples[index].mask
    if kind == "lazy" or (kind == "mixed" and index % 3 == 0):  # Of mixed annotators, one in three is lazy.
        return Noisy(name, photo, careful.parents[1] / "lazy_masks" / careful.name, truth=careful)
    if kind in ("careful", "mixed") or (kind == "broken" and index % 10 != 3):
        return Noisy(name, photo, careful, truth=careful)
    path = folder / careful.name
    photo = folder / photo.name if kind.endswith("twigs") else photo
    if not path.exists():
        (pixels, mask), random = examples[index].read(), np.random.default_rng(index)
        if kind.endswith("twigs"):
            pixels, lines = noise.twigs(pixels, random)
            write_jpeg(photo, pixels, 92)
            mask = lines if kind == "twigs" else lines | mask
        elif kind == "things":
            mask = noise.things(pixels, random)
        elif kind == "broken":
            mask = noise.broken(mask, examples[(index + len(examples) // 2) % len(examples)].read()[1], index // 10)
        else:
            mask = noise.NOISES[kind](pixels, mask, random)
        write_mask(path, mask)
    return Noisy(name, photo, path, truth=path if kind in KINDS[-3:] else careful)
