"""`tfds:NAME[:SPLIT]`: a split of a TensorFlow Datasets set, as a folder that every command can read."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jshadow.errors import UserError
from jshadow.io.images import read_photo, write_png
from jshadow.parallel import thread_map

ALIASES = {"sbu": "sbu_shadow"}
MASK_FEATURES = ("mask", "shadow_mask", "segmentation_mask")
EXPORTS = "jshadow-export-v1"


def export_folder(spec: str) -> Path:
    """Prepare the set if need be, and write the split's images/ and masks/ once, beside its records."""
    name, _, split = spec.partition(":")
    split = split or "train"
    builder = _prepared(ALIASES.get(name, name))
    features = builder.info.features
    mask_feature = next((key for key in MASK_FEATURES if key in features), None)
    if "image" not in features or mask_feature is None:
        raise UserError(f"tfds:{name}: needs the features image and one of {', '.join(MASK_FEATURES)}.")
    folder = Path(builder.data_dir, EXPORTS, hashlib.sha256(split.encode()).hexdigest()[:16])
    if folder.is_dir():
        return folder
    try:
        source = builder.as_data_source(split)
    except (AssertionError, KeyError, NotImplementedError, ValueError) as error:
        raise UserError(f"tfds:{spec}: cannot read the split {split} ({error})") from error
    try:
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            partial = Path(scratch, "split")
            records = ((index, source[index]) for index in _indices(builder.info.splits[split], len(source)))
            list(thread_map(lambda record: _write(partial, *record, mask_feature), records))
            if not folder.is_dir():  # Another host may have finished first.
                partial.rename(folder)
    except OSError as error:
        raise UserError(f"{folder}: cannot write ({error.strerror}). Check TFDS_DATA_DIR.") from error
    return folder


def _prepared(name: str) -> Any:
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise UserError("tfds: datasets need TensorFlow Datasets: pip install 'jshadow[tfds]'.") from error
    from jshadow.datasets import tfds_builders  # noqa: F401  (registers SBU and ISTD)

    # Otherwise every builder asks Google Cloud Storage for metadata, and waits long where it cannot.
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    # TFDS installs ArrayRecord on Linux alone.
    file_format = "array_record" if find_spec("array_record") else "parquet"
    try:
        with redirect_stdout(sys.stderr):  # TFDS reports its progress where --json writes.
            builder = tfds.builder(name, data_dir=os.getenv("TFDS_DATA_DIR"), file_format=file_format)
            builder.download_and_prepare()
    except UserError:
        raise
    except tfds.core.DatasetNotFoundError as error:
        raise UserError(f"tfds:{name}: no such dataset. jshadow adds sbu and istd to those of TFDS.") from error
    except Exception as error:  # A builder can fail in any way: an archive, a download, a missing library.
        raise UserError(f"tfds:{name}: cannot be prepared ({error})") from error
    return builder


def _indices(split: Any, count: int) -> Sequence[int]:
    """The split's records among the `count` of its source, which for Parquet holds whole shards even for a slice."""
    if count == split.num_examples:
        return range(count)
    indices, start = [], 0
    for part in split.file_instructions:
        indices += list(range(start + part.skip, start + part.skip + part.take))
        start += part.examples_in_shard
    return indices


def _write(folder: Path, index: int, record: Mapping[str, Any], mask_feature: str) -> None:
    name = record.get("name")
    # Only the last part of a name is used, so that no record can write outside the folder.
    stem = Path(name.decode()).name if isinstance(name, bytes) else f"{index:06}"
    write_png(folder / "images" / f"{stem}.png", read_photo(record["image"]))
    write_png(folder / "masks" / f"{stem}.png", record[mask_feature].reshape(record["image"].shape[:2]))
