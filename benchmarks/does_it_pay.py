"""The paper's Table 3: train on lazy, recovered and careful masks of `sbu/train`, and score on `sbu/test`.

Everything is kept under SCRATCH, and a repeat of the command carries on from there.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import typer

from benchmarks.timing import DATA, ROOT

TRAIN, TEST = DATA / "sbu/train", DATA / "sbu/test"


def run(script: str, *arguments: object) -> str:
    return subprocess.check_output([sys.executable, script, *map(str, arguments)], cwd=ROOT, text=True)


def ber(folder: Path, *options: object) -> float:
    if not (scores := folder.with_suffix(".json")).exists():
        run("train.py", TRAIN, "--out", folder, *options)
        scores.write_text(run("evaluate.py", TEST, "--model", folder, "--json"))
    return json.loads(scores.read_text())["ber"]


def main(scratch: Path, semantic_steps: int = 600, fcn_steps: int = 600, patch_steps: int = 10_000) -> None:
    """The default steps take about ten minutes a run on two cores. Zero steps skips a model."""
    masks = {"lazy": TRAIN / "lazy_masks", "careful": TRAIN / "masks"}
    for method in ("paper", "semantic"):
        run("recover.py", TRAIN, "--masks", masks["lazy"], "--out", scratch / method, "--method", method)
        masks[method] = scratch / method / "masks"
    for labels, folder in masks.items() if semantic_steps else ():
        options = ("--masks", folder, "--steps", semantic_steps)
        bers = [ber(scratch / f"{labels}-{semantic_steps}-{seed}", *options, "--seed", seed) for seed in range(3)]
        print(f"semantic on {labels}: {statistics.mean(bers):.2f} ± {statistics.stdev(bers):.2f}", flush=True)
    for labels in ("lazy", "paper") if fcn_steps and patch_steps else ():
        prior = ("--prior", scratch / f"{labels}-fcn-{fcn_steps}")
        for model, steps, extra in (
            ("fcn", fcn_steps, ()),
            ("patch", patch_steps, ()),
            ("stacked", patch_steps, prior),
        ):
            options = ("--masks", masks[labels], "--model", model, "--steps", steps, *extra)
            print(f"{model} on {labels}: {ber(scratch / f'{labels}-{model}-{steps}', *options):.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
