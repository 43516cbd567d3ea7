"""One review in progress: what each photo looks like now, and each action on it, saved before it is answered."""

import hashlib
import threading
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import numpy as np

from jshadow.annotation.correct import Colours, bin_colours
from jshadow.data.changes import Changes, encode_changes, read_changes
from jshadow.data.recovered import changes_path, written_convention
from jshadow.datasets.examples import Example
from jshadow.errors import UserError
from jshadow.formats.masks import encode_labels, output_encoding
from jshadow.io.images import Mask, Photo, encode_jpeg, fit_within, read_photo, resize
from jshadow.labels import SHADOW, label_map
from jshadow.review.actions import Action, Verdict, perform
from jshadow.review.guesses import Guesses
from jshadow.review.history import History, Step
from jshadow.review.labels import Labels
from jshadow.review.queue import Entry, Queue

_OPEN_PHOTOS = 4  # The one in view, its neighbours, and one for a second tab.
_LARGEST_SHOWN_SIDE = 16_384  # Browsers draw no larger picture reliably.
_SHOWN_QUALITY = 92


class Given(Enum):
    """What is known of a photo's mask as it was given to `recover`."""

    KNOWN = auto()
    NONE = auto()  # The photo had no mask.
    LOST = auto()  # An earlier release did not store it.


class Conflict(UserError):
    """The mask has changed since the page last saw it."""


@dataclass
class _Sheet:
    """A photo that is open. `mask` is the one that `file` holds, so that no stroke waits for decoding."""

    jpeg: bytes
    colours: Colours
    proposal: Changes
    given: Given
    mask: Mask
    file: bytes | None = None


