"""Sets of SBU photos with lazy, careful or simulated masks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.noise import NOISES
from benchmarks.timing import DATA
from jshadow.data.datasets import Example, open_dataset
from jshadow.data.masks import read_mask, write_mask

KINDS = ("lazy", "careful", *NOISES)


def noisy_set(split: str, kind: str, scratch: Path, count: int | None = None, draw: int = 0) -> list[Example]:
    """All of a split, or `count` photos drawn at random. Simulated masks are written under `scratch`."""
    root = DATA / "sbu" / split
    examples = open_dataset(root, masks=root / ("lazy_masks" if kind == "lazy" else "masks"))
    chosen = sorted(np.random.default_rng([draw, count or 0]).permutation(len(examples))[:count].tolist())
    if kind == "mixed":  # One annotator in three is lazy.
        for index in chosen[::3]:
            examples[index] = replace(examples[index], mask=root / "lazy_masks" / examples[index].mask.name)
    if kind in NOISES:
        for index in chosen:
            path = scratch / kind / split / examples[index].mask.name
            write_mask(path, NOISES[kind](read_mask(examples[index].mask), np.random.default_rng(index)))
            examples[index] = replace(examples[index], mask=path)
    return [examples[index] for index in chosen]


def careful_mask(example: Example) -> np.ndarray:
    return read_mask(example.photo.parents[1] / "masks" / f"{example.name}.png")
