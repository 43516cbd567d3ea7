"""CVAT's XML: for images, which names its frames, and for video, whose tracks count them from 0."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from jshadow.formats.annotation import Annotation, Shape, as_points, corners, envelope, stated_size
from jshadow.formats.document import Document
from jshadow.formats.polygons import fill_polygons
from jshadow.io.reading import reading

NAME = "CVAT's XML"


def sniff(document: Document) -> bool:
    """Whether its root is <annotations>."""
    return document.has_root("annotations")


def read(documents: Iterable[Document]) -> Iterator[Annotation]:
    """Boxes and polygons are read. Any other shape is an error only where its label is the one in use."""
    for document in documents:
        with reading(f"{document.path}, read as {NAME}"):
            classes = tuple(name.text or "" for name in document.xml.iterfind("meta/*/labels/label/name"))
            if tracks := document.xml.findall("track"):
                yield from _read_tracks(document.path, tracks, document.frames)
            for image in [] if tracks else document.xml.findall("image"):
                shapes = [_shape(shape, shape.attrib["label"]) for shape in image if shape.tag != "tag"]
                size = stated_size(image.get("height"), image.get("width"))
                yield Annotation(document.path, image.attrib["name"], shapes, size, classes)


def _read_tracks(path: Path, tracks: Sequence[Element], frames: Sequence[str] | None) -> list[Annotation]:
    if frames is None:
        raise ValueError("its tracks name no photos. Export it for images")
    annotations = [Annotation(path, name) for name in frames]
    for track in tracks:
        for shape in track.iterfind("*[@frame]"):
            if shape.get("outside") == "1":
                continue
            if not 0 <= (frame := int(shape.attrib["frame"])) < len(frames):
                raise ValueError(f"a track is in frame {frame}, but the frames count from 0 to {len(frames) - 1}")
            annotations[frame].shapes.append(_shape(shape, track.attrib["label"]))
    return annotations


def _shape(shape: Element, label: str) -> Shape:
    if shape.tag == "polygon":
        points = as_points(shape.attrib["points"].replace(";", ",").split(","))
        return Shape(label, envelope(points), partial(fill_polygons, [points]))
    if shape.tag != "box":
        return Shape(label, kind=f"a <{shape.tag}>, which COCO JSON would carry,")
    box = [float(shape.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr")]
    if not (turn := np.deg2rad(float(shape.get("rotation", 0)))):
        return Shape(label, box)
    centre, cos, sin = corners(box).mean(axis=0), np.cos(turn), np.sin(turn)
    return Shape(label, envelope((corners(box) - centre) @ [[cos, sin], [-sin, cos]] + centre))
