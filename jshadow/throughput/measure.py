"""One measurement, and how it is taken."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

_SECONDS_OF_REPEATS = 1.0


@dataclass(frozen=True)
class Measurement:
    name: str
    seconds: float
    compile_seconds: float  # What the first run took longer.
    counts: dict[str, float]  # What one run got through, by unit.
    peak_bytes: int | None = None
    error: float | None = None  # The largest difference from float64.
    size: int | None = None

    @property
    def rates(self) -> dict[str, float]:
        return {unit: count / self.seconds for unit, count in self.counts.items()}


def time_once(run: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return jax.block_until_ready(run()), time.perf_counter() - start


def time_warm(run: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the median seconds once compiled, and the seconds that the first run took longer."""
    result, first = time_once(run)
    times: list[float] = []
    while sum(times) < _SECONDS_OF_REPEATS and len(times) < 25:
        times.append(time_once(run)[1])
    return result, statistics.median(times), max(first - statistics.median(times), 0)


def program_bytes(function: Any, *arguments: Any) -> int:
    """The device memory that a jitted function needs for these arguments, by the compiler's count."""
    memory = function.lower(*arguments).compile().memory_analysis()
    return memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes


def peak_bytes() -> int:
    """The most that this process has held so far: on the accelerator or, without one, in RAM."""
    if device := jax.local_devices()[0].memory_stats():
        return device["peak_bytes_in_use"]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
