"""The output folder of `recover` or `review`, as the other commands read it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from jshadow.formats.masks import Encoding, output_encoding
from jshadow.formats.masks.histogram import value_histogram
from jshadow.formats.masks.infer import infer_encoding
from jshadow.formats.masks.raw import read_raw

MASKS, PROBABILITIES, CHANGES = "masks", "probabilities", "changes"
SUMMARY, RANKING = "summary.json", "changes.csv"
LABELLING = "labelling.json"  # It takes the summary's place in a folder that was labelled from nothing.


class Recovery(NamedTuple):
    """A folder that `recover` or `review` wrote, seen as a dataset."""

    folder: Path
    photos: Path | None  # Version 0.1.0 did not note them.
    ignore_value: str | None

    @property
    def masks(self) -> Path:
        """The folder of its masks."""
        return self.folder / MASKS


def mask_path(out: Path, name: str) -> Path:
    """Where a recovery folder keeps that photo's mask."""
    return out / MASKS / f"{name}.png"


def changes_path(out: Path, name: str) -> Path:
    """Where a recovery folder keeps the picture of that photo's changes."""
    return out / CHANGES / f"{name}.png"


def written_convention(path: Path, ignore_value: str | None) -> Encoding:
    """How to read a mask of such a folder, which a person may have saved again with a paint program."""
    if ignore_value is None:
        return infer_encoding({path: value_histogram(read_raw(path))})
    return output_encoding(ignore_value)


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of a finished recovery, or an empty dictionary."""
    return _read_marked(folder / SUMMARY, "recovery_format")


def read_labelling(folder: Path) -> dict[str, Any]:
    """What `review` noted about a folder of new labels."""
    return _read_marked(folder / LABELLING, "labelling_format")


def recovery_around(path: Path) -> Recovery | None:
    """The finished recovery or the labelling that `path` is, or whose `masks` folder it is."""
    is_masks = path.name == MASKS and not ((path / SUMMARY).exists() or (path / LABELLING).exists())
    folder = path.parent if is_masks else path
    if not (summary := read_summary(folder) or read_labelling(folder)):
        return None
    photos = folder / summary["photos_folder"] if "photos_folder" in summary else None
    return Recovery(folder, photos and photos.resolve(), summary.get("ignore_value"))


def _read_marked(path: Path, key: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) and key in content else {}
