"""Rebuild the shipped detector, or score its recipe by cross-validation. It reads no test set.

    python -m benchmarks.weights.detector SCRATCH            # the model is then in SCRATCH/mean
    python -m benchmarks.weights.detector SCRATCH --fold 0   # every run leaves out that fold, which is then scored

Repeat the command to resume. To ship the model, copy the three files of SCRATCH/mean to jshadow/models/shipped/.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from benchmarks.paths import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.datasets.api import open_dataset
from jshadow.datasets.examples import Example
from jshadow.detection import Detector
from jshadow.io.images import read_photo, write_png
from jshadow.io.listing import find_files
from jshadow.io.outputs import write_json
from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.metrics import count_pixels, pool
from jshadow.models.saved import CONFIG, FINGERPRINTS, SavedModel
from jshadow.training.recipes import default_settings
from jshadow.training.run import train

FOLDS = 3
SERIES = 10  # Photos of one series have neighbouring names, so folds are dealt in runs of this many.


class Member(NamedTuple):
    size: int
    steps: int
    learning_rate: float
    without_fold: int | None = None


# They start from the same weights, so the mean of their weights is a model too. It predicts at the first one's size.
MEMBERS = [Member(384, 3000, 7e-4), Member(333, 900, 1e-3), Member(448, 2500, 7e-4, 0), Member(384, 4000, 6e-4, 0)]
CAUTION = 0.2  # Taken off the mean's logits, since averaging makes the model lean further towards shadow.


def shadow_free(masks: Path) -> list[Example]:
    """The photos, with empty masks that are written to `masks`."""
    examples = [Example(path.stem, path, masks / f"{path.stem}.png") for path in find_files(DATA / "shadow-free/train")]
    for example in examples:
        write_png(example.mask, np.zeros(read_photo(example.photo).shape[:2], np.uint8))
    return examples


def fold_of(shadowed: list[Example], free: list[Example], fold: int | None) -> tuple[list[Example], list[Example]]:
    return (
        [example for place, example in enumerate(shadowed) if place // SERIES % FOLDS == fold],
        [example for place, example in enumerate(free) if place % FOLDS == fold],
    )


def average(runs: list[SavedModel], out: Path) -> None:
    weights = [read_tensors(run.weights_path("semantic"))[0] for run in runs]
    mean = {name: np.mean([each[name] for each in weights], axis=0) for name in weights[0]}
    mean["classifiers.bias"][-1] -= CAUTION
    write_tensors(out / "semantic.safetensors", mean)
    write_json(out / FINGERPRINTS, list(dict.fromkeys(mark for run in runs for mark in run.fingerprints())))
    members = [{key: run.config[key] for key in ("size", "schedules", "photos", "data_sha256")} for run in runs]
    shared = {key: value for key, value in runs[0].config.items() if key not in ("schedules", "data_sha256")}
    write_json(out / CONFIG, shared | {"mean_of": members})


def report(detector: Detector, shadowed: list[Example], free: list[Example]) -> None:
    scores = pool(count_pixels(mask, detector(photo)) for photo, mask in map(Example.read, shadowed)).scores()
    marked = 100 * np.mean([detector(example.photo).mean() for example in free])
    print(", ".join(f"{name} {value:.2f}" for name, value in scores.items()), f"on {len(shadowed)} held-out photos")
    print(f"{marked:.2f}% marked on {len(free)} held-out shadow-free photos", flush=True)


def main(scratch: Path, fold: int | None = None) -> None:
    keep_freed_memory()
    enable_compilation_cache()
    runs = [scratch / f"member-{number}" for number in range(len(MEMBERS))]
    with tempfile.TemporaryDirectory() as masks:
        shadowed, free = open_dataset(DATA / "sbu/train"), shadow_free(Path(masks))
        labelled = shadowed + open_dataset(DATA / "sbu-official-train") + free
        for run, (size, steps, rate, own_fold) in zip(runs, MEMBERS, strict=True):
            held = fold_of(shadowed, free, own_fold if fold is None else fold)
            if not (run / "semantic.safetensors").exists():
                settings = replace(
                    default_settings("semantic", size=size, steps=steps, learning_rate=rate), validation=0
                )
                train([example for example in labelled if example not in held[0] + held[1]], run, settings)
    average([SavedModel.open(run) for run in runs], scratch / "mean")
    if fold is not None:
        report(Detector(scratch / "mean"), *fold_of(shadowed, free, fold))


if __name__ == "__main__":
    typer.run(main)
