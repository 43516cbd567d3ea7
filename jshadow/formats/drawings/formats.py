"""The reader of each tool's export."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import yaml

from jshadow.errors import UserError
from jshadow.formats.drawings.shapes import Drawing, Shape
from jshadow.io.reading import blaming

BRUSH_FILE = re.compile(r"task-(\d+)-annotation-(\d+)-by-.*?-(?:tag-(.+)|([^-]+))-\d+\.(?:png|npy)")
YOLO_LISTS = ("classes.txt", "labels.txt", "obj.names", "train.txt", "val.txt", "test.txt")
_CIRCLE_CORNERS = 90


def read_json(path: Path) -> Any:
    """Parse a JSON file, or say why it cannot be read."""
    with blaming(f"{path}, read as JSON"):
        return json.loads(path.read_bytes())


def coco_labels(content: dict[str, Any]) -> dict[Any, str]:
    """Each category's name by its id."""
    named = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    return {each["category_id"]: str(each["category_id"]) for each in content["annotations"]} | named


def read_coco(path: Path, content: dict[str, Any]) -> list[Drawing]:
    """The segmentations of a parsed COCO file, with a drawing for each image."""
    with blaming(f"{path}, read as COCO JSON"):
        labels, drawings = coco_labels(content), {}
        for image in content["images"]:
            size = (int(image["height"]), int(image["width"])) if image.get("height") else None
            drawings[image["id"]] = Drawing(path, str(image["file_name"]), size, [])
        if len(drawings) < len(content["images"]):
            raise ValueError("two images have the same id")
        for each in content["annotations"]:
            if each["image_id"] not in drawings:
                raise ValueError(f"an annotation has image_id {each['image_id']!r}, which no image has")
            drawings[each["image_id"]].shapes.append(
                Shape(labels[each["category_id"]], "coco", each.get("segmentation"))
            )
    return list(drawings.values())


def read_labelme(path: Path, name: str) -> Drawing:
    """The shapes of one LabelMe file."""
    content = read_json(path)
    with blaming(f"{path}, read as LabelMe JSON"):
        size = (int(content["imageHeight"]), int(content["imageWidth"])) if content.get("imageHeight") else None
        return Drawing(path, name, size, list(map(_labelme_shape, content["shapes"])))


def _labelme_shape(shape: dict[str, Any]) -> Shape:
    label, kind, points = str(shape["label"]), shape.get("shape_type") or "polygon", np.array(shape["points"], float)
    if kind == "mask":
        return Shape(label, "bitmap", (points[0].tolist(), shape["mask"]))
    if kind == "rectangle":
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    elif kind == "circle":
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
        points = points[0] + np.hypot(*(points[1] - points[0])) * np.column_stack([np.cos(angles), np.sin(angles)])
    elif kind != "polygon":
        return Shape(label, "coco", None)  # A line or a point is an error only if it is a shadow's.
    return Shape(label, "coco", [points.ravel().tolist()])


def yolo_names(folder: Path) -> dict[int, str]:
    """The classes' names, from the nearest list above the labels."""
    for parent in [folder.resolve(), *folder.resolve().parents][:3]:
        with blaming(parent / "data.yaml"):
            if (parent / "data.yaml").is_file():
                try:
                    names = yaml.safe_load((parent / "data.yaml").read_bytes())["names"]
                except yaml.YAMLError as error:
                    raise ValueError("is not YAML") from error
                return {
                    int(number): str(name)
                    for number, name in (names.items() if isinstance(names, dict) else enumerate(names))
                }
        with blaming(parent / "classes.txt"):
            if (parent / "classes.txt").is_file():
                return dict(enumerate(map(str.strip, (parent / "classes.txt").read_text("utf-8-sig").splitlines())))
    return {}


def read_yolo(path: Path, name: str, names: dict[int, str]) -> Drawing:
    """The polygons of one YOLO file. `names` gives each class number its label."""
    shapes = []
    with blaming(f"{path}, read as YOLO polygons"):
        for number, *fields in filter(None, map(str.split, path.read_text("utf-8-sig").splitlines())):
            values = [float(field) for field in fields]
            corners = values[: len(values) // 2 * 2]  # A prediction ends with its confidence.
            if len(corners) < 6:
                raise ValueError("holds boxes, not polygons. Export it for segmentation")
            if not all(-0.5 <= value <= 1.5 for value in corners):
                raise ValueError("its coordinates are not shares of the photo's sides")
            shapes.append(Shape(names.get(int(number), str(int(number))), "fractions", corners))
    return Drawing(path, name, None, shapes)


def read_label_studio(brushes: Sequence[Path], exports: Sequence[Path]) -> list[Drawing]:
    """Its brush files are named by task, so the project's JSON export must lie beside them."""
    if len(exports) != 1:
        raise UserError(
            f"{brushes[0].parent}: holds Label Studio's brush export, whose names do not say which photos they mark. "
            "Export the project as JSON too, and put that one file in this folder."
        )
    by_task: dict[int, dict[str, list[Shape]]] = defaultdict(lambda: defaultdict(list))
    for path in brushes:
        if found := BRUSH_FILE.fullmatch(path.name):
            by_task[int(found[1])][found[2]].append(Shape(found[3] or found[4], "file", path))
    drawings = []
    with blaming(f"{exports[0]}, read as Label Studio's JSON"):
        for task in read_json(exports[0]):
            versions = by_task.pop(int(task["id"]), {})
            if len(versions) > 1:
                raise ValueError(f"task {task['id']} has the annotations {' and '.join(versions)}. Remove all but one")
            done = [each for each in task.get("annotations", []) if not each.get("was_cancelled")]
            if versions or (done and not any(each.get("result") for each in done)):
                shapes = [shape for version in versions.values() for shape in version]
                drawings.append(Drawing(exports[0], _photo_of(task.get("data", task)), None, shapes))
        if by_task:
            raise ValueError(f"has no task {min(by_task)}, for which there is a brush file")
    return drawings


def _photo_of(data: dict[str, Any]) -> str:
    address = unquote(str(data["image"] if "image" in data else next(iter(data.values()))))
    if "?d=" in address:  # From local storage.
        return address.partition("?d=")[2]
    return re.sub(r"^[0-9a-f]{8}-", "", address.partition("?")[0].rpartition("/")[2])  # An upload gets a prefix.
