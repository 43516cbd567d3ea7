"""`recover.py` from files to files, with an empty compilation cache, beside the peer pipeline."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import typer

from benchmarks.timing import DATA, PEER_PYTHON, run_command
from jshadow.data.scoring import score_folders
from jshadow.metrics import pool
from jshadow.regions.texture import mr8_bank


def main(split: str = "train", runs: list[str] = ("paper", "peer", "semantic", "paper", "semantic")) -> None:
    """Each method's first run compiles; a repeat, into a new folder, finds the compiled programs."""
    data = DATA / "sbu" / split
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for number, run in enumerate(runs):
            out = scratch / str(number)
            if run == "peer":
                ours = scratch / str(runs.index("paper"))
                np.save(ours / "bank.npy", np.concatenate([mr8_bank().real, mr8_bank().imag]))
                command = [
                    PEER_PYTHON,
                    "-m",
                    "benchmarks.peer_recovery",
                    data / "images",
                    data / "lazy_masks",
                    ours,
                    out,
                ]
            else:
                command = [
                    sys.executable,
                    "recover.py",
                    data,
                    "--masks",
                    data / "lazy_masks",
                    "--out",
                    out,
                    "--method",
                    run,
                ]
            seconds, memory = run_command(command, JAX_COMPILATION_CACHE_DIR=str(scratch / f"compiled-{run}"))
            scored = score_folders(data / "masks", out if run == "peer" else out / "masks")
            scores = pool(image.counts for image in scored).scores()
            print(
                f"{run} ({'warm' if run in runs[:number] else 'cold'}): {seconds:.1f} s, {memory:.2f} GiB, "
                f"BER {scores['ber']:.2f}, wrong pixels {100 - scores['accuracy']:.2f}%",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
