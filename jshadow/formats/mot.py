"""MOT's text file, with a line a box: frame, track, left, top, width, height, and then a flag, a class and more."""

from collections.abc import Iterable

from jshadow.formats import vot
from jshadow.formats.annotation import Annotation, Shape
from jshadow.formats.document import Document
from jshadow.io.reading import read_text, reading

NAME = "MOT"
FILES = ("gt.txt", "gt/gt.txt")  # In a sequence's folder.
_COLUMNS = range(6, 11)
_FLAG, _CLASS = 6, 7


def sniff(document: Document) -> bool:
    """Whether it is one text file of six to ten columns. Eight are VOT's corners, unless they count as MOT's do."""
    if not vot.sniff(document):
        return False
    rows = list(_rows(document).values())
    if not all(len(row) == 8 and row[0].is_integer() and row[1].is_integer() for row in rows):
        return len(rows[0]) in _COLUMNS and len(rows[0]) != 8
    is_counting = len(rows) > 1 and [row[0] for row in rows] == list(range(1, len(rows) + 1))
    are_flagged = all(row[0] >= 1 and -1 <= row[_FLAG] <= 1 for row in rows)
    return is_counting or (bool(rows) and are_flagged and not any(map(document.path.match, vot.FILES)))


def read(documents: Iterable[Document]) -> list[Annotation]:
    """A box whose flag is 0 is an ignored one. The classes' names come from labels.txt."""
    (document,) = documents
    rows, listed = _rows(document), document.path.with_name("labels.txt")
    names = read_text(listed).splitlines() if listed.is_file() and listed != document.path else []
    # Where MOT15 has a place in the world, or −1, later files have the class.
    column = [row[_CLASS] for row in rows.values() if len(row) > _CLASS]
    has_classes = all(value.is_integer() for value in column) and max(column, default=-1) >= 0
    annotations = [Annotation(document.path, name, may_overhang=True) for name in document.frames or []]
    for number, row in rows.items():
        with reading(f"{document.path}, line {number}, read as MOT"):
            if len(row) not in _COLUMNS:
                raise ValueError(f"has {len(row)} numbers, not 6 to 10")
            frame, _, left, top, width, height = row[:6]
            if not (frame.is_integer() and 1 <= frame <= len(annotations)):
                raise ValueError(f"is of frame {frame:g}, but the frames count from 1 to {len(annotations)}")
            kind = int(row[_CLASS]) if has_classes else None
            label = "" if kind is None else names[kind - 1].strip() if 1 <= kind <= len(names) else str(kind)
            is_ignored = row[_FLAG : _FLAG + 1] == [0]
            box = (left - 1, top - 1, left - 1 + width, top - 1 + height)  # Pixels count from 1 too.
            shape = Shape(None if is_ignored else label, box, place=f"line {number}", is_ignored=is_ignored)
            annotations[int(frame) - 1].shapes.append(shape)
    return annotations


def _rows(document: Document) -> dict[int, list[float]]:
    rows = {}
    for number, line in enumerate(vot.lines_of(document), 1):
        if line:
            with reading(f"{document.path}, line {number}"):
                rows[number] = vot.numbers_in(line)
    return rows
