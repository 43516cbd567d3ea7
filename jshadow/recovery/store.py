"""Where finished work is kept: named tuples of arrays, filed under a hash of all that they depend on."""

import io
import mmap
import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from jshadow.io.outputs import atomic_path

Record = TypeVar("Record", bound=tuple)

_CHECKSUM_BYTES = 4
_PREAMBLE_BYTES = 10  # Of an `.npy` file. Its header follows, and ends with a line break.
_ENTRY = re.compile(r"([0-9a-f]{32}|\.partial-[0-9a-f]{32})\.np[yz]")


class Store(Protocol):
    """Keeps the results of steps, which are named tuples of arrays, under keys."""

    wanted: set[str]  # Every entry that this run has asked about, whether it was there or not.

    def holds(self, kind: type[Record], key: str) -> bool:
        """Whether that record has been saved."""

    def load(self, kind: type[Record], key: str) -> Record:
        """A record that has been saved."""

    def save(self, key: str, record: tuple) -> None:
        """Keep a record under the key, beside those of other kinds."""

    def prune(self, wanted: Iterable[str]) -> None:
        """Delete all other entries."""


class MemoryStore:
    """For a run that touches no file."""

    def __init__(self) -> None:
        self._records: dict[tuple[type, str], Any] = {}
        self.wanted: set[str] = set()

    def holds(self, kind: type[Record], key: str) -> bool:
        return (kind, key) in self._records

    def load(self, kind: type[Record], key: str) -> Record:
        return self._records[kind, key]

    def save(self, key: str, record: tuple) -> None:
        self._records[type(record), key] = record

    def prune(self, wanted: Iterable[str]) -> None:
        """Nothing here is older than the run."""


class FolderStore:
    """One `.npy` file an entry, followed by its checksum.

    Entries are memory-mapped, so the system keeps them in memory while they fit, and a stage reads only the fields
    that it uses.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.wanted: set[str] = set()

    def holds(self, kind: type[Record], key: str) -> bool:
        """False too for an entry that is damaged."""
        self.wanted.add(name := _name(kind, key))
        try:
            content = memoryview((self.folder / name).read_bytes())
        except FileNotFoundError:
            return False
        return len(content) > _CHECKSUM_BYTES and _checksum(content[:-_CHECKSUM_BYTES]) == content[-_CHECKSUM_BYTES:]

    def load(self, kind: type[Record], key: str) -> Record:
        # `np.load` would parse the header each time, which takes a fifth of the time that threads cannot share.
        with open(f"{self.folder}/{_name(kind, key)}", "rb", buffering=0) as file:  # noqa: PTH123
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = content.find(b"\n", _PREAMBLE_BYTES) + 1
        stored = np.ndarray((), _layout(content[:start]), content, start)
        return kind(*(stored[field] for field in kind._fields))  # type: ignore[attr-defined]

    def save(self, key: str, record: tuple) -> None:
        arrays = {field: np.asarray(value) for field, value in record._asdict().items()}  # type: ignore[attr-defined]
        stored = np.empty((), [(field, array.dtype, array.shape) for field, array in arrays.items()])
        for field, array in arrays.items():
            stored[field] = array
        content = b"".join([_header(stored.dtype), stored.reshape(1).view(np.uint8).data])
        with atomic_path(self.folder / _name(type(record), key)) as partial, partial.open("wb") as file:
            file.writelines([content, _checksum(content)])

    def prune(self, wanted: Iterable[str]) -> None:
        """Delete all other entries, and any that a killed run left half written."""
        kept = set(wanted)
        for path in self.folder.glob("*/*"):
            if _ENTRY.fullmatch(path.name) and f"{path.parent.name}/{path.name}" not in kept:
                path.unlink()
        for stage in self.folder.iterdir():
            if stage.is_dir() and not any(stage.iterdir()):
                stage.rmdir()


def _name(kind: type, key: str) -> str:
    return f"{kind.__name__.lower()}/{key}.npy"


@lru_cache
def _header(layout: np.dtype) -> bytes:
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), np.lib.format.header_data_from_array_1_0(np.empty((), layout))
    )
    return file.getvalue()


@lru_cache(maxsize=4096)  # Records of varying length each have their own.
def _layout(header: bytes) -> np.dtype:
    np.lib.format.read_magic(file := io.BytesIO(header))
    return np.lib.format.read_array_header_1_0(file)[2]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
