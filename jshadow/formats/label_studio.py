"""Label Studio's brush export. Its files are named by task, so the project's JSON export must lie beside them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from jshadow.errors import UserError
from jshadow.formats.annotation import Annotation, Patch, Shape
from jshadow.formats.document import Document
from jshadow.formats.masks.encoding import CUT
from jshadow.formats.masks.raw import read_raw
from jshadow.io.decoding import read_header
from jshadow.io.images import Size
from jshadow.io.reading import reading

NAME = "Label Studio's brush export"
# The task, the annotation, and then the author, the control and the label, of which each may hold hyphens.
BRUSH_FILE = re.compile(r"task-(\d+)-annotation-(\d+)-by-(.*-.+-.+)-\d+\.(?:png|npy)")
NEEDS_JSON = (
    "holds Label Studio's brush export, whose names do not say which photos they mark. "
    "Export the project as JSON too, and put that one file in this folder."
)


def sniff(document: Document) -> bool:
    """Whether it is a list of tasks."""
    first = document.json[0] if isinstance(document.json, list) and document.json else None
    return isinstance(first, dict) and bool(first.keys() & {"annotations", "data", "annotator"})


def read(documents: Iterable[Document]) -> Iterator[Annotation]:
    """An annotation for each task that was done."""
    document, *others = documents
    if others:
        raise UserError(f"{document.folder}: {NEEDS_JSON}")
    brushes: dict[int, dict[str, list[tuple[str, Path]]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(document.folder.rglob("task-*")) if document.folder else []:
        if found := BRUSH_FILE.fullmatch(path.name):
            brushes[int(found[1])][found[2]].append((found[3], path))
    if not brushes:
        raise UserError(f"{document.path}: is Label Studio's JSON. Give a folder that holds it and the brush export.")
    with reading(f"{document.path}, read as Label Studio's JSON"):
        for task in document.json:
            versions = brushes.pop(int(task["id"]), {})
            if len(versions) > 1:
                raise ValueError(f"task {task['id']} has the annotations {' and '.join(versions)}. Remove all but one")
            done = [each.get("result") or [] for each in task.get("annotations", []) if not each.get("was_cancelled")]
            controls = {str(each.get("from_name")) for result in done for each in result}
            controls |= {key for key, value in task.items() if isinstance(value, list)}  # In the minimal export.
            files = next(iter(versions.values()), [])
            if files or (done and not any(done)):
                shapes = [Shape(_label(name, controls), area=partial(_fill_file, path)) for name, path in files]
                size = read_header(files[0][1])[0] if files else None
                yield Annotation(document.path, _photo_of(task.get("data", task)), shapes, size)
        if brushes:
            raise ValueError(f"has no task {min(brushes)}, for which there is a brush file")


def _label(name: str, controls: set[str]) -> str:
    """What follows the control. One that the task does not name is `tag`, or else the word after the author."""
    for control in [*sorted(controls, key=len, reverse=True), "tag"]:
        if f"-{control}-" in name:
            return name.partition(f"-{control}-")[2]
    return name.rpartition("@")[2].split("-", 2)[2]


def _fill_file(path: Path, size: Size) -> Patch:
    raw = read_raw(path).without_palette()
    if raw.shape != size:
        raise ValueError(f"{path.name} has another size than the task's other brush files")
    levels = raw.pixels if raw.alpha is None else raw.alpha
    return Patch(0, 0, np.atleast_3d(levels).max(axis=2) > (CUT * 255 if levels.max() > 1 else 0))


def _photo_of(data: dict[str, Any]) -> str:
    address = unquote(str(data["image"] if "image" in data else next(iter(data.values()), "")))
    if "?d=" in address:  # From local storage.
        return address.partition("?d=")[2]
    return re.sub(r"^[0-9a-f]{8}-", "", address.partition("?")[0].rpartition("/")[2])  # An upload gets a prefix.
