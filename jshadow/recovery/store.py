"""Finished work on disk, filed under a hash of everything that it depends on, so it is never stale."""

import hashlib
import zipfile
import zlib
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from jshadow.data.outputs import atomic_path

Arrays = Mapping[str, Any]

_WORK_VERSION = f"1/{version('jshadow')}"  # Raise the first number when a stage's output changes.


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, stage: str, key: str) -> Arrays | None:
        """None if the entry is missing, or fails the archive's checksum."""
        try:
            with self._path(stage, key).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                return dict(archive)
        except (OSError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error):
            return None

    def save(self, stage: str, key: str, arrays: Arrays, compress: bool = False) -> None:
        with atomic_path(self._path(stage, key)) as partial:
            (np.savez_compressed if compress else np.savez)(partial, allow_pickle=False, **arrays)

    def fetch(self, stage: str, key: str, compute: Callable[[], Arrays], compress: bool = False) -> Arrays:
        arrays = self.load(stage, key)
        if arrays is None:
            self.save(stage, key, arrays := compute(), compress)
        return arrays

    def _path(self, stage: str, key: str) -> Path:
        return self.folder / stage / f"{digest(_WORK_VERSION, key)}.npz"
