"""One review in progress: what each photo looks like now, and each action on it, saved before it is answered."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from jshadow.annotation.correct import bin_colours
from jshadow.errors import UserError
from jshadow.formats.masks import encode_labels
from jshadow.io.images import encode_jpeg, fit_within, read_photo, resize
from jshadow.labels import LIT, LabelMap
from jshadow.recovery.publishing import publish
from jshadow.recovery.wording import describe_result
from jshadow.review import overview
from jshadow.review.actions import Action, Sheet, perform
from jshadow.review.history import History
from jshadow.review.prelabels import Prelabels
from jshadow.workspace import Verdict, Workspace
from jshadow.workspace.folder import Snapshot
from jshadow.workspace.identity import Identity
from jshadow.workspace.mask_files import encode_changes

_OPEN_PHOTOS = 4  # The one in view, its neighbours, and one for a second tab.
_LARGEST_SHOWN_SIDE = 16_384  # Browsers draw no larger picture reliably.
_SHOWN_QUALITY = 92
_WITHOUT_OWN_MASK = {"reject": Verdict.REJECTED, "reset": Verdict.OPEN}  # These work on a damaged photo too.


class Conflict(UserError):
    """The mask has changed since the page last saw it."""


@dataclass
class _Opened:
    """A photo in memory. `labels` are those that `content` holds, so that no stroke waits for decoding."""

    jpeg: bytes
    identity: Identity
    sheet: Sheet
    content: bytes | None = None
    labels: LabelMap | None = None


class Session:
    """Photos are named by their place in `photos`. Threads may share it."""

    def __init__(
        self, workspace: Workspace, photos: Mapping[str, Path], history: History, prelabels: Prelabels | None = None
    ) -> None:
        self.workspace, self.photos, self.names = workspace, photos, list(photos)
        self._history, self._prelabels, self._lock = history, prelabels, threading.Lock()
        self._numbers = {workspace.entries[name].key: number for number, name in enumerate(photos)}
        self._opened = lru_cache(_OPEN_PHOTOS)(lambda name, _stamp: self._decode(name))
        self._verdict = lru_cache(2 * len(photos))(lambda name, _serial, _stamp: workspace.verdict(name))

    def listing(self) -> dict[str, Any]:
        """A row for each photo, and what their order means."""
        workspace = self.workspace
        with self._lock:
            rows = [
                {
                    "file": name + photo.suffix,
                    "verdict": self._verdict(name, workspace.entries[name].serial, _stamp(workspace.layout.mask(name))),
                    **overview.rank(workspace, name, self._prelabels),
                }
                for name, photo in self.photos.items()
            ]
        return {"photos": rows, "order": overview.describe_order(workspace, self._prelabels)}

    def publish(self) -> dict[str, Any]:
        """Bring the report, the summary and the exports up to date. Returns the page's closing words."""
        workspace = self.workspace
        with self._lock:
            has_listings = workspace.manifest.run and all(map(workspace.can_reject, self.names))
            result = describe_result(publish(workspace)) if has_listings else ""
        if workspace.layout.outdated.exists():
            result += " The exports are out of date, and have been withdrawn until `jshadow recover` has run again."
        return {"result": result, "masks": str(workspace.masks.resolve()), "next": overview.next_commands(workspace)}

    def photo(self, number: int) -> bytes:
        """As a JPEG, whatever its file is."""
        return self._open(self.names[number]).jpeg

    def masks(self, number: int) -> bytes:
        """The given mask and the one to show, in one PNG."""
        opened, shown = self._open(name := self.names[number]), None
        with self._lock, suppress(UserError):  # The photo's state names the cause.
            shown = self._shown(name, opened)
        nothing = np.full(opened.sheet.shape, LIT, np.uint8)
        return encode_changes(*(nothing if labels is None else labels for labels in (opened.sheet.given, shown)))

    def state(self, number: int) -> dict[str, Any]:
        """All that the page shows of one photo, apart from its pixels. A damaged photo or mask has a `problem`."""
        name, found = self.names[number], dict[str, Any](number=number)
        try:
            found["height"], found["width"] = (opened := self._open(name)).sheet.shape
        except (UserError, OSError) as error:
            opened, found["problem"] = None, str(error)
        with self._lock:
            try:
                found["hasMask"] = opened is not None and self._shown(name, opened) is not None
            except UserError as error:
                found["problem"] = str(error)
            verdict, can_reject = self.workspace.verdict(name), self.workspace.can_reject(name)
            return {**found, "version": self._version(name), "verdict": verdict, "canReject": can_reject}

    def act(self, number: int, action: Action, version: str) -> dict[str, Any]:
        """Do `action`, unless the mask is no longer at the `version` that the person saw. Returns the new state."""
        name, workspace = self.names[number], self.workspace
        opened = None if action.kind in _WITHOUT_OWN_MASK else self._open(name)
        if self._prelabels and action.stroke:
            self._prelabels.hold_off()
        with self._lock:
            if version != self._version(name):
                raise Conflict("Its mask was changed in another tab or program meanwhile.")
            if action.kind == "reject" and not workspace.can_reject(name):
                raise UserError("This folder does not hold the mask as it was given. Run `recover` again.")
            before, key = workspace.snapshot(name), workspace.entries[name].key
            if opened is None:
                after = Snapshot(_WITHOUT_OWN_MASK[action.kind])
            else:
                shown, strokes = self._shown(name, opened), self._history.strokes(key)
                labels, verdict = perform(action, shown, before.verdict, opened.sheet, strokes)
                after = Snapshot(verdict, content=encode_labels(labels, workspace.encoding))
                opened.content, opened.labels = after.content, labels
            self._history.push(key, action, before)  # A kill just after this leaves a step that undoes nothing.
            workspace.judge(name, after, opened.identity if opened else self._identity(name))
        return self.state(number)

    def travel(self, is_redo: bool) -> dict[str, Any]:
        """Undo or redo the review's last action. Returns its kind and its photo's state, if there is one."""
        with self._lock:
            if (step := self._history.next_step(self._numbers, is_redo)) is None:
                return {}
            left = self.workspace.snapshot(name := self.names[self._numbers[step.key]])
            self.workspace.judge(name, step.other)
            self._history.cross(step, left)
        return {**self.state(self._numbers[step.key]), "kind": step.kind}

    def _version(self, name: str) -> str:
        return f"{self.workspace.entries[name].serial} {self.workspace.digest(name)} {_stamp(self.photos[name])}"

    def _shown(self, name: str, opened: _Opened) -> LabelMap | None:
        """The mask on the disk, or else the one that would be written there."""
        if (content := self.workspace.content(name)) is None:
            return opened.sheet.proposed if self.workspace.verdict(name) is Verdict.OPEN else opened.sheet.given
        if content != opened.content:
            opened.labels, opened.content = self.workspace.labels(name, opened.sheet.shape), content
        return opened.labels

    def _identity(self, name: str) -> Identity | None:
        """For a photo that has none yet, and that may be damaged or gone."""
        if self.workspace.entries[name].identity is None:
            with suppress(UserError, OSError):
                return self._open(name).identity
        return None

    def _open(self, name: str) -> _Opened:
        return self._opened(name, _stamp(self.photos[name]))

    def _decode(self, name: str) -> _Opened:
        path, entry = self.photos[name], self.workspace.entries[name]
        photo = read_photo(path, self.workspace.manifest.white)
        shape, identity = (photo.shape[0], photo.shape[1]), Identity.of(path, photo)
        if entry.identity and not entry.identity.is_like(identity):
            raise UserError(f"{path}: has been replaced by another picture. Start the review again.")
        given = self.workspace.given(name)
        proposed = self._prelabels.labels(name, photo) if self._prelabels else self.workspace.proposed(name)
        if any(labels is not None and labels.shape != shape for labels in (given, proposed)):
            raise UserError(f"{path}: has another size than when it was recovered. Run `recover` again.")
        shown = resize(photo, fit_within(shape, min(max(shape), _LARGEST_SHOWN_SIDE)))
        return _Opened(encode_jpeg(shown, _SHOWN_QUALITY), identity, Sheet(shape, bin_colours(photo), given, proposed))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
