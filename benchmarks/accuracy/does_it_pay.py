"""The paper's Table 3: train on lazy, recovered and careful masks, and score against careful ones.

Three quarters of `sbu/train` are trained on. The rest is for choosing among ways of training, and `sbu/test` for the
report. Everything is kept under SCRATCH, and a repeat of the command carries on from there.
"""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

from benchmarks.paths import DATA, ROOT
from jshadow.metrics import Counts

TRAIN, TEST = DATA / "sbu/train", DATA / "sbu/test"
DRAWS = 2000
SCHEDULES = {"semantic": (320, 900), "fcn": (192, 250), "stacked": (192, 4000)}  # The size and the steps.


def run(script: str, *arguments: object) -> None:
    subprocess.run([sys.executable, script, *map(str, arguments)], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def prepare(scratch: Path) -> dict[str, Path]:
    """Each kind of label's folder."""
    for number, photo in enumerate(sorted((TRAIN / "images").iterdir(), key=lambda path: path.stem)):
        for source in (photo, *(TRAIN / kind / f"{photo.stem}.png" for kind in ("masks", "lazy_masks"))):
            link = scratch / ("held" if number % 4 == 3 else "taught") / source.relative_to(TRAIN)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(source)
    taught, recovered = scratch / "taught", scratch / "recovered"
    if not (recovered / "summary.json").exists():
        run("recover.py", taught, "--masks", taught / "lazy_masks", "--out", recovered)
    shutil.copytree(recovered / "masks", scratch / "hard", dirs_exist_ok=True)  # Away from their probabilities.
    return {
        "lazy": taught / "lazy_masks",
        "hard": scratch / "hard",
        "recovered": recovered,
        "careful": taught / "masks",
    }


def train(scratch: Path, model: str, labels: str, masks: Path, seed: int) -> Path:
    size, steps = SCHEDULES[model]
    folder = scratch / f"{model}-{labels}-{size}-{steps}-{seed}"
    if not (folder / f"{'patch' if model == 'stacked' else model}.safetensors").exists():
        options = ["--model", model, "--size", size, "--steps", steps, "--seed", seed, "--validation", 0]
        if model == "stacked":
            options += ["--prior", train(scratch, "fcn", labels, masks, seed)]
        run("train.py", scratch / "taught", "--masks", masks, "--out", folder, *options)
    return folder


def counts_of(folder: Path, scratch: Path, test_set: Path) -> np.ndarray:
    """One row of `Counts` for each photo."""
    if not (table := folder.with_suffix(".csv")).exists():
        run("evaluate.py", scratch / "held", TEST, "--model", folder, "--include-seen", "--csv", table)
    with table.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if Path(row["dataset"]).name == test_set.name]
    return np.array([[int(row[name]) for name in Counts._fields] for row in rows])


def rates(counts: np.ndarray) -> np.ndarray:
    """The BER and the wrong pixels, in per cent, of counts that are pooled along the second last axis."""
    shadow, missed, lit, false = np.moveaxis(counts.sum(axis=-2), -1, 0)
    return np.stack([50 * (missed / shadow + false / lit), 100 * (missed + false) / (shadow + lit)], axis=-1)


def main(
    scratch: Path,
    models: list[str] = ("semantic",),
    labels: list[str] = ("lazy", "recovered", "careful"),
    seeds: list[int] = (0,),
) -> None:
    """The defaults take about 20 minutes on two cores. The labels `hard` are the recovered masks alone."""
    folders = prepare(scratch)
    for model in models:
        runs = {kind: [train(scratch, model, kind, folders[kind], seed) for seed in seeds] for kind in labels}
        for test_set in (scratch / "held", TEST):
            counts = {kind: np.stack([counts_of(each, scratch, test_set) for each in runs[kind]]) for kind in labels}
            photos = counts["lazy"].shape[1]
            draws = np.random.default_rng(0).integers(photos, size=(DRAWS, photos))
            drawn = {kind: rates(counts[kind][:, draws]).mean(axis=0)[:, 0] for kind in labels}
            for kind in labels:
                by_seed, (low, high) = rates(counts[kind]), np.percentile(drawn["lazy"] - drawn[kind], [2.5, 97.5])
                ber, wrong = by_seed.mean(axis=0)
                print(
                    f"{model} on {kind}, {test_set.name}: BER {ber:.2f} (seeds {by_seed[:, 0].round(2)}), "
                    f"wrong pixels {wrong:.2f}%, gain over lazy {low:.2f} to {high:.2f}"
                )


if __name__ == "__main__":
    typer.run(main)
