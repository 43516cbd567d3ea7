"""The one timer of `jshadow benchmark` and of the scripts in `benchmarks/`."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax

_SECONDS_OF_REPEATS, _MOST_REPEATS = 1.0, 25
_PAUSE_SECONDS = 0.15  # Lets another library's worker threads stop spinning.


def time_once(run: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the seconds until it is ready."""
    start = time.perf_counter()
    return jax.block_until_ready(run()), time.perf_counter() - start


def time_after_pause(run: Callable[[], Any]) -> tuple[Any, float]:
    """`time_once`, after the threads of any earlier call have stopped spinning."""
    time.sleep(_PAUSE_SECONDS)
    return time_once(run)


def time_warm(run: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the median seconds once compiled, and the seconds that the first run took longer."""
    result, first = time_once(run)
    times: list[float] = []
    while sum(times) < _SECONDS_OF_REPEATS and len(times) < _MOST_REPEATS:
        times.append(time_once(run)[1])
    return result, statistics.median(times), max(first - statistics.median(times), 0)


def interleaved(contenders: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """Median seconds of each, after a warm-up. Taking turns spreads the machine's drift over all."""
    turns = [[time_after_pause(run)[1] for run in contenders.values()] for _ in range(repeats + 1)]
    return dict(zip(contenders, map(statistics.median, zip(*turns[1:], strict=True)), strict=True))
