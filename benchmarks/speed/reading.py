"""The time of reading a clean set: `python -m benchmarks.speed.reading DATASET PREDICTIONS`, best of five."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import typer

from jshadow.datasets.api import open_dataset
from jshadow.evaluation import evaluate


def main(dataset: Path, predictions: Path, masks: Path | None = None) -> None:
    logging.disable()
    examples = open_dataset(dataset, masks=masks)
    steps: dict[str, Callable[[], object]] = {
        "check the set": lambda: open_dataset(dataset, masks=masks),
        "read every example": lambda: [example.read()[1].shape for example in examples],
        "score predictions": lambda: evaluate(dataset, masks=masks, pred=predictions),
    }
    for name, step in steps.items():
        times = []
        for _ in range(5):
            start = time.perf_counter(), time.process_time()
            step()
            times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
        print(f"{name:<20}{min(times)[0]:7.2f} s, {min(times)[1]:.2f} s of CPU")


if __name__ == "__main__":
    typer.run(main)
