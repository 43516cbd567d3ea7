"""Safetensors files that notice damage: they hold a checksum of their arrays and their metadata."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from jshadow.errors import UserError
from jshadow.io.outputs import atomic_path

Arrays = dict[str, np.ndarray]

_CHECKSUM = "jshadow.sha256"  # An array, since safetensors writes several keys of metadata in a random order.


def digest_arrays(arrays: Mapping[str, np.ndarray], metadata: Mapping[str, str] | None = None) -> str:
    """SHA-256 of the names, types, shapes and values. Unlike a file's, it survives saving again."""
    digest = hashlib.sha256(json.dumps(metadata or {}, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file atomically, with a checksum of its content."""
    stored = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    stored[_CHECKSUM] = np.frombuffer(bytes.fromhex(digest_arrays(stored, metadata)), np.uint8)
    with atomic_path(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            safetensors.numpy.save_file(stored, partial, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        partial.chmod(mode)  # safetensors would let only the owner read it.


def read_tensors(path: Path) -> tuple[Arrays, dict[str, str]]:
    """The arrays and the metadata. In a file without a checksum, damage shows only as a value that is no number."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(f"{path}: damaged, or not a model: it cannot be read ({error}).") from error
    checksum = arrays.pop(_CHECKSUM, None)
    if checksum is not None and checksum.tobytes().hex() != digest_arrays(arrays, metadata):
        raise UserError(f"{path}: damaged, since its checksum does not match. Restore it from a copy, or train again.")
    if checksum is None and not all(np.isfinite(array).all() for array in arrays.values()):
        raise UserError(f"{path}: damaged, since it holds values that are no numbers.")
    return arrays, metadata
