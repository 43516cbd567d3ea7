"""The exports of labelling tools: COCO, LabelMe, YOLO and CVAT."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from jshadow.formats.boxes.entries import Entry, Marked, checked_box, envelope, stated_size
from jshadow.io.reading import blaming


def read_coco(path: Path, content: Any) -> list[Entry]:
    """The boxes of a parsed COCO file, with an entry for each image."""
    with blaming(f"{path}, read as COCO JSON"):
        if not isinstance(content, dict):
            raise ValueError("expected an object with 'images' and 'annotations'")
        labels = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
        entries = {
            image["id"]: Entry(
                str(image["file_name"]), [], image["id"], stated_size(image.get("width"), image.get("height"))
            )
            for image in content["images"]
        }
        if len(entries) < len(content["images"]):
            raise ValueError("two images have the same id")
        for item in content["annotations"]:
            if item["image_id"] not in entries:
                raise ValueError(f"an annotation has image_id {item['image_id']!r}, which no image has")
            left, top, width, height = map(float, item["bbox"])
            category = item.get("category_id", "")
            box = checked_box(left, top, left + width, top + height)
            crowd = bool(int(item.get("iscrowd") or 0))
            entries[item["image_id"]].objects.append(Marked(labels.get(category, str(category)), box, crowd))
        return list(entries.values())


def read_labelme(name: str, content: dict[str, Any]) -> Entry:
    """Any shape stands for its envelope. Shapes that share a group are parts of one object."""
    parts: dict[tuple, list[np.ndarray]] = {}
    for number, shape in enumerate(content["shapes"]):
        points = np.array(shape["points"], float)
        if shape.get("shape_type") == "circle":
            points = points[0] + np.hypot(*(points[1] - points[0])) * np.array([[-1], [1]])
        group = shape.get("group_id")
        parts.setdefault((str(shape["label"]), group, number if group is None else None), []).append(points)
    objects = [Marked(label, envelope(np.vstack(points))) for (label, *_), points in parts.items()]
    return Entry(name, objects, size=stated_size(content.get("imageWidth"), content.get("imageHeight")))


def read_yolo(name: str, text: str, classes: Mapping[int, str]) -> Entry:
    """Lines of a class and then a box's centre and size, or a polygon, in shares of the frame's sides."""
    objects = []
    for number, *fields in filter(None, map(str.split, text.splitlines())):
        values = np.array(fields[: len(fields) // 2 * 2], float)  # A prediction ends with its confidence.
        if len(values) < 4 or not ((values >= -0.5) & (values <= 1.5)).all():
            raise ValueError("expected a class, and then a box or a polygon in shares of the frame's sides")
        centre, half = values[:2], values[2:4] / 2
        box = checked_box(*(centre - half), *(centre + half)) if len(values) == 4 else envelope(values)
        objects.append(Marked(classes.get(int(number), str(int(number))), box))
    return Entry(name, objects, is_relative=True)


def read_cvat(root: Element, names: Sequence[str]) -> list[Entry]:
    """CVAT's XML for images, which names its frames, or for video, whose tracks count them from 0."""
    if root.find("track") is None:
        return [
            Entry(
                image.attrib["name"],
                [_cvat_shape(shape, shape.attrib["label"]) for shape in image if shape.tag != "tag"],
                size=stated_size(image.get("width"), image.get("height")),
            )
            for image in root.findall("image")
        ]
    entries = [Entry(name, []) for name in names]
    for track in root.findall("track"):
        for shape in track.iterfind("*[@frame]"):
            if shape.get("outside") == "1":
                continue
            if not 0 <= (frame := int(shape.attrib["frame"])) < len(names):
                raise ValueError(f"a track is in frame {frame}, but the frames count from 0 to {len(names) - 1}")
            entries[frame].objects.append(_cvat_shape(shape, track.attrib["label"]))
    return entries


def _cvat_shape(shape: Element, label: str) -> Marked:
    if shape.tag == "polygon":
        return Marked(label, envelope(np.array(shape.attrib["points"].replace(";", ",").split(","), float)))
    if shape.tag != "box":
        raise ValueError(f"has a <{shape.tag}>, and only boxes and polygons are read. Export it as COCO JSON")
    left, top, right, bottom = checked_box(*(float(shape.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr")))
    turn = np.deg2rad(float(shape.get("rotation", 0)))
    cos, sin = abs(np.cos(turn)), abs(np.sin(turn))
    half = np.array([[cos, sin], [sin, cos]]) @ [right - left, bottom - top] / 2
    return Marked(label, envelope(np.array([left + right, top + bottom]) / 2 + [-half, half]))
