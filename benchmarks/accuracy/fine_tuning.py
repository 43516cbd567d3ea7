"""What `train --init` gains on 20 photos: python -m benchmarks.accuracy.fine_tuning RUN SCRATCH

RUN is one that `benchmarks.weights.detector` trains without fold 0. The 20 photos, and the 110 scored, are that fold's.
"""

from dataclasses import replace
from pathlib import Path

import typer

from benchmarks.paths import DATA
from benchmarks.weights.detector import FOLDS, SERIES
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.datasets.api import open_dataset
from jshadow.detection import Detector
from jshadow.evaluation.of_models import score_detector
from jshadow.metrics import pool
from jshadow.models.saved import open_finished
from jshadow.training.recipes import default_settings
from jshadow.training.run import train


def main(run: Path, scratch: Path) -> None:
    keep_freed_memory()
    enable_compilation_cache()
    held = [each for place, each in enumerate(open_dataset(DATA / "sbu/train")) if place // SERIES % FOLDS == 0]
    own, first = held[::6][:20], open_finished(run)
    models = {"untuned": run}
    for name, init, steps in (("backbone, 40", None, 40), ("--init, 40", first, 40), ("--init, 300", first, 300)):
        settings = default_settings("semantic", size=first.config["size"], tuning_photos=20 * bool(init), steps=steps)
        models[name] = train(own, scratch / name, replace(settings, validation=0), init=init).folder
    for name, model in models.items():
        counts = score_detector(Detector(model), [each for each in held if each not in own])
        print(f"{name}: BER {pool(counts.values()).scores()['ber']:.2f} on {len(counts)} photos", flush=True)


if __name__ == "__main__":
    typer.run(main)
