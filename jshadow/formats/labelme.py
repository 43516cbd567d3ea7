"""LabelMe's JSON, one file a photo."""

import base64
import io
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from jshadow.formats.annotation import Annotation, Area, Patch, Points, Shape, as_points, corners, envelope, stated_size
from jshadow.formats.document import Document
from jshadow.formats.polygons import fill_polygons
from jshadow.io.images import Size
from jshadow.io.reading import reading

NAME = "LabelMe JSON"
_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)  # Of a circle's corners.


def sniff(document: Document) -> bool:
    """Whether it is an object with shapes."""
    return document.has_key("shapes")


def read(documents: Iterable[Document]) -> Iterator[Annotation]:
    """Lines and points have a box, but no area."""
    for document in documents:
        with reading(f"{document.path}, read as {NAME}"):
            size = stated_size(document.json.get("imageHeight"), document.json.get("imageWidth"))
            yield Annotation(document.path, document.name, list(map(_shape, document.json["shapes"])), size)


def _shape(shape: dict[str, Any]) -> Shape:
    kind, points = shape.get("shape_type") or "polygon", as_points(shape["points"])
    area: Area | None = None
    if kind == "rectangle":
        points = corners(envelope(points))
    elif kind == "circle":
        points = points[0] + np.hypot(*(points[1] - points[0])) * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    if kind == "mask":
        area = partial(_fill_bitmap, points, shape["mask"])
    elif kind in ("polygon", "rectangle", "oriented_rectangle", "circle"):
        area = partial(fill_polygons, [points])
    box = envelope(points) if len(points) else None
    return Shape(str(shape["label"]), box, area, f"a {kind}", group=shape.get("group_id"))


def _fill_bitmap(points: Points, encoded: str, size: Size) -> Patch:
    image = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"])
    if image.height > size[0] + 1 or image.width > size[1] + 1:  # Its box includes both ends.
        raise ValueError(f"a mask of {image.width}×{image.height} pixels is larger than its photo")
    return Patch(int(points[0, 1]), int(points[0, 0]), np.asarray(image.convert("L")) > 0)
