"""The one policy for outputs: a command replaces only what it wrote, at that path, and nobody has changed since."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile

from jshadow.errors import UserError, note, raise_together
from jshadow.io.migration import earlier_outputs
from jshadow.io.outputs import atomic_path, file_digest, lock_folder, refuse_overwriting
from jshadow.io.record import RECORD, Entry, Record

_REFUSALS_LISTED = 5


class State(Enum):
    """Whose file lies at an output's path."""

    FREE = auto()  # Nothing is there, or an empty file such as `mktemp` leaves.
    OWN = auto()  # As this command wrote it.
    EDITED = auto()  # This command wrote it, and it has changed since.
    FOREIGN = auto()  # A person or another command wrote it.
    SPECIAL = auto()  # A folder, a link or a device.


class OutputFolder:
    """Where `command` writes. With `overwrite`, a file in the way moves to `.jshadow/replaced/`, and so is not lost.

    Call `check` before the long work, and `writing` for each file, within `locked` if there are several.
    """

    def __init__(self, folder: Path, command: str, overwrite: bool = False) -> None:
        self.folder, self.command, self.overwrite = folder, command, overwrite
        self.kept: set[Path] = set()  # Edited files that this run would otherwise have replaced or removed.
        self._aside = folder / RECORD / "replaced" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self._source_digest = lru_cache(file_digest)  # A video is the source of many files.
        self.reload()

    def reload(self) -> None:
        """Read the folder's record again, and adopt the outputs of versions that kept none."""
        self._record = Record.read(self.folder)
        self._is_migrated = False
        if self.command not in self._record.commands():
            for path, is_untouched in earlier_outputs(self.folder, self.command):
                if self._record.get(path) is None:
                    entry = Entry(self.command, [file_digest(path)] if is_untouched else [])
                    self._record.put(path, entry, is_stored=False)
                    self._is_migrated = True

    def holds(self, path: Path) -> bool:
        """Whether this command once wrote the file that is at `path`, edited or not."""
        entry = self._record.get(path)
        return entry is not None and entry.command == self.command and path.is_file()

    def source_of(self, path: Path) -> Path | None:
        """The photo that this command made that file from, where it then lay."""
        entry = self._record.get(path)
        return Path(os.path.normpath(self.folder / entry.source)) if entry and entry.source else None

    def results_in(self, inputs: Path) -> Callable[[Path], bool]:
        """A test for this command's earlier results, where the output folder lies inside a folder of `inputs`."""
        folder, around = self.folder.resolve(), inputs.resolve()
        if around not in folder.parents:
            return lambda path: False
        seen_as = inputs / folder.relative_to(around)
        return lambda path: path.is_relative_to(seen_as) and self.holds(self.folder / path.relative_to(seen_as))

    def state(self, path: Path) -> State:
        """Whose file lies at that path, judged by its content."""
        if not os.path.lexists(path):
            return State.FREE
        if path.is_symlink() or not path.is_file():
            return State.SPECIAL
        entry = self._record.get(path)
        if entry is not None and entry.command == self.command and file_digest(path) in entry.digests:
            return State.OWN
        if not path.stat().st_size:
            return State.FREE
        return State.EDITED if self.holds(path) else State.FOREIGN

    def check(self, targets: Mapping[Path, Path | None], inputs: Iterable[Path], keep_edits: bool = True) -> None:
        """Refuse to start if any target is in the way. Each maps to the photo that it is made from, if there is one.

        Without `keep_edits`, an edited target is in the way too: the run would be pointless without that file.
        """
        refuse_overwriting(targets, inputs)
        refusals = (self._refusal(path, source, self.state(path), keep_edits) for path, source in targets.items())
        raise_together(list(filter(None, refusals)), _REFUSALS_LISTED)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and say in the end which files were kept or moved."""
        with lock_folder(self.folder):
            self.reload()
            self._record.compact()
            if self._is_migrated:  # That release did not record its tables and reports, so they may hold notes.
                for path in filter(self.holds, set(self.folder.iterdir()) - set(self.folder.glob("*.png"))):
                    self.copy_aside(path)
            yield
        if self.kept:
            note(
                f"Kept {len(self.kept)} edited file(s) as they are, such as {min(self.kept)}. "
                "Delete one to have it written again."
            )

    @contextmanager
    def writing(self, path: Path, source: Path | None = None) -> Iterator[Path]:
        """Yield a path to write to. What is written there becomes `path`, unless a person has edited that."""
        try:
            with atomic_path(path) as partial:
                yield partial
                entry = Entry(self.command, [file_digest(partial)], *self._identify(source))
                # Only now, since a person may have saved the file while the command ran.
                old_digests = self._make_room(path, source, entry.digests[0])
                # Whichever side of the renaming a kill falls on, the file must count as our own.
                self._record.put(path, entry._replace(digests=entry.digests + old_digests))
        except _EditKept:
            self.kept.add(path)
            return
        if old_digests:
            self._record.put(path, entry)

    def adopt(self, path: Path, source: Path | None = None) -> None:
        """Count the file that is at `path` as this command's own, made from `source`."""
        self._record.put(path, Entry(self.command, [file_digest(path)], *self._identify(source)))

    def copy_aside(self, path: Path) -> Path:
        """Keep a copy of a person's file that is about to be replaced. Returns the folder of such copies."""
        target = self._aside / path.relative_to(self.folder)
        with atomic_path(
            target.with_stem(f"{path.stem}.{file_digest(path)[:8]}") if target.exists() else target
        ) as copy:
            shutil.copyfile(path, copy)
        return self._aside

    def remove(self, path: Path, to: Path | None = None) -> None:
        """Delete a file that is out of date, or move it `to` a free path, if it is this command's own."""
        state = self.state(path)
        if state is State.OWN and to is None:
            path.unlink()
        elif state is State.OWN and to is not None:
            to.parent.mkdir(parents=True, exist_ok=True)
            path.rename(to)
        elif state is State.EDITED and self.overwrite:
            self._move_aside(path)
        elif state is State.EDITED:
            self.kept.add(path)

    def _make_room(self, path: Path, source: Path | None, new_digest: str) -> list[str]:
        """Raise unless `path` may now be replaced. Returns the digest of what stays there until then, if anything."""
        state = self.state(path)
        if refusal := self._refusal(path, source, state, keep_edits=True):
            raise UserError(refusal)
        if state is State.FREE:
            return []
        old_digest = file_digest(path)
        if old_digest == new_digest:
            return []
        if state is State.OWN and not self._other_source(path, source):
            return [old_digest]
        if not self.overwrite:
            raise _EditKept
        self._move_aside(path)
        return []

    def _refusal(self, path: Path, source: Path | None, state: State, keep_edits: bool) -> str | None:
        if state is State.SPECIAL:
            return f"{path}: is a folder, a link or a device, not a plain file. Choose another output."
        if state is State.FREE or self.overwrite:
            return None
        if state is State.FOREIGN:
            cause = f"exists already, and `jshadow {self.command}` did not write it"
        elif other := self._other_source(path, source):
            cause = f"was made from {other}, not from {source}"
        elif state is State.EDITED and not keep_edits:
            cause = f"has been edited since `jshadow {self.command}` wrote it"
        else:
            return None
        return f"{path}: {cause}. Move it, or choose another output."

    def _identify(self, source: Path | None) -> tuple[str | None, str | None]:
        if source is None:
            return None, None
        return Path(os.path.relpath(source.absolute(), self.folder.absolute())).as_posix(), self._source_digest(source)

    def _other_source(self, path: Path, source: Path | None) -> str | None:
        """The photo that `path` was made from, if it is not `source`. A photo may move or change, but not both."""
        entry = self._record.get(path)
        if entry is None or entry.source is None or source is None:
            return None
        name, digest = self._identify(source)
        if name == entry.source or digest == entry.source_digest:
            return None
        return os.path.normpath(self.folder / entry.source)

    def _move_aside(self, path: Path) -> None:
        target = self._aside / path.relative_to(self.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
        note(f"What --overwrite replaced is in {self._aside}.")


class _EditKept(Exception):
    """Leaves `atomic_path` without replacing the file."""


class OutputFile:
    """A result that is one file, in a folder that other runs may use too."""

    def __init__(self, path: Path, folder: OutputFolder) -> None:
        self.path, self._folder = path, folder

    @classmethod
    def checked(cls, path: Path, command: str, inputs: Iterable[Path], overwrite: bool = False) -> "OutputFile":
        """Refuses at once a path that could not be written when the work is done."""
        folder = OutputFolder(path.parent, command, overwrite)
        folder.check({path: None}, inputs, keep_edits=False)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise UserError(f"{path}: cannot write ({error.strerror}). Choose another output.") from error
        return cls(path, folder)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a temporary path, whose file then takes the output's place."""
        with self._folder.writing(self.path) as partial:
            yield partial
        if self._folder.kept:
            raise UserError(f"{self.path}: was edited while the command ran, and is kept. Choose another output.")
