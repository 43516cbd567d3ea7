"""The one owner of a photo's state. Its verdict decides which mask the folder holds for it:

open                          the proposed mask, if `recover` has made one
rejected, trusted             the given mask, if there was one
draft, accepted, corrected    the person's own mask
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from jshadow.errors import UserError
from jshadow.formats.exports import WRITERS, Exports
from jshadow.formats.masks import PLAIN, Encoding, encode_labels, output_encoding
from jshadow.formats.masks.encoding import GREY_VOID
from jshadow.io.images import write_png, write_probability
from jshadow.io.output_folder import OutputFolder, State
from jshadow.labels import LabelMap
from jshadow.workspace import migration
from jshadow.workspace.identity import Identity
from jshadow.workspace.layout import LABELLING, LISTINGS, MASKS, Layout
from jshadow.workspace.manifest import (
    REVIEW,
    Manifest,
    ManifestEntry,
    Verdict,
    append_entry,
    mask_digest,
    read_manifest,
    write_manifest,
)
from jshadow.workspace.mask_files import read_copy, read_mask


class Snapshot(NamedTuple):
    """A photo's state, to which it can be set."""

    verdict: Verdict
    origin: str = REVIEW
    content: bytes | None = None  # The file of the person's own mask, if the verdict has one.


class Workspace:
    """A folder of `recover` or `review`. Anyone may ask it, and whoever changes it does so within `locked`.

    With `overwrite`, a mask that was only painted elsewhere is no verdict, and is set aside when it is replaced.
    """

    def __init__(self, folder: Path, manifest: Manifest, overwrite: bool = False) -> None:
        self.folder, self.manifest, self.layout, self._overwrite = folder, manifest, Layout(folder), overwrite

    @classmethod
    def read(cls, folder: Path, overwrite: bool = False) -> "Workspace":
        """The workspace in that folder, which is empty if nothing has been written there."""
        return cls(folder, _stored(Layout(folder)) or Manifest(), overwrite)

    @classmethod
    def around(cls, path: Path) -> "Workspace | None":
        """The workspace that `path` is, or whose folder of masks it is. An unfinished one is an error."""
        for folder in (path, path.parent) if path.name == MASKS else (path,):
            if (manifest := _stored(Layout(folder))) is None:
                continue
            if (workspace := cls(folder, manifest)).is_labelling or manifest.run:
                return workspace
            if manifest.entries:
                raise UserError(f"{folder}: its recovery has not finished. Run `jshadow recover` again.")
        return None

    @cached_property
    def outputs(self) -> OutputFolder:
        """It tells the files that jshadow wrote from those that a person has changed."""
        return OutputFolder(self.folder, "recover", self._overwrite)

    @property
    def entries(self) -> dict[str, ManifestEntry]:
        """The photos of the set, by name."""
        return self.manifest.entries

    @property
    def is_labelling(self) -> bool:
        """Whether its photos are labelled from nothing, and not recovered."""
        return (self.folder / LABELLING).exists()

    @property
    def masks(self) -> Path:
        """The folder of its masks."""
        return self.folder / MASKS

    @property
    def encoding(self) -> Encoding:
        """What the values in its masks mean."""
        return output_encoding(self.manifest.ignore_value)

    @property
    def photos(self) -> Path | None:
        """The folder of its photos, if that is known."""
        relative = self.manifest.photos_folder
        return None if relative is None else (self.folder / relative).resolve()

    @staticmethod
    def relative_to(folder: Path, path: Path) -> str:
        """A path as the manifest in `folder` stores it, so that it holds when both move together."""
        return os.path.relpath(path.resolve(), folder.resolve())

    def verdict(self, name: str) -> Verdict:
        """To paint on a mask is to correct it, and to delete one's own mask is to take the verdict back."""
        stored, state = self.entries[name].verdict, self.outputs.state(self.layout.mask(name))
        if state is State.FREE:
            return Verdict.OPEN if stored.has_own_mask else stored
        return stored if state is State.OWN or (self._overwrite and not stored.has_own_mask) else Verdict.CORRECTED

    def digest(self, name: str) -> str | None:
        """It changes with the photo's mask, and is None if there is none."""
        return mask_digest(self.layout.mask(name))

    def content(self, name: str) -> bytes | None:
        """The bytes of the photo's mask, if it has one."""
        path = self.layout.mask(name)
        return (path.read_bytes() or None) if path.is_file() else None

    def labels(self, name: str, shape: tuple[int, ...]) -> LabelMap | None:
        """The photo's mask at the photo's `shape`. One that was painted elsewhere may raise a `UserError`."""
        return read_mask(self.layout.mask(name), self.encoding, shape) if self.digest(name) else None

    def given(self, name: str) -> LabelMap | None:
        """The mask as it was given to `recover`."""
        return read_copy(self.layout.given(self.entries[name].key))

    def proposed(self, name: str) -> LabelMap | None:
        """The mask that `recover` made of it."""
        return read_copy(self.layout.proposed(self.entries[name].key))

    def has_given(self, name: str) -> bool:
        """Whether the photo came with a mask."""
        return bool((assessment := self.entries[name].assessment) and assessment.has_given)

    def can_reject(self, name: str) -> bool:
        """Not if the given mask is lost, as it is in a folder of release 0.1.0."""
        return not self.has_given(name) or self.layout.given(self.entries[name].key).exists()

    def soft_labels(self, name: str) -> Path | None:
        """Recovered masks lean towards shadow, so their probabilities teach instead, until a person has spoken."""
        assessment, path = self.entries[name].assessment, self.layout.probability(name)
        is_soft = assessment and assessment.has_soft_labels and self.verdict(name) is Verdict.OPEN
        return path if is_soft and self.outputs.state(path) is State.OWN else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and bring a folder of an earlier release up to date."""
        with self.outputs.locked():
            self.manifest = _stored(self.layout) or Manifest()
            if not self.layout.manifest.exists():
                migration.upgrade(self.layout, self.manifest, self.outputs)
            self.save()
            yield

    def reload(self) -> None:
        """Take in what another host has written."""
        self.manifest = read_manifest(self.layout)
        self.outputs.reload()

    def save(self) -> None:
        """Store the whole manifest."""
        write_manifest(self.layout, self.manifest)

    def judged(self, entry: ManifestEntry, verdict: Verdict, origin: str) -> ManifestEntry:
        """The entry with that verdict, which is then the latest of all."""
        self.manifest.serial += 1
        return entry._replace(verdict=verdict, origin=origin, serial=self.manifest.serial)

    def snapshot(self, name: str) -> Snapshot:
        """The photo's present state."""
        if (verdict := self.verdict(name)).has_own_mask:
            return Snapshot(verdict, content=self.content(name))
        return Snapshot(verdict, REVIEW if verdict is Verdict.OPEN else self.entries[name].origin)

    def judge(self, name: str, state: Snapshot, identity: Identity | None = None) -> None:
        """Store a verdict and the mask that follows from it, in one step."""
        path, (verdict, origin, content) = self.layout.mask(name), state
        if not verdict.has_own_mask:
            labels = self.proposed(name) if verdict is Verdict.OPEN else self.given(name)
            content = None if labels is None else encode_labels(labels, self.encoding)
        self.take_in(name)
        entry = self.judged(self.entries[name], verdict, origin)
        entry = entry._replace(identity=identity or entry.identity)
        if content != self.content(name):
            self.withdraw_exports()
            append_entry(self.layout, entry, if_mask=hashlib.sha256(content).hexdigest() if content else None)
            self.put_mask(path, content)
        self.entries[name] = entry
        append_entry(self.layout, entry)

    def take_in(self, name: str) -> None:
        """Store the verdict of a mask that was painted elsewhere, and keep a copy, so that its file may be replaced."""
        path = self.layout.mask(name)
        if (state := self.outputs.state(path)) is State.SPECIAL:
            raise UserError(f"{path}: is a folder, a link or a device, not a plain file. Replace it with a copy.")
        if state not in (State.FREE, State.OWN):
            self.entries[name] = self.judged(self.entries[name], Verdict.CORRECTED, REVIEW)
            append_entry(self.layout, self.entries[name])
            self.outputs.copy_aside(path)
            self.outputs.adopt(path)

    def put_mask(self, path: Path, content: bytes | None, photo: Path | None = None) -> None:
        """Write a mask's file, or remove it: an empty mask would claim that the photo has no shadow."""
        if content is None:
            self.outputs.remove(path)
        else:
            with self.outputs.writing(path, photo) as partial:
                partial.write_bytes(content)

    def propose(
        self,
        name: str,
        photo: Path,
        given: LabelMap | None,
        proposed: LabelMap | None,
        probability: UInt8[np.ndarray, "height width"] | None,
    ) -> LabelMap | None:
        """Store what `recover` made of a photo. Returns the mask that follows, unless that is the person's own."""
        entry = self.entries[name]
        for path, labels in ((self.layout.given(entry.key), given), (self.layout.proposed(entry.key), proposed)):
            if labels is None:
                path.unlink(missing_ok=True)
            else:
                write_png(path, labels)
        if probability is None:
            self.outputs.remove(self.layout.probability(name))
        else:
            with self.outputs.writing(self.layout.probability(name), photo) as partial:
                write_probability(partial, probability)
        if entry.verdict.has_own_mask:
            return None
        labels = proposed if entry.verdict is Verdict.OPEN else given
        self.put_mask(self.layout.mask(name), None if labels is None else encode_labels(labels, self.encoding), photo)
        return labels

    def begin_run(self) -> None:
        """Take away all that describes the set as a whole, since the masks are about to change."""
        for name in LISTINGS:
            self.outputs.remove(self.folder / name)
        self.withdraw_exports()
        self.manifest.run = None

    def choose_encoding(self, ignore_value: str | None) -> None:
        """Once a person has worked here, no value of the masks may change its meaning."""
        wanted = output_encoding(ignore_value)
        if not any(e.origin == REVIEW or self.verdict(e.name).has_own_mask for e in self.entries.values()):
            self.manifest.ignore_value = wanted.void_value
        elif self.encoding == PLAIN != wanted:
            self.manifest.ignore_value = wanted.void_value if {*PLAIN.classes} < {*wanted.classes} else GREY_VOID

    def exports(self, asked: Sequence[str] = ()) -> Exports:
        """Those that are asked for, and all that have been written here before."""
        withdrawn = [name for name, writer in WRITERS.items() if (self.layout.outdated / writer.root).exists()]
        return Exports(self.outputs, [*asked, *withdrawn])

    def withdraw_exports(self) -> None:
        """Move the exports out of sight, so that none is ever older than the masks."""
        for path in chain.from_iterable(map(Exports(self.outputs).written, WRITERS)):
            self.outputs.remove(path, to=self.layout.outdated / path.relative_to(self.folder))
            with suppress(OSError):
                os.removedirs(path.parent)


def _stored(layout: Layout) -> Manifest | None:
    return read_manifest(layout) if layout.manifest.exists() else migration.earlier_manifest(layout)
