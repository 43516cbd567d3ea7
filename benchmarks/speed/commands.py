"""Every command's time and peak memory, with an empty and then a filled compilation cache."""

import os
import tempfile
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.data.noise import scribble
from benchmarks.paths import DATA
from benchmarks.speed.process import jshadow_at, run_command
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import write_mask
from jshadow.io.images import resize, write_jpeg, write_png
from jshadow.parallel import thread_map

SIDES = {"tiny": [100], "mixed": np.geomspace(200, 4000, 24)}  # Each photo's longer side.


def write_photos(folder: Path, sides: list[float]) -> None:
    """Real photos stretched to these sizes and to many shapes, with lazy masks and simulated strokes."""
    examples = open_dataset(DATA / "sbu/train", masks=DATA / "sbu/train/lazy_masks")[::15]

    def write(index: int) -> None:
        random = np.random.default_rng(index)
        photo, mask = examples[index].read()
        shape = tuple(random.permutation([round(sides[index]), round(sides[index] / random.uniform(1, 2))]).tolist())
        strokes = np.zeros_like(photo)
        strokes[scribble(mask, 3, random)], strokes[scribble(~mask, 3, random)] = (255, 255, 255), (255, 0, 0)
        write_jpeg(folder / f"images/{index}.jpg", resize(photo, shape))
        write_mask(folder / f"masks/{index}.png", resize(mask, shape))
        write_png(folder / f"strokes/{index}.png", cv2.resize(strokes, shape[::-1], interpolation=cv2.INTER_NEAREST))

    list(thread_map(write, range(len(sides))))


def photo_commands(data: Path) -> dict[str, list[object]]:
    return {
        "detect": [data / "images", "--out", "OUT"],
        "recover": [data, "--out", "OUT"],
        "recover --method paper": [data, "--out", "OUT"],
        "train --steps 10": [data, "--out", "OUT"],
        "evaluate --model shipped": [data, "--include-seen"],
        "evaluate": [data, "--pred", data / "masks"],
        "annotate": ["--images", data / "images", "--strokes", data / "strokes", "--out", "OUT"],
        "intrinsic": [data / "images", "--out", "OUT"],
    }


def object_commands(model: Path) -> dict[str, list[object]]:
    train, test = DATA / "penn-fudan/train", DATA / "penn-fudan/test"
    training = ["--images", train / "images", "--boxes", train / "boxes", "--out", "OUT"]
    return {
        "objects train": training,
        "objects train --representation semantic": training,
        "objects evaluate": ["--images", test / "images", "--boxes", test / "boxes", "--model", model],
        "objects detect": [test / "images", "--model", model, "--out", "OUT"],
    }


def cold_and_warm(command: list[object], folder: Path) -> list[tuple[float, float]]:
    """Seconds and GiB of two runs that share a new compilation cache. They write to `cold` and `warm` in the folder."""
    return [
        run_command(
            [folder / state if word == "OUT" else word for word in command],
            quiet=True,
            JAX_COMPILATION_CACHE_DIR=str(folder / "cache"),
        )
        for state in ("cold", "warm")
    ]


def main(inputs: list[str] = (*SIDES, "people"), only: str = "", beside: str = "", repeats: int = 2) -> None:
    """The least of several runs. --only keeps the commands that start with it. --beside COMMIT times that too."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        programs = {commit or "now": jshadow_at(commit, scratch) for commit in dict.fromkeys(["", beside])}
        os.environ["PYTHONDONTWRITEBYTECODE"] = ""  # Installed packages have bytecode.
        print("--help: {:.1f} s, {:.2f} GiB".format(*run_command([*programs["now"], "--help"], quiet=True)))
        for kind in inputs:
            if kind in SIDES:
                write_photos(scratch / kind, SIDES[kind])
            model = scratch / f"{kind} objects train now 0" / "cold"
            for name, words in (photo_commands(scratch / kind) if kind in SIDES else object_commands(model)).items():
                if not name.startswith(only):
                    continue
                # Earlier commits may lack the semantic representation.
                runs: dict[str, list] = {version: [] for version in (["now"] if "semantic" in name else programs)}
                for repeat, version in product(range(repeats), runs):
                    command = [*programs[version], *name.split(), *words]
                    runs[version].append(cold_and_warm(command, scratch / f"{kind} {name} {version} {repeat}"))
                for version, found in runs.items():
                    (cold, memory), (warm, _) = np.min(found, axis=0)
                    print(f"{name}, {kind}, {version}: {cold:.1f} / {warm:.1f} s, {memory:.2f} GiB", flush=True)


if __name__ == "__main__":
    typer.run(main)
