"""Files that are either whole or absent. `output_folder` decides whether one may be written at all."""

import csv
import errno
import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jshadow.errors import UserError, note

PARTIAL, LOCK, RECORD = ".partial-", ".lock", ".jshadow"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)  # As Lustre, NFS and FUSE answer `flock`.


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffix, which becomes `path` if the block succeeds."""
    if path.name.startswith(PARTIAL):  # An outer call will name the real file if this fails.
        yield path
        return
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"{path}: cannot write ({error.strerror or error}). Free some space or choose another output."
        ) from error


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Any) -> None:
    """Write JSON atomically. NaN is refused, since other parsers cannot read it."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a table atomically, with the first row's keys as its header."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({column: inert(value) for column, value in row.items()} for row in rows)


def inert(value: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if an output file or folder is an input file, or a folder that holds one."""
    targets = {path.resolve(): path for path in outputs}
    for path in inputs if targets else ():
        # A link is lost if its own folder is written to, and its content if the target's is.
        for place in {path.resolve(), path.parent.resolve() / path.name}:
            for target in targets.keys() & {place, *place.parents}:
                raise UserError(f"{targets[target]}: writing here could overwrite the input {path}.")


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other runs out. The lock ends with the process, however that ends."""
    lock = FileLock(folder / LOCK, timeout=0, fallback_to_soft=False)  # A soft lock could outlive a kill.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise UserError(f"{folder}: another run is writing here. Wait, or choose another output.") from error
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise UserError(f"{folder}: cannot write ({error.strerror}). Choose another output.") from error
        note(f"{folder}: its file system has no locks, so nothing keeps a second run out. Start only one.")
    try:
        yield
    finally:
        lock.release()
