"""Overlap host work (decoding, encoding) with the device's."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A scheduler or a container may allow this process fewer cores than the machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES, 16)


class Tracker(Protocol):
    """Passes items through, showing progress. Pipelines take one, so that they print nothing themselves."""

    def __call__(self, items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]: ...


def untracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """The `Tracker` that shows no progress."""
    return items


class Spread(Protocol):
    """`map` for work that several hosts may share. Results must fit into JSON, and tuples may come back as lists."""

    def __call__(self, function: Callable[[Item], Any], items: Sequence[Item], description: str) -> list[Any]: ...


def on_threads(track: Tracker = untracked) -> Spread:
    """A `Spread` that maps over this host's threads, and reports to `track`."""
    return lambda function, items, description: list(track(thread_map(function, items), description, len(items)))


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS) -> Iterator[Result]:
    """`map` on threads, in order. Unlike `Executor.map`, it holds at most `workers + 1` unread results."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
