"""Run the benchmark's parts, and write what they measured as JSON and a plot."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from matplotlib.figure import Figure

from jshadow.errors import note
from jshadow.io.outputs import atomic_path
from jshadow.parallel import CORES
from jshadow.throughput import networks, pipelines, solver
from jshadow.throughput.measure import Measurement
from jshadow.throughput.presets import Preset

__all__ = ["run_benchmark"]

FORMAT = 1
PARTS = ("loo", "clusters", "recovery", "networks")


def run_benchmark(preset: Preset, parts: Collection[str] = PARTS) -> dict[str, Any]:
    """Measure this machine on generated data, as `jshadow benchmark` does.

    Args:
        preset: the sizes, such as `PRESETS["quick"]`.
        parts: any of `loo`, `clusters`, `recovery` and `networks`. The rate of matrix products is always measured.

    Returns:
        What `jshadow benchmark --json` prints.

    Example:
        >>> from jshadow.throughput.presets import PRESETS
        >>> from jshadow.throughput.suite import run_benchmark
        >>> [row["name"] for row in run_benchmark(PRESETS["quick"]._replace(matmul_size=64), [])["measurements"]]
        ['float32 matmul']
    """
    measurements = []
    for measurement in measure(preset, parts):
        note(f"Measured {measurement.name} {measurement.size or ''}")
        measurements.append(measurement)
    return summarise(preset, measurements)


def measure(preset: Preset, parts: Collection[str]) -> Iterator[Measurement]:
    """The matmul rate first, since the rest are compared with it."""
    yield solver.matmul_rate(preset.matmul_size)
    if "loo" in parts:
        for size in preset.loo_sizes:
            yield from solver.kernel_and_loo(size)
        yield from solver.vmap_and_loop(preset.loo_sizes[0] - 6)  # Of its own size, so that the loop compiles too.
    if "clusters" in parts:
        yield solver.clusters(preset)
    if "recovery" in parts:
        with tempfile.TemporaryDirectory() as scratch:
            yield from pipelines.recovery(preset, Path(scratch))
    if "networks" in parts:
        yield networks.detection(preset)
        yield networks.training_step(preset)


def summarise(preset: Preset, measurements: Sequence[Measurement]) -> dict[str, Any]:
    """The content of `benchmark.json`."""
    peak = measurements[0].rates["flop"]
    return {
        "benchmark_format": FORMAT,
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.local_device_count(),
        "cores": CORES,
        "versions": {package: version(package) for package in ("jshadow", "jax")},
        "preset": preset._asdict(),
        "measurements": [
            {**asdict(m), "per_second": m.rates, "matmul_share": m.rates["flop"] / peak if "flop" in m.rates else None}
            for m in measurements
        ],
    }


def plot(summary: dict[str, Any], path: Path) -> None:
    """Plot the rate of `loo_errors` against n, and the time of every row."""
    rows = summary["measurements"]
    figure = Figure(figsize=(12, 2.5 + 0.14 * len(rows)), layout="constrained")
    figure.suptitle(f"jshadow on {summary['devices']} × {summary['device']}, generated data")
    rate, times = figure.subplots(1, 2)
    curve = [row for row in rows if row["name"] == "loo_errors"]
    rate.plot(
        [row["size"] for row in curve], [row["per_second"]["flop"] / 1e9 for row in curve], "o-", label="loo_errors"
    )
    rate.axhline(rows[0]["per_second"]["flop"] / 1e9, color="grey", linestyle="--", label="float32 matmul")
    rate.set(xlabel="n", ylabel="GFLOP/s", ylim=(0, None), xlim=(128, 32768))
    rate.set_xscale("log", base=2)
    rate.legend()

    rest = [row for row in rows if row["name"] not in ("loo_errors", "chi2_kernel")][::-1]
    names, seconds = [row["name"] for row in rest], [row["seconds"] for row in rest]
    times.barh(names, seconds, label="run")
    times.barh(names, [row["compile_seconds"] for row in rest], left=seconds, color="lightgrey", label="compilation")
    times.set(xlabel="seconds")
    times.legend()
    with atomic_path(path) as partial:
        figure.savefig(partial)
