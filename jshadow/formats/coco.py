"""COCO JSON. Masks are written in run lengths, or as a polygon for each piece."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np

from jshadow.errors import UserError, require
from jshadow.formats.annotation import Annotation, Area, ClassNames, Files, Labelled, Patch, Shape, stated_size
from jshadow.formats.document import Document
from jshadow.formats.painting import stamp
from jshadow.formats.polygons import fill_polygons, trace_pieces
from jshadow.io.images import Mask, Size
from jshadow.io.outputs import write_text
from jshadow.io.reading import reading
from jshadow.labels import LIT, VOID, LabelMap
from jshadow.parallel import thread_map

NAME = "COCO JSON"

Json = dict[str, Any]
Encoder = Callable[[Mask], list[Json]]  # The segmentation, area and box of each annotation that a mask makes.


def sniff(document: Document) -> bool:
    """Whether it is an object with images."""
    return document.has_key("images")


def read(documents: Iterable[Document]) -> list[Annotation]:
    """An annotation for each image, with shapes or without."""
    document, *others = documents
    if others:
        raise UserError(f"{document.folder}: holds several COCO files, such as {document.path.name}. Give one of them.")
    with reading(f"{document.path}, read as {NAME}"):
        content, labels = document.json, _labels(document.json)
        classes, found = tuple(labels.values()), {}
        for image in content["images"]:
            size = stated_size(image.get("height"), image.get("width"))
            found[image["id"]] = Annotation(document.path, str(image["file_name"]), [], size, classes, image["id"])
        if len(found) < len(content["images"]):
            raise ValueError("two images have the same id")
        for each in content["annotations"]:
            if each["image_id"] not in found:
                raise ValueError(f"an annotation has image_id {each['image_id']!r}, which no image has")
            found[each["image_id"]].shapes.append(_shape(each, labels[each.get("category_id", "")]))
    return list(found.values())


def write(items: Sequence[Labelled], classes: ClassNames, as_polygons: bool = False) -> Files:
    """One file. If the masks came from a COCO file it is that, changed as little as gives the new labels."""
    encode = _as_polygons if as_polygons else _as_runs
    return [("", lambda path: write_text(path, json.dumps(_content(items, classes, encode))))]


def results(boxes: np.ndarray, scores: Iterable[float], image_id: Any, name: str, category_id: int = 1) -> list[Json]:
    """One frame's detections in COCO's results format, with the frame's name added."""
    rows = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(2).tolist()
    frame = {"image_id": image_id, "file_name": name, "category_id": category_id}
    return [{**frame, "bbox": row, "score": round(float(score), 4)} for row, score in zip(rows, scores, strict=True)]


def _labels(content: Json) -> dict[Any, str]:
    """Each class's name by its id. Roboflow also lists the classes' common parent, which is none itself."""
    categories = content.get("categories", [])
    used = {each.get("category_id", ""): str(each.get("category_id", "")) for each in content["annotations"]}
    parents = {each.get("supercategory") for each in categories}
    is_parent = [each["name"] in parents and each.get("supercategory") != each["name"] for each in categories]
    named = zip(categories, is_parent, strict=True)
    return used | {each["id"]: str(each["name"]) for each, parent in named if each["id"] in used or not parent}


def _shape(each: Json, label: str) -> Shape:
    box, outline = None, each.get("segmentation")
    if each.get("bbox"):
        left, top, width, height = map(float, each["bbox"])
        box = (left, top, left + width, top + height)
    kind, is_crowd = "a segmentation" if outline else "a box", bool(int(each.get("iscrowd") or 0))
    return Shape(label, box, _area(outline) if outline else None, kind, is_ignored=is_crowd)


def _area(segmentation: Any) -> Area:
    return partial(_fill_runs if isinstance(segmentation, dict) else fill_polygons, segmentation)


