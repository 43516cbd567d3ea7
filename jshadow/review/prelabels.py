"""A detector's masks, as the start of labelling. They are made in the background, and are no labels until accepted."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import imagecodecs
import numpy as np

from jshadow.errors import UserError
from jshadow.io.images import Photo, encode_png, read_photo
from jshadow.labels import LabelMap, label_map
from jshadow.review.history import History

if TYPE_CHECKING:  # Reviewing a recovery needs no JAX.
    from jshadow.detection import Detector

_QUIET_SECONDS = 2.0  # The background work waits this long after each stroke, and leaves the cores to the next.


class Prelabels:
    """The detector's masks for unlabelled photos, and the share of wrong pixels that it expects in each."""

    def __init__(self, detector: "Detector", history: History, photos: Mapping[str, Path]) -> None:
        self._detector, self._history, self._photos, self._model = detector, history, photos, detector.model.digest()
        self.errors: dict[str, float] = {}  # By name, as far as they are known.
        self._resume_at, self._is_stopped = 0.0, threading.Event()

    def labels(self, name: str, photo: Photo) -> LabelMap:
        """The detector's mask for that photo, which is kept for the next time."""
        return label_map(imagecodecs.png_decode(self._detect(name, photo)) > 0)

    def hold_off(self) -> None:
        """Pause the ranking for a moment, so that a person's strokes get the cores."""
        self._resume_at = time.monotonic() + _QUIET_SECONDS

    @contextmanager
    def ranking(self) -> Iterator[None]:
        """Fill in `errors` meanwhile."""
        (worker := threading.Thread(target=self._detect_all)).start()
        try:
            yield
        finally:
            self._is_stopped.set()
            worker.join()

    def _detect_all(self) -> None:
        for name in self._photos:
            if self._is_stopped.wait(max(0, self._resume_at - time.monotonic())):
                return
            with suppress(UserError, OSError):  # The page names the cause when it comes to that photo.
                self._detect(name)
            self.errors.setdefault(name, 0.0)

    def _detect(self, name: str, photo: Photo | None = None) -> bytes:
        status = self._photos[name].stat()
        stamp = f"{self._model} {status.st_size} {status.st_mtime_ns}"
        if (prelabel := self._history.prelabel(name, stamp)) is None:
            probability = self._detector.probability(read_photo(self._photos[name]) if photo is None else photo)
            expected_error = float(np.minimum(probability, 1 - probability).mean())
            prelabel = expected_error, encode_png((probability > 0.5) * np.uint8(255))
            self._history.keep_prelabel(name, stamp, *prelabel)
        self.errors[name] = prelabel[0]
        return prelabel[1]
