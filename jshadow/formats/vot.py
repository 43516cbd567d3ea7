"""VOT's and OTB's text files, which follow one object with a line a frame."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from jshadow.errors import UserError
from jshadow.formats.annotation import Annotation, Shape, as_points, envelope
from jshadow.formats.document import Document
from jshadow.io.reading import reading

NAME = "VOT and OTB"
FILES = ("groundtruth.txt", "groundtruth*.txt")  # In a sequence's folder.
_SEPARATOR = re.compile(r" ?[,;] ?| ")


def sniff(document: Document) -> bool:
    """Whether it is one text file for all frames."""
    return document.frames is not None and document.folder is None and document.json is document.xml is None


def read(documents: Iterable[Document]) -> Iterator[Annotation]:
    """A line is a box or four corners. Zeros, NaN or nothing stand for a frame without the object."""
    (document,) = documents
    frames, lines = document.frames or [], lines_of(document)
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line]
    # Blank lines are frames with no object only if that reading gives each frame one line.
    if len(numbered) < len(frames) <= len(lines) and not any(lines[len(frames) :]):
        numbered = list(enumerate(lines[: len(frames)], 1))
    tracks = []
    for number, line in numbered:
        with reading(f"{document.path}, line {number}"):
            tracks.append(_shapes(np.array(numbers_in(line)), f"line {number}"))
    if len(tracks) != len(frames):
        raise UserError(
            f"{document.path}: has {len(tracks)} boxes for {len(frames)} frames. Each frame needs one line; "
            "write 0,0,0,0 where there is no object."
        )
    return (Annotation(document.path, name, shapes) for name, shapes in zip(frames, tracks, strict=True))


def lines_of(document: Document) -> list[str]:
    """A spreadsheet saves an empty row as its separators, which are taken off."""
    return [line.strip().rstrip(",; \t") for line in document.text.splitlines()]


def numbers_in(line: str) -> list[float]:
    """They stand between commas, semicolons or spaces."""
    if "," in line and re.search(r"[;\t]|\d +\d", line):
        raise ValueError(f"{line[:80]!r} mixes commas with another separator. Write decimals with a point")
    return [float(field.strip('"')) for field in _SEPARATOR.split(" ".join(line.split()) or "0")]


def _shapes(values: np.ndarray, place: str) -> list[Shape]:
    if not values.any() or np.isnan(values).all():
        return []
    if len(values) == 4:
        return [Shape("", [*values[:2], *(values[:2] + values[2:])], place=place)]
    if len(values) == 8:
        return [Shape("", envelope(as_points(values)), place=place)]
    raise ValueError(f"has {len(values)} numbers, not 4 (x, y, width, height) or 8 (four corners)")
