"""A command's time and memory."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.paths import ROOT
from jshadow.throughput.timing import time_once


def run_command(command: Sequence[object], quiet: bool = False, **environment: str) -> tuple[float, float]:
    """Wall-clock seconds and peak resident GiB of a command, on Linux."""
    output, words = subprocess.DEVNULL if quiet else None, [str(word) for word in command]

    def run() -> int:
        process = subprocess.Popen(words, cwd=ROOT, env={**os.environ, **environment}, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
        return usage.ru_maxrss

    kibibytes, seconds = time_once(run)
    return seconds, kibibytes / 2**20


def jshadow_at(commit: str, scratch: Path) -> list[object]:
    """The words that start the `jshadow` of that commit, or else that of the working tree."""
    if commit and not (scratch / commit).exists():
        subprocess.run(["git", "archive", commit, "--output", scratch / "commit.tar"], cwd=ROOT, check=True)
        shutil.unpack_archive(scratch / "commit.tar", scratch / commit, filter="data")
    start = "import sys; sys.path.insert(0, sys.argv.pop(1)); from jshadow.cli import main; main()"
    return [sys.executable, "-c", start, scratch / commit if commit else ROOT]
