"""What the benchmarks share: where the data and the peers are, and how to time."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"  # Made by `make peers`.


def interleaved(contenders: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """Median seconds of each, after a warm-up. Taking turns spreads the machine's drift over all.

    A JAX contender must block until its result is ready.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats + 1):
        for name, run in contenders.items():
            time.sleep(0.15)  # Lets the previous library's worker threads stop spinning.
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def run_command(command: Sequence[object], quiet: bool = False, **environment: str) -> tuple[float, float]:
    """Wall-clock seconds and peak resident GiB of a command."""
    start, output = time.perf_counter(), subprocess.DEVNULL if quiet else None
    words = [str(word) for word in command]
    process = subprocess.Popen(words, cwd=ROOT, env={**os.environ, **environment}, stdout=output, stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return time.perf_counter() - start, usage.ru_maxrss / 2**20
