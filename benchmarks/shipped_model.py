"""Rebuild the shipped detector, or score its recipe by cross-validation. It reads no test set.

    python -m benchmarks.shipped_model RUN            # on all the photos
    python -m benchmarks.shipped_model RUN --fold 0   # without one of three folds, which is then scored

Repeat the command to resume. To ship a run, copy its config.json, fingerprints.json and semantic.safetensors to
jshadow/models/shipped/.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from benchmarks.timing import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.data.datasets import open_dataset
from jshadow.data.examples import Example
from jshadow.data.images import read_photo, write_png
from jshadow.data.listing import find_files
from jshadow.detection import Detector
from jshadow.metrics import count_pixels, pool
from jshadow.training.recipes import default_settings
from jshadow.training.run import train

FOLDS = 3
SERIES = 10  # Photos of one series have neighbouring names, so folds are dealt in runs of this many.


def shadow_free(masks: Path) -> list[Example]:
    """The photos, with empty masks that are written to `masks`."""
    examples = [Example(path.stem, path, masks / f"{path.stem}.png") for path in find_files(DATA / "shadow-free/train")]
    for example in examples:
        write_png(example.mask, np.zeros(read_photo(example.photo).shape[:2], np.uint8))
    return examples


def report(detector: Detector, shadowed: list[Example], free: list[Example]) -> None:
    scores = pool(count_pixels(mask, detector(photo)) for photo, mask in map(Example.read, shadowed)).scores()
    marked = 100 * np.mean([detector(example.photo).mean() for example in free])
    print(", ".join(f"{name} {value:.2f}" for name, value in scores.items()), f"on {len(shadowed)} held-out photos")
    print(f"{marked:.2f}% marked on {len(free)} held-out shadow-free photos", flush=True)


def main(
    run: Path, fold: int | None = None, size: int = 384, steps: int = 4000, learning_rate: float = 0.0006, seed: int = 0
) -> None:
    keep_freed_memory()
    enable_compilation_cache()
    with tempfile.TemporaryDirectory() as masks:
        shadowed, free = open_dataset(DATA / "sbu/train"), shadow_free(Path(masks))
        held_shadowed = [example for place, example in enumerate(shadowed) if place // SERIES % FOLDS == fold]
        held_free = [example for place, example in enumerate(free) if place % FOLDS == fold]
        labelled = shadowed + open_dataset(DATA / "sbu-official-train") + free
        kept = [example for example in labelled if example not in held_shadowed + held_free]
        if not (run / "semantic.safetensors").exists():
            settings = default_settings("semantic", size=size, steps=steps, learning_rate=learning_rate)
            train(kept, run, replace(settings, validation=0, seed=seed))
    if fold is not None:
        report(Detector(run), held_shadowed, held_free)


if __name__ == "__main__":
    typer.run(main)
