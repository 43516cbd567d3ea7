"""A detector's masks, as the start of labelling. They are made in the background, and are no labels until accepted."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import imagecodecs
import numpy as np

from jshadow.errors import UserError
from jshadow.io.images import Mask, Photo, encode_png, read_photo
from jshadow.review.history import History
from jshadow.review.queue import Entry

if TYPE_CHECKING:  # Reviewing a recovery needs no JAX.
    from jshadow.detection import Detector

_QUIET_SECONDS = 2.0  # The background work waits this long after each stroke, and leaves the cores to the next.


class Guesses:
    """The detector's masks for unlabelled photos, and how doubtful each is."""

    def __init__(self, detector: "Detector", history: History) -> None:
        self._detector, self._history, self._model = detector, history, detector.model.digest()
        self.doubts: dict[str, float] = {}  # By name, as far as they are known.
        self._resume_at, self._is_stopped = 0.0, threading.Event()

    def mask(self, entry: Entry, photo: Photo) -> Mask:
        """The detector's mask for that photo, which is kept for the next time."""
        return imagecodecs.png_decode(self._guess(entry, photo)) > 0

    def hold_off(self) -> None:
        """Pause the ranking for a moment, so that a person's strokes get the cores."""
        self._resume_at = time.monotonic() + _QUIET_SECONDS

    def guess_all(self, entries: Sequence[Entry]) -> None:
        """Fill in `doubts`, until `stop` is called."""
        for entry in entries:
            if self._is_stopped.wait(max(0, self._resume_at - time.monotonic())):
                return
            with suppress(UserError, OSError):  # The page names the cause when it comes to that photo.
                self._guess(entry)
            self.doubts.setdefault(entry.name, 0.0)

    def stop(self) -> None:
        """End the ranking."""
        self._is_stopped.set()

    def _guess(self, entry: Entry, photo: Photo | None = None) -> bytes:
        status = entry.photo.stat()
        stamp = f"{self._model} {status.st_size} {status.st_mtime_ns}"
        if (guess := self._history.guess(entry.name, stamp)) is None:
            probability = self._detector.probability(read_photo(entry.photo) if photo is None else photo)
            expected_error = float(np.minimum(probability, 1 - probability).mean())
            guess = expected_error, encode_png((probability > 0.5) * np.uint8(255))
            self._history.keep_guess(entry.name, stamp, *guess)
        self.doubts[entry.name] = guess[0]
        return guess[1]
