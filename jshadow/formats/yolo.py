"""YOLO's text files, one a photo. A line is a class, and then a box or a polygon in shares of the photo's sides.

Keypoints may follow a box, and a prediction may end with its confidence and its track's id. No single line shows
which of these it holds, so the whole set decides.
"""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from jshadow.errors import UserError
from jshadow.formats.annotation import Annotation, ClassNames, Files, Labelled, Shape, envelope
from jshadow.formats.document import Document
from jshadow.formats.polygons import fill_polygons, trace_pieces
from jshadow.io.images import read_photo, write_png
from jshadow.io.outputs import write_text
from jshadow.io.reading import read_text, reading

NAME = "YOLO"
MAX_CLASSES = 100_000
MAX_YAML_BYTES = 1_000_000
_LISTS = re.compile(r"(classes|labels|train|val|valid|test|readme.*)\.txt", re.IGNORECASE)
_DECLARES = re.compile(r"""^[ {]*["']?(names|nc)["']? *:""", re.MULTILINE)


class _Declaration(NamedTuple):
    names: dict[int, str]
    has_keypoints: bool | None = None  # None unless a YAML file says.


class _Line(NamedTuple):
    place: str
    number: int  # Of the class.
    values: np.ndarray
    last_id: int  # The last field, if it is spelled as a track's id could be. Otherwise 0.


def sniff(document: Document) -> bool:
    """Whether it is a text file in a folder."""
    return bool(document.folder) and document.path.suffix.lower() == ".txt"


