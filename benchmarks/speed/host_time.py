"""The host time that more cores cannot share: how long Python's GIL is held, by py-spy's samples.

Recovery runs twice in a GPU's batches. The second run replays the first one's device calls, as if the device took no
time. py-spy needs permission to trace a process that it has not started.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer
from flax import nnx

from benchmarks.paths import DATA, ROOT

RATE = 500  # Samples a second.
BATCH, PHOTOS, TRAINING_STEPS = 16, 380, 200


def recovery(method: str, scratch: Path) -> Callable[[], None]:
    from jshadow.cli.common import enable_compilation_cache
    from jshadow.datasets.api import open_dataset
    from jshadow.lssvm import scheduling
    from jshadow.recovery import driver, methods
    from jshadow.recovery.paper import cluster, describe, solve
    from jshadow.recovery.pipeline import recover_dataset
    from jshadow.recovery.semantic import crossfit
    from jshadow.recovery.semantic import method as semantic
    from jshadow.recovery.settings import choose_settings

    recordings, is_replaying = {}, False

    def replayable(name: str, function: Callable) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            if is_replaying:
                return recordings[name].pop(0)
            recordings.setdefault(name, []).append(result := function(*arguments, **options))
            return result

        call.lower, call.__qualname__ = function.lower, name
        return call

    def run() -> None:
        examples = open_dataset(DATA / "sbu/train", masks=DATA / "sbu/train/lazy_masks")
        recover_dataset(examples, scratch / "out", choose_settings(method))

    enable_compilation_cache()
    methods.batch_length = lambda *_: BATCH
    driver._BATCHES_AT_ONCE = 1  # Keeps the calls in order, and a CPU from two batched factorisations at once.
    scheduling.thread_map = lambda function, items, workers: map(function, items)
    for module in (semantic, crossfit, cluster, describe, solve, scheduling):
        for name, function in vars(module).items():
            if hasattr(function, "trace") and hasattr(function, "lower"):
                setattr(module, name, replayable(name, function))
    run()
    shutil.rmtree(scratch / "out")
    is_replaying = True
    return run


def training_input() -> Callable[[], None]:
    from jshadow.cpu import keep_freed_memory
    from jshadow.datasets.api import open_dataset
    from jshadow.models.patch_cnn import PatchCnn
    from jshadow.models.semantic import STRIDE, view_side
    from jshadow.training.augmentation import semantic_sampler
    from jshadow.training.loop import Task, Trainer
    from jshadow.training.photos import load_photos
    from jshadow.training.recipes import RECIPES
    from jshadow.training.sampling import crop_side

    keep_freed_memory()
    size, schedule = RECIPES["gpu"].semantic_size, RECIPES["gpu"].schedules["semantic"]
    sampler = semantic_sampler(
        load_photos(open_dataset(DATA / "sbu/train"), size).labelled, view_side(size), crop_side(size, STRIDE)
    )
    trainer = Trainer(
        Task(PatchCnn(3, "float32", rngs=nnx.Rngs(0)), sampler), schedule, seed=0
    )  # The network is never run.

    def run() -> None:
        for _ in trainer.batches(sampler, range(TRAINING_STEPS)):
            pass

    return run


def be_watched(part: str) -> None:
    import time

    with tempfile.TemporaryDirectory() as scratch:
        run = training_input() if part == "training" else recovery(part, Path(scratch))
        print("ready", flush=True)
        input()
        start = time.process_time()
        run()
        print(time.process_time() - start, flush=True)
        input()


def main(
    parts: list[str] = ("semantic", "paper", "training"), watched: bool = False, stacks: Path | None = None
) -> None:
    """--stacks keeps the samples, in the format of flame graphs."""
    if watched:
        return be_watched(parts[0])
    for part in parts:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1, "cwd": ROOT}
        command = [sys.executable, "-m", "benchmarks.speed.host_time", "--watched", "--parts", part]
        with tempfile.TemporaryDirectory() as scratch, subprocess.Popen(command, **pipes) as work:
            work.stdout.readline()
            samples = stacks or Path(scratch) / "samples"
            options = ["--gil", "--nonblocking", "--rate", str(RATE), "--format", "raw", "--output", samples]
            spying = [Path(sys.executable).with_name("py-spy"), "record", *options, "--pid", str(work.pid)]
            with subprocess.Popen(spying, **pipes) as spy:
                spy.stdout.readline()
                print(file=work.stdin)
                cpu_seconds = float(work.stdout.readline())
                spy.send_signal(2)
                spy.communicate()
            print(file=work.stdin)
            held = sum(int(line.rsplit(" ", 1)[1]) for line in samples.read_text().splitlines()) / RATE
        count, unit = (TRAINING_STEPS, "step") if part == "training" else (PHOTOS, "photo")
        gil, cpu = 1000 * np.array([held, cpu_seconds]) / count
        print(f"{part}: {gil:.1f} ms a {unit} with the GIL, of {cpu:.0f} ms of CPU time on the host", flush=True)
    return None


if __name__ == "__main__":
    typer.run(main)
