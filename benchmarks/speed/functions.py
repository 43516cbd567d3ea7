"""Each public function of `jshadow.lssvm` on generated histograms: its first call, later calls and memory."""

from functools import partial

import jax
import numpy as np
import typer

from jshadow import lssvm
from jshadow.throughput.measure import program_bytes
from jshadow.throughput.solver import generated_regions
from jshadow.throughput.timing import time_warm

REG = 0.3


def calls(size: int) -> dict[str, tuple]:
    """Each function's arguments. They come from NumPy, so that nothing is compiled for them."""
    points, labels = generated_regions(size)
    squares = np.square(points).sum(axis=1)
    distances = (squares[:, None] + squares - 2 * points @ points.T).clip(0)
    kernel = np.exp(-distances)
    inverse = np.linalg.inv(kernel + REG * np.eye(size, dtype=np.float32))
    return {
        "chi2_kernel": (points,),
        "rbf_kernel": (points,),
        "linear_kernel": (points,),
        "fit": (kernel, labels, REG),
        "predict": (lssvm.Model(points[:, 0], np.float32(0)), kernel),
        "loo_errors": (kernel, labels, REG),
        "loo_path": (kernel, labels, np.geomspace(0.03, 30, 50)),
        "loo_matrix": (kernel, REG),
        "group_errors": (kernel, labels, np.arange(size) % 10, REG),
        "select_parameters": (distances, labels, np.float32([0.5, 1, 2])),
        "recover_labels": (-inverse / np.diag(inverse)[:, None], labels),
        "recover_cluster": (points, labels),
        "moments": (points, labels),
        "fit_moments": (lssvm.moments(points, labels), REG),
    }


def main(sizes: list[int] = (30, 700, 5500), unequal: list[int] = (3, 3, 40, 45, 50, 300, 900, 5000)) -> None:
    for size in sizes:
        for name, arguments in calls(size).items():
            jax.clear_caches()
            function, arguments = getattr(lssvm, name), jax.device_put(arguments)
            _, seconds, compiling = time_warm(partial(function, *arguments))
            memory = program_bytes(jax.jit(function), *arguments) / 2**20 if size == max(sizes) else np.nan
            print(f"{name}, n = {size}: {1000 * seconds:.2f} ms, compiling {compiling:.1f} s, {memory:.0f} MiB")
    clusters = zip(*(generated_regions(size, seed) for seed, size in enumerate(unequal)), strict=True)
    _, seconds, compiling = time_warm(partial(lssvm.recover_clusters, *clusters))
    print(f"recover_clusters, n = {list(unequal)}: {seconds:.2f} s, compiling {compiling:.1f} s")


if __name__ == "__main__":
    typer.run(main)