def read(documents: Iterable[Document]) -> Iterator[Annotation]:
    """The classes come from the nearest declaration above the labels."""
    files = [(each.path, each.name, each.folder, list(_lines(each))) for each in documents if not _is_list(each)]
    if not files:
        return
    folder, lines = Path(str(files[0][2])), [line for *_, some in files for line in some]
    names, has_keypoints = _declaration(folder)
    are_boxes = has_keypoints or _have_keypoints(folder, lines, is_declared=has_keypoints is not None)
    are_tracked = not are_boxes and _have_ids(folder, lines)
    classes = tuple(names.values())
    for path, name, _, some in files:
        shapes = []
        for line in some:
            with reading(f"{path}, {line.place}, read as {NAME}"):
                if names and line.number not in names:
                    raise ValueError(f"has class {line.number}, which is none of the {len(names)} declared")
                count = len(line.values) - (are_tracked and line.last_id > 0)
                values = line.values[: 4 if are_boxes else max(count // 2 * 2, 4)]
                shapes.append(_shape(names.get(line.number, str(line.number)), values, line.place))
        yield Annotation(path, name, shapes, classes=classes, is_relative=bool(shapes))


def is_own_layout(photos: Path, labels: Path) -> bool:
    """Whether Ultralytics would look for those photos' labels there. It takes a photo without a file as background."""
    before, found, after = f"{photos.absolute().as_posix()}/".rpartition("/images/")
    return bool(found) and Path(f"{before}/labels/{after}").resolve() == labels.resolve()


def write(items: Sequence[Labelled], classes: ClassNames) -> Files:
    """A dataset for Ultralytics, with a polygon for each piece. It reads JPEG as it is, and the rest becomes PNG."""
    declaration = {"train": "images", "val": "images", "names": dict(enumerate(classes.values()))}
    files: Files = [("data.yaml", lambda path: write_text(path, yaml.safe_dump(declaration, allow_unicode=True)))]
    for item in items:
        if item.photo and item.photo.suffix.lower() in (".jpg", ".jpeg"):
            files.append((f"images/{item.name}", partial(shutil.copyfile, item.photo)))
        else:
            files.append((f"images/{item.stem}.png", partial(_write_photo, item)))
        files.append((f"labels/{item.stem}.txt", partial(_write_lines, item, classes)))
    return files


def _write_photo(item: Labelled, path: Path) -> None:
    write_png(path, read_photo(Path(str(item.photo)), item.white))


def _write_lines(item: Labelled, classes: ClassNames, path: Path) -> None:
    labels = item.labels()
    rows = (
        [str(index), *(f"{share:.8f}" for share in (outline / labels.shape[::-1]).ravel())]
        for index, number in enumerate(classes)
        for outline, _ in trace_pieces(labels == number)
    )
    write_text(path, "".join(" ".join(row) + "\n" for row in rows))


def _is_list(document: Document) -> bool:
    """Lists of classes and of photos lie beside the labels, but a photo may be called test.jpg too."""
    return bool(_LISTS.fullmatch(document.path.name)) and not re.match(r"\s*(\d+ +[-.\d]|$)", document.text)


def _lines(document: Document) -> Iterator[_Line]:
    for number, fields in enumerate(map(str.split, document.text.splitlines()), 1):
        if fields and not fields[0].startswith("#"):
            with reading(f"{document.path}: is not a PASCAL annotation, nor YOLO's, in line {number}"):
                values = np.array(fields, float)
                if len(values) < 5 or not values[0].is_integer():
                    raise ValueError("expected a class, and then a box or a polygon")
                yield _Line(f"line {number}", int(values[0]), values[1:], int(values[-1]) * fields[-1].isdecimal())


def _shape(label: str, values: np.ndarray, place: str) -> Shape:
    if not ((values >= -0.5) & (values <= 1.5)).all():
        raise ValueError("its coordinates are not shares of the frame's sides")
    if len(values) == 4:
        return Shape(label, [*(values[:2] - values[2:] / 2), *(values[:2] + values[2:] / 2)], place=place)
    points = values.reshape(-1, 2)
    return Shape(label, envelope(points), partial(fill_polygons, [points], are_relative=True), place=place)


def _have_ids(folder: Path, lines: Sequence[_Line]) -> bool:
    """An id of 2 or more is no coordinate. After a confidence, the id 1 could pass for a last corner."""
    if any(line.last_id > 1 for line in lines):
        return True
    even = [line for line in lines if len(line.values) % 2 == 0 and len(line.values) > 4]
    if not (even and all(line.last_id == 1 and 0 < line.values[-2] < 1 for line in even)):
        return False
    if any(len(line.values) > 6 for line in even):
        raise UserError(
            f"{folder}: every polygon ends in 1, which could be a track's id or a corner on the bottom edge. "
            "Take the confidence and the id off, or write the corner as 1.0."
        )
    return True


def _have_keypoints(folder: Path, lines: Sequence[_Line], is_declared: bool) -> bool:
    """Keypoints make every line equally long. Labelled ones come in threes, whose last is 2 where it is visible."""
    if len({len(line.values) for line in lines}) != 1 or len(lines[0].values) < 7:
        return False
    table = np.array([line.values for line in lines])
    flags = table[:, 6::3]
    if table.shape[1] % 3 == 1 and np.isin(flags, (0, 1, 2)).all() and (flags == 2).any():
        return True
    for stride in () if is_declared else (2, 3):
        # The last two values may be a confidence and an id.
        points = np.stack([table[:, 4:-2:stride], table[:, 5:-1:stride]])
        offsets = np.where(points.any(axis=0), points - table[:, :2].T[..., None], 0)  # Hidden ones are at (0, 0).
        are_inside = (np.abs(offsets) <= 0.55 * table[:, 2:4].T[..., None]).all(axis=(0, 2))
        # Keypoints lie all round their box's centre. A polygon's corners seldom lie all round its first.
        are_around = ((offsets.min(axis=2) < 0) & (offsets.max(axis=2) > 0)).all(axis=0)
        if np.mean(are_inside & are_around) > 0.5:
            raise UserError(
                f"{folder}: its lines could be polygons, or boxes with keypoints. Put a data.yaml there with the "
                "classes' names, and with kpt_shape if they are keypoints."
            )
    return False


def _declaration(folder: Path) -> _Declaration:
    for parent in [folder.resolve(), *folder.resolve().parents][:3]:
        listed = [parent / "data.yaml"] if (parent / "data.yaml").is_file() else sorted(parent.glob("[!.]*.y*ml"))
        found = {path: declared for path in listed if (declared := _read_yaml(path))}
        if any(each != next(iter(found.values())) for each in found.values()):
            names = " and ".join(path.name for path in found)
            raise UserError(f"{parent}: {names} declare different classes. Name the right one data.yaml.")
        if found:
            return found.popitem()[1]
        for path in filter(Path.is_file, (parent / "classes.txt", parent / "obj.names")):
            return _Declaration(dict(enumerate(map(str.strip, read_text(path).rstrip().splitlines()))))
    return _Declaration({})


def _read_yaml(path: Path) -> _Declaration | None:
    text = read_text(path, MAX_YAML_BYTES)
    if path.name != "data.yaml" and not _DECLARES.search(text):
        return None
    with reading(path):
        try:  # This loader leaves all text as it is, and does not expand merges, which can double at each level.
            content = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError("is not YAML") from error
        if not (isinstance(content, dict) and (content.get("names") or content.get("nc"))):
            raise ValueError("declares neither names nor nc")
        names = content.get("names") or list(map(str, range(min(int(content["nc"]), MAX_CLASSES + 1))))
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if isinstance(names, str) or len(names) > MAX_CLASSES or not all(isinstance(name, str) for _, name in pairs):
            raise ValueError(f"expected a list of up to {MAX_CLASSES:,} classes")
        return _Declaration({int(number): name for number, name in pairs}, bool(content.get("kpt_shape")))
