"""Rebuild the shipped detector, or score its recipe on photos that it holds out. It reads no test set.

    python -m benchmarks.shipped_model SCRATCH            # a teacher, its labels, and then SCRATCH/final
    python -m benchmarks.shipped_model SCRATCH --fold 1   # only a teacher, without another third of the photos

Repeat the command to resume. Afterwards copy config.json, fingerprints.json and semantic.safetensors from
SCRATCH/final to jshadow/models/shipped/.
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.timing import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.data.datasets import open_dataset
from jshadow.data.examples import Example
from jshadow.data.images import read_photo, write_png
from jshadow.data.listing import find_files
from jshadow.data.masks import MaskValues
from jshadow.detection import Detector
from jshadow.metrics import count_pixels, pool
from jshadow.models.saved import SavedModel, open_finished
from jshadow.training.recipes import default_settings
from jshadow.training.run import train

FOLDS = 3
SERIES = 10  # Photos of one series have neighbouring names, so folds are dealt in runs of this many.
TEACHER, FINAL = {"steps": 2500, "learning_rate": 0.0007}, {"steps": 6000, "learning_rate": 0.0005}
DOUBT = (0.4, 0.85)  # Between these probabilities, a teacher's label is left out. They lean towards shadow.
LOOKED_AT = 7  # Every seventh unlabelled photo stays unseen, for looking at results.
LIT, UNSURE, SHADOW = 0, 128, 255


def shadow_free(scratch: Path) -> list[Example]:
    photos = DATA / "shadow-free/train"
    for path in find_files(photos):
        write_png(scratch / f"blank/{path.stem}.png", np.zeros(read_photo(path).shape[:2], np.uint8))
    return [Example(path.stem, path, scratch / f"blank/{path.stem}.png") for path in find_files(photos)]


def taught(teacher: Detector, scratch: Path) -> list[Example]:
    """The unlabelled photos, with the teacher's mean answer for each and its mirror image."""
    photos = find_files(DATA / "unlabelled")
    del photos[::LOOKED_AT]
    for path in photos:
        photo = read_photo(path)
        probability = (teacher.probability(photo) + teacher.probability(photo[:, ::-1])[:, ::-1]) / 2
        levels = np.array([LIT, UNSURE, SHADOW], np.uint8)[np.digitize(cv2.blur(probability, (3, 3)), DOUBT)]
        write_png(scratch / f"taught/{path.stem}.png", levels)
    return open_dataset(
        images=DATA / "unlabelled", masks=scratch / "taught", values=MaskValues(None, str(UNSURE)), unlabelled="skip"
    )


def fit(examples: list[Example], out: Path, schedule: dict, init: SavedModel | None = None) -> Detector:
    if not (out / "semantic.safetensors").exists():
        settings = replace(default_settings("semantic", **schedule), validation=0, seed=int(init is not None))
        train(examples, out, settings, init=init)
    return Detector(out)


def report(detector: Detector, shadowed: list[Example], free: list[Example]) -> None:
    scores = pool(count_pixels(mask, detector(photo)) for photo, mask in map(Example.read, shadowed)).scores()
    marked = 100 * np.mean([detector(example.photo).mean() for example in free])
    print(", ".join(f"{name} {value:.2f}" for name, value in scores.items()), f"on {len(shadowed)} held-out photos")
    print(f"{marked:.2f}% marked on {len(free)} held-out shadow-free photos", flush=True)


def main(scratch: Path, fold: int = 0) -> None:
    keep_freed_memory()
    enable_compilation_cache()
    shadowed, free = open_dataset(DATA / "sbu/train"), shadow_free(scratch)
    held_shadowed = [example for place, example in enumerate(shadowed) if place // SERIES % FOLDS == fold]
    held_free = free[fold::FOLDS]
    labelled = shadowed + open_dataset(DATA / "sbu-official-train") + free
    kept = [example for example in labelled if example not in held_shadowed + held_free]
    teacher = fit(kept, scratch / f"teacher-{fold}", TEACHER)
    report(teacher, held_shadowed, held_free)
    if fold == 0:
        fit(2 * labelled + taught(teacher, scratch), scratch / "final", FINAL, open_finished(teacher.model.folder))


if __name__ == "__main__":
    typer.run(main)
