"""The χ² kernel, leave-one-out and the label search, each beside its peer, on generated histograms."""

from collections.abc import Callable

import numpy as np
import typer
from scipy.linalg import lapack
from sklearn.metrics.pairwise import chi2_kernel

from benchmarks.peers import references
from jshadow import lssvm
from jshadow.throughput.solver import generated_regions
from jshadow.throughput.timing import interleaved, time_once

GAMMA, REG, ALPHA, BETA = 0.2, 0.3, 0.99, 0.95
app = typer.Typer(help=__doc__)


def race(title: str, ours: Callable[[], object], peer: Callable[[], object], repeats: int) -> None:
    _, first = time_once(ours)
    seconds = interleaved({"ours": ours, "peer": peer}, repeats)
    print(
        f"{title}: ours {seconds['ours']:.4f} s (first call {first:.1f} s), peer {seconds['peer']:.4f} s, "
        f"{seconds['peer'] / seconds['ours']:.2f}×"
    )


@app.command()
def kernel() -> None:
    """Against scikit-learn."""
    features, _ = generated_regions(4000)
    race("χ² kernel", lambda: lssvm.chi2_kernel(features, gamma=GAMMA), lambda: chi2_kernel(features, gamma=GAMMA), 2)


@app.command()
def loo(sizes: list[int] = (1000, 4000, 10000)) -> None:
    """Against SciPy's float32 potrf + potri."""
    for size in sizes:
        features, targets = generated_regions(size)
        matrix = lssvm.chi2_kernel(features, gamma=GAMMA)
        shifted = np.asfortranarray(np.asarray(matrix) + REG * np.eye(size, dtype=np.float32))
        race(
            f"loo_errors, n = {size}",
            lambda: lssvm.loo_errors(matrix, targets, REG),  # noqa: B023
            lambda: lapack.spotri(lapack.spotrf(shifted, lower=1, clean=0)[0], lower=1, overwrite_c=1),  # noqa: B023
            9,
        )


@app.command()
def optimum(problems: int = 1000) -> None:
    """The search against exhaustive search."""
    optimal = 0
    for seed in range(problems):
        problem = references.small_problem(seed, (8, 12, 16, 20, 20)[seed % 5])
        found = references.objective(problem[0], lssvm.recover_labels(*problem).labels)
        optimal += found <= references.exhaustive_minimum(*problem) + 1e-5
    print(f"exhaustive optimum on {optimal} of {problems} generated problems")


@app.command()
def search() -> None:
    """The search against best-flip descent."""
    features, all_labels = generated_regions(4000)
    for size in (250, 1000, len(all_labels)):
        labels = all_labels[:size]
        on_device = lssvm.loo_matrix(lssvm.chi2_kernel(features[:size], gamma=GAMMA), REG)
        matrix = np.asarray(on_device)
        seconds = interleaved({"": lambda: lssvm.recover_labels(on_device, labels)}, 3)[""]  # noqa: B023
        results = {
            "start": labels,
            "ours": lssvm.recover_labels(on_device, labels).labels,
            "descent": references.best_flip_descent(matrix, labels, ALPHA, BETA),
        }
        objectives = ", ".join(f"{name} {references.objective(matrix, y):.4f}" for name, y in results.items())
        print(f"n = {size}, ours in {seconds:.3f} s: {objectives}", flush=True)


if __name__ == "__main__":
    app()
