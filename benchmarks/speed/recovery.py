"""`recover.py` from files to files, beside the peer pipeline and beside an earlier commit of its own."""

import tempfile
from pathlib import Path

import numpy as np
import typer

from benchmarks.paths import DATA, PEER_PYTHON
from benchmarks.speed.process import jshadow_at, run_command
from jshadow.evaluation.of_files import score_folders
from jshadow.metrics import pool
from jshadow.regions.texture import mr8_bank

RUNS = ("paper", "peer", "paper", *("semantic", "semantic@cb87edb") * 3)


def main(split: str = "train", runs: list[str] = RUNS) -> None:
    """A run is METHOD, METHOD@COMMIT or peer. Its first time compiles; a repeat finds the compiled programs."""
    data = DATA / "sbu" / split
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for number, run in enumerate(runs):
            out, (method, _, commit) = scratch / str(number), run.partition("@")
            if run == "peer":
                ours = scratch / str(runs.index("paper"))
                np.save(ours / "bank.npy", np.concatenate([mr8_bank().real, mr8_bank().imag]))
                folders = [data / "images", data / "lazy_masks", ours, out]
                command = [PEER_PYTHON, "-m", "benchmarks.peers.recovery", *folders]
            else:
                options = ["--masks", data / "lazy_masks", "--out", out, "--method", method]
                command = [*jshadow_at(commit, scratch), "recover", data, *options]
            seconds, memory = run_command(
                command, quiet=True, JAX_COMPILATION_CACHE_DIR=str(scratch / f"compiled-{run}")
            )
            scored = score_folders(data / "masks", out if run == "peer" else out / "masks")
            scores = pool(image.counts for image in scored).scores()
            print(
                f"{run} ({'warm' if run in runs[:number] else 'cold'}): {seconds:.1f} s, {memory:.2f} GiB, "
                f"BER {scores['ber']:.2f}, wrong pixels {100 - scores['accuracy']:.2f}%",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
