"""Masks as COCO JSON, in run lengths, so that nothing is rounded."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import chain, count
from typing import Any

import numpy as np

from jshadow.formats.drawings.formats import coco_labels
from jshadow.formats.drawings.shapes import Drawing, Shape, encode, fill
from jshadow.io.images import Mask
from jshadow.parallel import thread_map

Json = dict[str, Any]

COCO = "annotations.json"  # In a command's output folder.
EMPTY: Json = {"info": {}, "categories": [{"id": 1, "name": "shadow"}], "images": [], "annotations": []}


def with_masks(content: Json, masks: Iterable[tuple[str, Mask]], shadow: Set[str] = frozenset(["shadow"])) -> Json:
    """`content` with an image for each file name, and an annotation of the `shadow` label unless its mask is empty."""
    images, annotations = list(content["images"]), list(content["annotations"])
    image_ids, annotation_ids = _unused_ids(images), _unused_ids(annotations)
    for name, mask in masks:
        images.append({"id": next(image_ids), "file_name": name, "width": mask.shape[1], "height": mask.shape[0]})
        if mask.any():
            annotations.append({"id": next(annotation_ids), **_annotation(content, images[-1], mask, shadow)})
    return {**content, "images": images, "annotations": annotations}


def revised_coco(content: Json, drawings: Mapping[str, Drawing], wanted: Callable[[str], Mask]) -> Json:
    """`content`, changed as little as gives each of the `drawings` its `wanted` shadow. Both go by file name.

    An annotation loses the pixels that were removed, and goes if none is left. What was added is a new annotation.
    """
    labels, by_image = coco_labels(content), {image["id"]: [] for image in content["images"]}  # type: ignore[var-annotated]
    for each in content["annotations"]:
        by_image[each["image_id"]].append(each)

    def revise(image: Json) -> list[Json]:
        if (drawing := drawings.get(str(image["file_name"]))) is None:
            return by_image[image["id"]]
        mask, revised = wanted(drawing.name), []
        covered = np.zeros_like(mask)
        for each in by_image[image["id"]]:
            if labels[each["category_id"]] not in drawing.shadow:
                revised.append(each)
                continue
            area = fill(Shape("", "coco", each["segmentation"]), (mask.shape[0], mask.shape[1]))
            covered |= area
            if not (area & ~mask).any():
                revised.append(each)
            elif (area & mask).any():
                revised.append({**each, **encode(area & mask)})
        if (added := mask & ~covered).any():
            revised.append({"id": None, **_annotation(content, image, added, drawing.shadow)})
        return revised

    ids, revised = _unused_ids(content["annotations"]), chain.from_iterable(thread_map(revise, content["images"]))
    annotations = [{**each, "id": next(ids)} if each.get("id", 0) is None else each for each in revised]
    return {**content, "annotations": annotations}


def _annotation(content: Json, image: Json, mask: Mask, shadow: Set[str]) -> Json:
    named = [category["id"] for category in content.get("categories", []) if str(category["name"]) in shadow]
    category = named[0] if named else next(number for number, label in coco_labels(content).items() if label in shadow)
    return {"image_id": image["id"], "category_id": category, "iscrowd": 0, **encode(mask)}


def _unused_ids(entries: list[Json]) -> Iterator[int]:
    return count(1 + max((each["id"] for each in entries if isinstance(each.get("id"), int)), default=0))
