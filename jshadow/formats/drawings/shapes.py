"""One photo's labelled shapes, and the mask that they make."""

import base64
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from jshadow.formats.masks.convention import CUT
from jshadow.formats.masks.layer import Layer, read_layer
from jshadow.io.decoding import MAX_PIXELS
from jshadow.io.images import Mask
from jshadow.io.reading import blaming

Size = tuple[int, int]  # Height and width.

SHADOW_LEVEL, IGNORED_LEVEL = 255, 128  # In a drawing's layer.
_FARTHEST = 10  # Photo sides. pycocotools walks along every outline, however far away it runs.


class Shape(NamedTuple):
    """One labelled area, as its tool stored it."""

    label: str
    kind: Literal["coco", "fractions", "bitmap", "file"]
    data: Any  # COCO's segmentation; a polygon in shares of the sides; a corner and a base64 PNG; or a path.


@dataclass(frozen=True, eq=False)
class Drawing:
    """A mask that is given as shapes, and not as an image."""

    file: Path
    name: str  # Of its photo, as the file gives it.
    size: Size | None  # None where it is the photo's.
    shapes: list[Shape]
    shadow: frozenset[str] = frozenset()  # Labels.
    ignored: frozenset[str] = frozenset()

    def content(self) -> str:
        """All that decides the mask."""
        shapes = [(*shape, shape.data.read_bytes().hex() if shape.kind == "file" else "") for shape in self.shapes]
        return json.dumps([self.size, shapes, sorted(self.shadow), sorted(self.ignored)], default=str)

    def layer(self, photo_size: Size) -> Layer:
        """Paint the shadow and ignored shapes, as if they had come in a mask file."""
        with blaming(f"{self.file}, for {self.name}"):
            used = [shape for shape in self.shapes if shape.label in self.shadow | self.ignored]
            areas = [(shape.label, fill(shape, self.size or photo_size)) for shape in used]
            levels = np.zeros(areas[0][1].shape if areas else _checked(self.size or photo_size), np.uint8)
            for label, area in sorted(areas, key=lambda pair: pair[0] in self.ignored):
                levels[area] = IGNORED_LEVEL if label in self.ignored else SHADOW_LEVEL
        return Layer(levels)


def fill(shape: Shape, size: Size) -> Mask:
    """The pixels that the shape covers."""
    height, width = _checked(size)
    if shape.kind == "file":
        layer = read_layer(shape.data).without_palette()
        levels = layer.pixels if layer.alpha is None else layer.alpha
        return np.atleast_3d(levels).max(axis=2) > (CUT * 255 if levels.max() > 1 else 0)
    if shape.kind == "bitmap":
        (left, top), encoded = shape.data
        (sheet := Image.new("L", (width, height))).paste(
            Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]).convert("L"), (int(left), int(top))
        )
        return np.asarray(sheet) > 0
    if shape.kind == "fractions":
        return _fill_polygons([(np.reshape(shape.data, (-1, 2)) * (width, height)).ravel().tolist()], size)
    if not shape.data:
        raise ValueError(f"a {shape.label!r} has a box but no outline. Export polygons or masks")
    return _decode(shape.data, size) if isinstance(shape.data, dict) else _fill_polygons(shape.data, size)


def encode(mask: Mask) -> dict[str, Any]:
    """A COCO annotation's segmentation, area and box."""
    encoded = rle.encode(np.asfortranarray(mask.view(np.uint8)))
    segmentation = {"size": list(mask.shape), "counts": encoded["counts"].decode()}
    return {"segmentation": segmentation, "area": int(rle.area(encoded)), "bbox": rle.toBbox(encoded).tolist()}


def _checked(size: Size) -> Size:
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"its size, {size[1]}×{size[0]}, is not between 1 pixel and {MAX_PIXELS // 10**6} megapixels")
    return size


def _fill_polygons(polygons: list[list[float]], size: Size) -> Mask:
    outlines = [np.array(polygon, float) for polygon in polygons]
    if any(outline.ndim != 1 or len(outline) % 2 for outline in outlines):
        raise ValueError("a polygon is not a list of x and y")
    if not all((np.abs(outline) <= _FARTHEST * max(size)).all() for outline in outlines):
        raise ValueError("a polygon lies far outside the photo")
    enclosing = [outline.tolist() for outline in outlines if len(outline) >= 6]  # Fewer corners enclose nothing.
    return rle.decode(rle.merge(rle.frPyObjects(enclosing, *size))) > 0 if enclosing else np.zeros(size, bool)


def _decode(segmentation: dict[str, Any], size: Size) -> Mask:
    if tuple(segmentation["size"]) != tuple(size):
        raise ValueError(f"a mask's size, {segmentation['size']}, is not its image's")
    if isinstance(runs := segmentation["counts"], list):
        if min(runs) < 0 or sum(runs) != size[0] * size[1]:
            raise ValueError("a mask's run lengths do not add up to its size")
        return (np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(size, order="F")
    mask = rle.decode(segmentation) > 0
    if encode(mask)["area"] != rle.area(segmentation):
        raise ValueError("a mask's run lengths are damaged")
    return mask
