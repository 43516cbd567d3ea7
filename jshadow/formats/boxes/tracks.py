"""The text files of tracking benchmarks: OTB's and VOT's, with a line a frame, and MOT's, with a line a box."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jshadow.errors import UserError
from jshadow.formats.boxes.entries import Entry, Marked, checked_box, envelope, read_text
from jshadow.io.reading import blaming

_MOT_COLUMNS = (6, 7, 9, 10)  # Eight are VOT's four corners.
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")


def is_mot(text: str) -> bool:
    """Whether the first line has as many columns as a MOT file's."""
    first = text.strip().partition("\n")[0].strip(",; \t\r")
    return len(_SEPARATOR.split(first)) in _MOT_COLUMNS and not re.search(r"[;\t].*,|,.*[;\t]", first)


def read_mot(path: Path, names: Sequence[str]) -> list[Entry]:
    """Lines of frame, track, left, top, width and height, and then perhaps whether it counts, its class and more."""
    listed = path.with_name("labels.txt")
    classes = (
        dict(enumerate(map(str.strip, read_text(listed).splitlines()), 1))
        if listed.is_file() and listed != path
        else {}
    )
    entries = [Entry(name, []) for name in names]
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip(",; \t"):
            continue
        with blaming(f"{path}, line {number}, read as MOT"):
            values = _numbers(line.strip())
            if len(values) not in _MOT_COLUMNS:
                raise ValueError(f"has {len(values)} numbers, not 6, 7, 9 or 10")
            frame, _, left, top, width, height = values[:6]
            if not (frame.is_integer() and 1 <= frame <= len(names)):
                raise ValueError(f"is of frame {frame:g}, but the frames count from 1 to {len(names)}")
            box = checked_box(left - 1, top - 1, left - 1 + width, top - 1 + height)  # Pixels count from 1 too.
            label = classes.get(int(values[7]), f"{values[7]:g}") if len(values) == 9 else ""
            is_ignored = len(values) > 6 and values[6] == 0
            entries[int(frame) - 1].objects.append(Marked(None if is_ignored else label, box, is_ignored))
    return entries


def read_track(path: Path, names: Sequence[str]) -> list[Entry]:
    """The boxes of a single object's track, which has a line for each frame."""
    # A spreadsheet saves an empty row as its separators.
    lines = [line.strip() if line.strip(",; \t\r\n") else "" for line in io.StringIO(read_text(path))]
    # Blank lines are frames with no object only if that reading gives each frame one line.
    if len(lines) < len(names) or any(lines[len(names) :]) or sum(map(bool, lines)) == len(names):
        numbered = [(number, line) for number, line in enumerate(lines, 1) if line]
    else:
        numbered = list(enumerate(lines[: len(names)], 1))
    tracks = []
    for number, line in numbered:
        with blaming(f"{path}, line {number}"):
            tracks.append(_read_track_line(line))
    if len(tracks) != len(names):
        raise UserError(
            f"{path}: has {len(tracks)} boxes for {len(names)} frames. Each frame needs one line; "
            "write 0,0,0,0 where there is no object."
        )
    return [Entry(name, objects) for name, objects in zip(names, tracks, strict=True)]


def _read_track_line(line: str) -> list[Marked]:
    values = np.array(_numbers(line))
    if not values.any() or np.isnan(values).all():
        return []
    if len(values) == 4:
        return [Marked("", checked_box(*values[:2], *(values[:2] + values[2:])))]
    if len(values) == 8:
        return [Marked("", envelope(values))]
    raise ValueError(f"has {len(values)} numbers, not 4 (x, y, width, height) or 8 (four corners)")


def _numbers(line: str) -> list[float]:
    if "," in line and re.search(r"[;\t]|\d +\d", line):
        raise ValueError(f"{line!r} mixes commas with another separator. Write decimals with a point")
    return [float(field.strip('"')) for field in _SEPARATOR.split(line.rstrip(",; ") or "0")]
