"""The output folder of `recover`, as the other commands read it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

MASKS, PROBABILITIES, SUMMARY = "masks", "probabilities", "summary.json"


class Recovery(NamedTuple):
    folder: Path
    photos: Path | None  # Version 0.1.0 did not note them.
    ignore_value: str | None

    @property
    def masks(self) -> Path:
        return self.folder / MASKS


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of a finished recovery, or an empty dictionary."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and "recovery_format" in summary else {}


def recovery_around(path: Path) -> Recovery | None:
    """The finished recovery that `path` is, or whose `masks` folder it is."""
    folder = path.parent if path.name == MASKS and not (path / SUMMARY).exists() else path
    if not (summary := read_summary(folder)):
        return None
    photos = folder / summary["photos_folder"] if "photos_folder" in summary else None
    return Recovery(folder, photos and photos.resolve(), summary.get("ignore_value"))