def _fill_runs(segmentation: Json, size: Size) -> Patch:
    if tuple(segmentation["size"]) != size:
        raise ValueError(f"a mask's size, {segmentation['size']}, is not its image's")
    if isinstance(runs := segmentation["counts"], list):
        if min(runs) < 0 or sum(runs) != size[0] * size[1]:
            raise ValueError("a mask's run lengths do not add up to its size")
        return Patch(0, 0, (np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(size, order="F"))
    rle = require("pycocotools.mask", "pycocotools", "COCO's masks")
    mask = rle.decode(segmentation)
    if np.count_nonzero(mask) != rle.area(segmentation):
        raise ValueError("a mask's run lengths are damaged")
    return Patch(0, 0, mask > 0)


def _as_runs(mask: Mask) -> list[Json]:
    rle = require("pycocotools.mask", "pycocotools", "COCO's masks")
    encoded = rle.encode(np.asfortranarray(mask.view(np.uint8)))
    segmentation = {"size": list(mask.shape), "counts": encoded["counts"].decode()}
    fields = {"segmentation": segmentation, "area": int(rle.area(encoded)), "bbox": rle.toBbox(encoded).tolist()}
    return [fields] if mask.any() else []


def _as_polygons(mask: Mask) -> list[Json]:
    pieces = ((outline, area, np.r_[outline.min(0), np.ptp(outline, axis=0)]) for outline, area in trace_pieces(mask))
    return [{"segmentation": [each.ravel().tolist()], "area": area, "bbox": box.tolist()} for each, area, box in pieces]


def _content(items: Sequence[Labelled], classes: ClassNames, encode: Encoder) -> Json:
    original = next((item.original for item in items if item.original and _image_id(item) is not None), None)
    content: Json = {"info": {}, "categories": [], "images": [], "annotations": []}
    class_of = {}  # By the category's id.
    if original and isinstance(original.source, Annotation):
        content, numbers = Document(original.source.file).json, dict(original.encoding.classes)
        class_of = {key: numbers[label] for key, label in _labels(content).items() if numbers.get(label) in classes}
    categories = content.setdefault("categories", [])
    for number in sorted(classes.keys() - set(class_of.values())):
        categories.append({"id": next(_unused_ids(categories)), "name": classes[number]})
        class_of[categories[-1]["id"]] = number
    by_image = defaultdict(list)
    for each in content["annotations"]:
        by_image[each["image_id"]].append(each)

    def revise(item: Labelled) -> tuple[Size, list[Json]]:
        labels = item.original.revised() if item.original and _image_id(item) is not None else item.labels()
        return labels.shape, _revised(by_image.get(_image_id(item), []), labels, class_of, encode)

    image_ids, ids = _unused_ids(content["images"]), _unused_ids(content["annotations"])
    for item, ((height, width), annotations) in zip(items, thread_map(revise, items), strict=True):
        if (image_id := _image_id(item)) is None:
            image_id = next(image_ids)
            content["images"].append({"id": image_id, "file_name": item.name, "width": width, "height": height})
        by_image[image_id] = [{"image_id": image_id} | each for each in annotations]
    listed = chain.from_iterable(by_image.values())
    return content | {"annotations": [each if "id" in each else {"id": next(ids)} | each for each in listed]}


def _image_id(item: Labelled) -> object:
    return item.original.source.id if item.original and isinstance(item.original.source, Annotation) else None


def _revised(annotations: list[Json], labels: LabelMap, class_of: dict[Any, int], encode: Encoder) -> list[Json]:
    """An annotation loses the pixels that have left its class, and goes if none is left. What was added is new."""
    revised, added = [], labels.copy()
    for each in annotations:
        if (number := class_of.get(each.get("category_id", ""))) is None:
            revised.append(each)
            continue
        area = np.zeros(labels.shape, bool)
        stamp(area, _area(each["segmentation"])(labels.shape), True)
        kept = area & ((labels == number) | (labels == VOID))
        added[kept] = LIT
        if np.array_equal(kept, area) and (encode is _as_runs or isinstance(each["segmentation"], list)):
            revised.append(each)
        else:  # The first piece keeps the id.
            nameless = {key: value for key, value in each.items() if key != "id"}
            revised += [(nameless if place else each) | piece for place, piece in enumerate(encode(kept))]
    for number, category in {number: category for category, number in reversed(class_of.items())}.items():
        revised += [{"category_id": category, "iscrowd": 0} | piece for piece in encode(added == number)]
    return revised


def _unused_ids(entries: list[Json]) -> Iterator[int]:
    return count(1 + max((each["id"] for each in entries if isinstance(each.get("id"), int)), default=0))
