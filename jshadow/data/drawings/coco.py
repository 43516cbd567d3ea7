"""Masks as COCO JSON, in run lengths, so that nothing is rounded."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from jshadow.data.drawings.formats import coco_labels
from jshadow.data.drawings.shapes import Drawing, Shape, encode, fill
from jshadow.data.masks import Mask
from jshadow.parallel import thread_map

Json = dict[str, Any]


def new_coco(masks: Iterable[tuple[str, Mask]]) -> Json:
    """One image for each file name, with one annotation unless its mask is empty."""
    images, annotations = [], []
    for number, (name, mask) in enumerate(masks, 1):
        images.append({"id": number, "file_name": name, "width": mask.shape[1], "height": mask.shape[0]})
        if mask.any():
            annotations.append({"id": number, "image_id": number, "category_id": 1, "iscrowd": 0, **encode(mask)})
    return {"info": {}, "images": images, "categories": [{"id": 1, "name": "shadow"}], "annotations": annotations}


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
            category = next(number for number, label in labels.items() if label in drawing.shadow)
            revised.append(
                {"id": None, "image_id": image["id"], "category_id": category, "iscrowd": 0, **encode(added)}
            )
        return revised

    annotations = [each for some in thread_map(revise, content["images"]) for each in some]
    last = max((each["id"] for each in content["annotations"] if isinstance(each.get("id"), int)), default=0)
    for number, each in enumerate((each for each in annotations if each.get("id", 0) is None), last + 1):
        each["id"] = number
    return {**content, "annotations": annotations}
