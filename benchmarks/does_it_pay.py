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


def main(
    scratch: Path,
    semantic_steps: int = 250,
    fcn_steps: int = 200,
    patch_steps: int = 2500,
    semantic_size: int = 256,
    paper_size: int = 192,
) -> None:
    """The defaults take about 40 minutes on two cores. Zero steps skips a model."""
    masks = {"lazy": TRAIN / "lazy_masks", "careful": TRAIN / "masks"}
    for method in ("paper", "semantic"):
        masks[method] = scratch / method / "masks"
        if not (scratch / method / "summary.json").exists():
            run("recover.py", TRAIN, "--masks", masks["lazy"], "--out", scratch / method, "--method", method)

    def folder(model: str, labels: str, size: int, steps: int, seed: int = 0) -> Path:
        return scratch / f"{model}-{labels}-{size}-{steps}-{seed}"

    def score(model: str, labels: str, size: int, steps: int, seed: int = 0, *extra: object) -> float:
        options = ("--model", model, "--masks", masks[labels], "--size", size, "--steps", steps, "--seed", seed)
        return ber(folder(model, labels, size, steps, seed), *options, "--validation", 0, *extra)

    for labels in masks if semantic_steps else ():
        bers = [score("semantic", labels, semantic_size, semantic_steps, seed) for seed in range(3)]
        print(f"semantic on {labels}: {statistics.mean(bers):.2f} ± {statistics.stdev(bers):.2f}", flush=True)
    for labels in ("lazy", "paper") if fcn_steps and patch_steps else ():
        prior = ("--prior", folder("fcn", labels, paper_size, fcn_steps))
        for model, steps, extra in ("fcn", fcn_steps, ()), ("patch", patch_steps, ()), ("stacked", patch_steps, prior):
            print(f"{model} on {labels}: {score(model, labels, paper_size, steps, 0, *extra):.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
