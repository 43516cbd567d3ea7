"""One measurement, and the memory that it took."""

import sys
from dataclasses import dataclass
from typing import Any

import jax


@dataclass(frozen=True)
class Measurement:
    """One row of the benchmark's table."""

    name: str
    seconds: float
    compile_seconds: float  # What the first run took longer.
    counts: dict[str, float]  # What one run got through, by unit.
    peak_bytes: int | None = None
    error: float | None = None  # The largest difference from float64.
    size: int | None = None

    @property
    def rates(self) -> dict[str, float]:
        """How many of each unit go by in a second."""
        return {unit: count / self.seconds for unit, count in self.counts.items()}


def program_bytes(function: Any, *arguments: Any) -> int:
    """The device memory that a jitted function needs for these arguments, by the compiler's count."""
    memory = function.lower(*arguments).compile().memory_analysis()
    return memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes


def peak_bytes() -> int:
    """The most that this process has held so far: on the accelerator or, without one, in RAM."""
    if device := jax.local_devices()[0].memory_stats():
        return device["peak_bytes_in_use"]
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
