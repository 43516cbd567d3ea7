"""The χ² kernel, leave-one-out and the label search, each beside its peer, on `cluster.npz`."""

import time
from collections.abc import Callable

import jax
import numpy as np
import pyscipopt
import typer
from scipy.linalg import lapack
from sklearn.metrics.pairwise import chi2_kernel

from benchmarks import references
from benchmarks.timing import DATA, interleaved
from jshadow import lssvm

GAMMA, REG, ALPHA, BETA = 0.2, 0.3, 0.99, 0.95
app = typer.Typer(help=__doc__)


def load() -> tuple[np.ndarray, np.ndarray]:
    cluster = np.load(DATA / "cluster.npz")
    return cluster["features"].astype(np.float32), cluster["labels"].astype(np.int32)


def race(title: str, ours: Callable[[], object], peer: Callable[[], object], repeats: int) -> None:
    start = time.perf_counter()
    jax.block_until_ready(ours())
    first = time.perf_counter() - start
    seconds = interleaved({"ours": lambda: jax.block_until_ready(ours()), "peer": peer}, repeats)
    print(
        f"{title}: ours {seconds['ours']:.4f} s (first call {first:.1f} s), peer {seconds['peer']:.4f} s, "
        f"{seconds['peer'] / seconds['ours']:.2f}×"
    )


@app.command()
def kernel() -> None:
    """Against scikit-learn."""
    features, _ = load()
    race("χ² kernel", lambda: lssvm.chi2_kernel(features, gamma=GAMMA), lambda: chi2_kernel(features, gamma=GAMMA), 2)


@app.command()
def loo(sizes: list[int] = typer.Argument(None)) -> None:  # noqa: B008
    """Against SciPy's float32 potrf + potri. Other sizes than the cluster's redraw its rows."""
    features, labels = load()
    for size in sizes or [len(labels)]:
        rows = np.arange(size) % len(labels)
        matrix, targets = lssvm.chi2_kernel(features[rows], gamma=GAMMA), labels[rows]
        shifted = np.asfortranarray(np.asarray(matrix) + REG * np.eye(size, dtype=np.float32))
        race(
            f"loo_errors, n = {size}",
            lambda: lssvm.loo_errors(matrix, targets, REG),  # noqa: B023
            lambda: lapack.spotri(lapack.spotrf(shifted, lower=1, clean=0)[0], lower=1, overwrite_c=1),  # noqa: B023
            9,
        )


def solve_with_scip(matrix: np.ndarray, labels: np.ndarray, seconds: float) -> np.ndarray:
    """The best labels that SCIP finds in `seconds` of solving, from the noisy ones. Building is not counted."""
    model = pyscipopt.Model()
    model.hideOutput()
    variables = [model.addVar(vtype="B") for _ in labels]
    errors = [model.addVar(lb=None) for _ in labels]
    squares = [model.addVar(obj=1) for _ in labels]
    for row, error, square in zip(matrix.tolist(), errors, squares, strict=True):
        constraint = model.addCons(-error == 0)
        for coefficient, variable in zip(row, variables, strict=True):
            model.addConsCoeff(constraint, variable, coefficient)
        model.addCons(error * error <= square)
    for value, budget in enumerate(references.budgets(labels, ALPHA, BETA)):
        flips = (1 - variables[i] if value else variables[i] for i in np.flatnonzero(labels == value))
        model.addCons(pyscipopt.quicksum(flips) <= budget)
    start, residuals = model.createSol(), matrix.astype(float) @ labels
    for variable, value in zip(variables + errors + squares, [*labels, *residuals, *residuals**2], strict=True):
        start[variable] = value
    model.addSol(start)
    model.setParam("limits/time", seconds)
    model.optimize()
    return np.array([round(model.getVal(variable)) for variable in variables])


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
    """The search against best-flip descent, and against SCIP with 100 times the time."""
    features, all_labels = load()
    for size in (250, 1000, len(all_labels)):
        labels = all_labels[:size]
        on_device = lssvm.loo_matrix(lssvm.chi2_kernel(features[:size], gamma=GAMMA), REG)
        matrix = np.asarray(on_device)
        seconds = interleaved({"": lambda: lssvm.recover_labels(on_device, labels)}, 3)[""]  # noqa: B023
        results = {
            "start": labels,
            "ours": lssvm.recover_labels(on_device, labels).labels,
            "descent": references.best_flip_descent(matrix, labels, ALPHA, BETA),
            "SCIP": solve_with_scip(matrix, labels, 100 * seconds),
        }
        objectives = ", ".join(f"{name} {references.objective(matrix, y):.4f}" for name, y in results.items())
        print(f"n = {size}, ours in {seconds:.3f} s: {objectives}", flush=True)


if __name__ == "__main__":
    app()
