"""`jshadow.lssvm` on generated histograms, each result checked in float64 by SciPy."""

from collections.abc import Iterator

import jax
import numpy as np
import scipy.linalg
from jaxtyping import Float, Int

from jshadow import lssvm
from jshadow.clustering.pgp import LARGEST, SMALLEST
from jshadow.lssvm.linalg import matmul
from jshadow.throughput.measure import Measurement, peak_bytes, program_bytes
from jshadow.throughput.presets import Preset
from jshadow.throughput.timing import time_warm

_BINS, _GAMMA, _REG = 346, 0.2, 0.3
_CHECKED = 8  # Points, or rows, that are compared with float64.


def generated_regions(count: int, seed: int = 0) -> tuple[Float[np.ndarray, "n bins"], Int[np.ndarray, " n"]]:
    """Sparse histograms of 40 materials, a fifth of them shadow, with a tenth of the shadow labels missed."""
    random = np.random.default_rng(seed)
    palette = random.random((40, _BINS), np.float32) ** 8 * (random.random((40, _BINS)) < 0.2)
    materials = random.integers(40, size=count)
    histograms = palette[materials] * random.standard_exponential((count, _BINS), np.float32)
    labels = (materials < 8) & (random.random(count) > 0.1)
    return 5 * histograms / histograms.sum(axis=1, keepdims=True), labels.astype(np.int32)


def matmul_rate(size: int) -> Measurement:
    """Time a plain matrix product, which shows what the device can do at best."""
    square = np.random.default_rng(0).random((size, size), np.float32)
    product, on_device = jax.jit(matmul), jax.device_put(square)
    result, seconds, compiling = time_warm(lambda: product(on_device, on_device))
    error = np.abs(result[:_CHECKED] / (square[:_CHECKED].astype(float) @ square) - 1).max()
    memory = program_bytes(product, on_device, on_device)
    return Measurement("float32 matmul", seconds, compiling, {"flop": 2 * size**3}, memory, float(error), size)


def kernel_and_loo(size: int) -> Iterator[Measurement]:
    """Time the χ² kernel and the leave-one-out errors for `size` points."""
    histograms, labels = generated_regions(size)
    on_device = jax.device_put(histograms)
    kernel, seconds, compiling = time_warm(lambda: lssvm.chi2_kernel(on_device, None, _GAMMA))
    rows = histograms.astype(float)
    distances = [((row - rows) ** 2 / np.maximum(row + rows, 1e-300)).sum(axis=1) for row in rows[:_CHECKED]]
    error = np.abs(np.asarray(kernel[:_CHECKED]) - np.exp(-_GAMMA * np.array(distances))).max()
    memory = program_bytes(lssvm.chi2_kernel, on_device, None, _GAMMA)
    yield Measurement("chi2_kernel", seconds, compiling, {"points": size}, memory, float(error), size)

    errors, seconds, compiling = time_warm(lambda: lssvm.loo_errors(kernel, labels, _REG))
    error = np.abs(np.asarray(errors)[:_CHECKED] - _exact_errors(kernel, labels, _CHECKED)).max()
    counts = {"points": size, "flop": 2 * size**3 / 3}
    memory = program_bytes(jax.jit(lssvm.loo_errors), kernel, labels, _REG)
    yield Measurement("loo_errors", seconds, compiling, counts, memory, float(error), size)


def vmap_and_loop(size: int, count: int = 64) -> Iterator[Measurement]:
    """Time many small problems in one `vmap`, and one after another."""
    problems = [generated_regions(size, seed) for seed in range(count)]
    kernels, labels = [lssvm.chi2_kernel(x, None, _GAMMA) for x, _ in problems], [y for _, y in problems]
    stacked = jax.device_put((np.stack(kernels), np.stack(labels)))
    batched = jax.jit(jax.vmap(lssvm.loo_errors, (0, 0, None)))
    runs = {
        "vmap": lambda: batched(*stacked, _REG),
        "loop": lambda: [lssvm.loo_errors(k, y, _REG) for k, y in zip(kernels, labels, strict=True)],
    }
    for name, run in runs.items():
        errors, seconds, compiling = time_warm(run)
        error = np.abs(np.asarray(errors[-1]) - _exact_errors(kernels[-1], labels[-1], size)).max()
        counts = {"problems": count, "flop": count * 2 * size**3 / 3}
        yield Measurement(f"{count} × loo_errors, {name}", seconds, compiling, counts, None, float(error), size)


def cluster_sizes(photos: int, clusters: int) -> Int[np.ndarray, " clusters"]:
    """Photos in each cluster: mostly few and now and then many, as PGP's clusters of real photos are."""
    shares, sizes = -np.log((np.arange(clusters) + 0.5) / clusters), np.full(clusters, SMALLEST)
    for _ in range(photos - SMALLEST * clusters):
        sizes[np.argmax((sizes < LARGEST) * shares / (sizes - SMALLEST + 0.5))] += 1
    return sizes


def clusters(preset: Preset) -> Measurement:
    """Kernels, a search over three γ, and the label search, from host arrays to host arrays."""
    sizes = cluster_sizes(preset.photos, preset.clusters) * preset.regions
    histograms, labels = zip(*(generated_regions(size, seed) for seed, size in enumerate(sizes)), strict=True)
    results, seconds, compiling = time_warm(lambda: lssvm.recover_clusters(histograms, labels))
    last = results[-1]  # The smallest.
    kernel = lssvm.chi2_kernel(histograms[-1], None, last.gamma)
    exact = np.square(_exact_errors(kernel, np.asarray(last.labels), len(kernel), float(last.reg))).sum()  # type: ignore[arg-type]
    counts = {"regions": float(sizes.sum()), "photos": preset.photos, "clusters": preset.clusters}
    return Measurement(
        "recover_clusters", seconds, compiling, counts, peak_bytes(), float(abs(last.objective / exact - 1))
    )


def _exact_errors(
    kernel: jax.Array, labels: Int[np.ndarray, " n"], count: int, reg: float = _REG
) -> Float[np.ndarray, " count"]:
    """The first `count` leave-one-out errors."""
    matrix = np.array(kernel, float)
    matrix[np.diag_indices(len(matrix))] += reg
    targets = np.column_stack([labels, np.ones(len(matrix)), np.eye(len(matrix), count)])
    solved = scipy.linalg.cho_solve(scipy.linalg.cho_factor(matrix.T, overwrite_a=True), targets)
    from_labels, from_ones = solved.T[:2]
    coefficients = from_labels - from_ones * from_labels.sum() / from_ones.sum()
    return -coefficients[:count] / (np.diag(solved[:, 2:]) - from_ones[:count] ** 2 / from_ones.sum())