class Desk:
    """Photos are named by their place in `queue.entries`. Threads may share it."""

    def __init__(self, queue: Queue, history: History, guesses: Guesses | None = None) -> None:
        self.queue, self._history, self._guesses = queue, history, guesses
        self._labels = Labels(queue)
        self._verdicts = [self._labels.verdict(entry) for entry in queue.entries]
        self._lock = threading.Lock()
        self._opened = lru_cache(_OPEN_PHOTOS)(self._open)

    def listing(self) -> list[dict[str, Any]]:
        """A row for each photo. Its doubt is None until the detector has seen it."""
        return [
            {
                "file": entry.name + entry.photo.suffix,
                "doubt": self._guesses.doubts.get(entry.name) if self._guesses else entry.doubt,
                "cause": entry.cause,
                "verdict": verdict,
            }
            for entry, verdict in zip(self.queue.entries, self._verdicts, strict=True)
        ]

    def photo(self, number: int) -> bytes:
        """As a JPEG, whatever its file is."""
        return self._sheet(number).jpeg

    def state(self, number: int) -> dict[str, Any]:
        """All that the page shows of one photo, apart from its pixels."""
        sheet = self._sheet(number)
        with self._lock:
            return self._describe(number, sheet, self._current(number, sheet))

    def masks(self, number: int) -> bytes:
        """The given and the current mask, in one PNG."""
        sheet = self._sheet(number)
        with self._lock:
            self._current(number, sheet)
        return encode_changes(Changes(sheet.proposal.before, sheet.mask))

    def act(self, number: int, action: Action, version: str) -> dict[str, Any]:
        """Do `action`, unless the mask is no longer at the `version` that the person saw. Returns the new state."""
        entry, sheet = self.queue.entries[number], self._sheet(number)
        if self._guesses and action.stroke:
            self._guesses.hold_off()
        with self._lock:
            current = self._current(number, sheet)
            if version != self._version(entry, current):
                raise Conflict("This mask was changed in another tab or program. Your last action was not applied.")
            if action.kind == "undo":
                self._undo(entry)
            else:
                self._advance(entry, sheet, current, action)
            return self._describe(number, sheet, self._current(number, sheet))

    def _undo(self, entry: Entry) -> None:
        if (earlier := self._history.step(entry.name, back=1)) is None:
            raise UserError("There is nothing to undo on this photo.")
        self._labels.write(entry, earlier)
        self._history.pop(entry.name)

    def _advance(self, entry: Entry, sheet: _Sheet, current: Step, action: Action) -> None:
        if action.kind == "reject" and sheet.given is Given.LOST:
            raise UserError("This folder does not hold the mask as it was given. Run `recover` again.")
        earlier = self._history.strokes(entry.name)
        mask, verdict = perform(action, sheet.mask, current.verdict, sheet.proposal, sheet.colours, earlier)
        if verdict is Verdict.REJECTED and sheet.given is Given.NONE:
            file = None  # An empty mask would claim that the photo has no shadow.
        elif mask is sheet.mask and current.file:
            file = current.file
        else:
            file = encode_labels(label_map(mask, sheet.proposal.ignored), output_encoding(self.queue.ignore_value))
        step = Step(verdict, file, None if action.kind == "area" else action.stroke)
        if step.is_like(current):
            return
        if not self._history.depth(entry.name):
            self._history.push(entry.name, current)
        # After a kill between these two, the file counts as an edit from outside, and the history takes it in.
        self._labels.write(entry, step)
        self._history.push(entry.name, step)
        sheet.mask, sheet.file = mask, file

    def _current(self, number: int, sheet: _Sheet) -> Step:
        """The step that is on the disk. The sheet and the history are brought in line with it."""
        entry = self.queue.entries[number]
        current = self._labels.read(entry)
        if current.file is None:
            sheet.mask = sheet.proposal.before if current.verdict is Verdict.REJECTED else sheet.proposal.after
        elif current.file != sheet.file:
            sheet.mask = self._read_mask(entry, sheet.mask.shape)
        sheet.file, self._verdicts[number] = current.file, current.verdict
        if (latest := self._history.step(entry.name)) and not latest.is_like(current):
            self._history.push(entry.name, current)
        return current

    def _version(self, entry: Entry, step: Step) -> str:
        return f"{self._history.depth(entry.name)}-{step.verdict}-{hashlib.sha256(step.file or b'').hexdigest()[:16]}"

    def _describe(self, number: int, sheet: _Sheet, step: Step) -> dict[str, Any]:
        entry, (height, width) = self.queue.entries[number], sheet.mask.shape
        return {
            "version": self._version(entry, step),
            "verdict": step.verdict,
            "width": width,
            "height": height,
            "canUndo": self._history.depth(entry.name) > 1,
            "canReject": sheet.given is not Given.LOST,
        }

    def _sheet(self, number: int) -> _Sheet:
        return self._opened(number, self.queue.entries[number].photo.stat().st_mtime_ns)

    def _open(self, number: int, _modified: int) -> _Sheet:
        entry = self.queue.entries[number]
        photo = read_photo(entry.photo)
        proposal, given = self._proposal(entry, photo)
        shown = resize(photo, fit_within(photo.shape, min(max(photo.shape[:2]), _LARGEST_SHOWN_SIDE)))
        jpeg = encode_jpeg(shown, _SHOWN_QUALITY)
        return _Sheet(jpeg, bin_colours(photo), proposal, given, proposal.after)

    def _proposal(self, entry: Entry, photo: Photo) -> tuple[Changes, Given]:
        nothing = np.zeros(photo.shape[:2], bool)
        if not self.queue.is_recovery:
            return Changes(nothing, self._guesses.mask(entry, photo) if self._guesses else nothing), Given.NONE
        path = changes_path(self.queue.folder, entry.name)
        if not path.exists():
            _, mask, ignored, _ = self._example(entry).read_all()
            return Changes(mask, mask, ignored), Given.LOST
        changes = read_changes(path)
        if changes.before.shape != nothing.shape:
            raise UserError(f"{entry.photo}: has another size than when it was recovered. Run `recover` again.")
        if changes.ignored is not None and changes.ignored.all():
            return changes._replace(ignored=None), Given.NONE
        return changes, Given.KNOWN

    def _example(self, entry: Entry) -> Example:
        path = self._labels.path(entry)
        return Example(entry.name, entry.photo, path, written_convention(path, self.queue.ignore_value))

    def _read_mask(self, entry: Entry, shape: tuple[int, ...]) -> Mask:
        example = self._example(entry)
        mask = example.as_drawn() == SHADOW
        return mask if mask.shape == shape else example.read()[1]
