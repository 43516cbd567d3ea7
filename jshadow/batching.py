"""Turn the single calls of many threads into batches for the devices."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

_BATCHES_IN_FLIGHT = 2  # One computes while the next is sent.


class Batcher:
    """Call it with one array. `run` gets a list of up to `length` arrays of one shape, and returns a row for each.

    No call waits for a batch to fill: batches grow only while the devices are busy.
    """

    def __init__(self, run: Callable[[list[np.ndarray]], np.ndarray], length: int) -> None:
        self._run, self._length = run, length
        self._waiting: dict[tuple[int, ...], deque[tuple[np.ndarray, Future[np.ndarray]]]] = defaultdict(deque)
        self._lock, self._turns = threading.Lock(), threading.Semaphore(_BATCHES_IN_FLIGHT)

    def __call__(self, item: np.ndarray) -> np.ndarray:
        own: Future[np.ndarray] = Future()
        with self._lock:
            queue = self._waiting[item.shape]
            queue.append((item, own))
        # Every caller takes one turn, and a turn serves the oldest item at least. So none is left over.
        with self._turns:
            with self._lock:
                taken = [queue.popleft() for _ in range(min(len(queue), self._length))]
            if taken:
                self._serve(taken)
        return own.result()

    def _serve(self, taken: list[tuple[np.ndarray, Future[np.ndarray]]]) -> None:
        try:
            rows = self._run([item for item, _ in taken])
        except BaseException as error:  # It is raised in the threads whose items it concerns.
            for _, future in taken:
                future.set_exception(error)
            return
        for (_, future), row in zip(taken, rows, strict=False):  # A padded batch has further rows.
            future.set_result(row)
