"""Time and peak memory of the object commands, with an empty and then a filled compilation cache."""

import sys
import tempfile

import typer

from benchmarks.timing import DATA, run_command


def main(train: bool = True, model: str = "") -> None:
    """--no-train needs a --model that was trained on Penn-Fudan."""
    people = DATA / "penn-fudan"
    with tempfile.TemporaryDirectory() as out:
        model = model or f"{out}/model"
        data = {
            part: ["--images", people / part / "images", "--boxes", people / part / "boxes"]
            for part in ("train", "test")
        }
        commands = {
            "objects train": [*data["train"], "--out", f"{out}/model"],
            "objects evaluate": [*data["test"], "--model", model],
            "objects detect": [people / "test" / "images", "--model", model, "--out", f"{out}/found.json"],
            "intrinsic": [people / "test" / "images", "--out", f"{out}/intrinsic"],
        }
        for name, words in list(commands.items())[not train :]:
            command = [sys.executable, "-c", "import jshadow.cli as cli; cli.main()", *name.split(), *words]
            for state in "cold", "warm":
                seconds, memory = run_command(command, JAX_COMPILATION_CACHE_DIR=f"{out}/cache {name}")
                print(f"jshadow {name}, {state}: {seconds:.1f} s, {memory:.2f} GiB", flush=True)


if __name__ == "__main__":
    typer.run(main)
