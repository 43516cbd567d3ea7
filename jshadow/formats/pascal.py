"""PASCAL VOC's XML, and its older text files, which Penn-Fudan uses. Each holds the boxes of one photo."""

import re
from collections.abc import Iterable, Iterator

from jshadow.formats.annotation import Annotation, Box, Shape, stated_size
from jshadow.formats.document import Document
from jshadow.io.reading import reading

NAME = "PASCAL VOC"
_SIZE = re.compile(r"image size[^:\n]*: ?(\d+) ?x ?(\d+)", re.IGNORECASE)
_BOX = re.compile(r'bounding box for object[^"]*"([^"]*)"[^:]*:(.*)', re.IGNORECASE)
_CORNERS = re.compile(r" ?\(([^,]*),([^)]*)\) ?- ?\(([^,]*),([^)]*)\)")
_COUNT = re.compile(r"objects with ground truth ?: ?(\d+)", re.IGNORECASE)
_SIGN = re.compile(r"objects with ground truth|bounding box for object", re.IGNORECASE)


def sniff(document: Document) -> bool:
    """Whether its root is <annotation>, or it has one of the text format's phrases."""
    return document.has_root("annotation") or bool(_SIGN.search(document.text))


def read(documents: Iterable[Document]) -> Iterator[Annotation]:
    """`difficult` objects are ignored ones."""
    for document in documents:
        with reading(document.path):
            if document.frames is None:
                raise ValueError(f"holds {NAME}'s boxes, and no outlines")
            yield _read_text(document) if document.xml is None else _read_xml(document)


def _read_xml(document: Document) -> Annotation:
    shapes = []
    for element in document.xml.findall("{*}object"):
        sides = [element.findtext(f"{{*}}bndbox/{{*}}{tag}", "") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not all(sides):
            raise ValueError("an <object> lacks a <bndbox> with xmin, ymin, xmax and ymax")
        is_difficult = element.findtext("{*}difficult", "").strip().lower() in ("1", "true")
        shapes.append(Shape(element.findtext("{*}name", "").strip(), _box(sides), is_ignored=is_difficult))
    size = stated_size(*(document.xml.findtext(f"{{*}}size/{{*}}{side}") for side in ("height", "width")))
    return Annotation(document.path, document.name, shapes, size)


def _read_text(document: Document) -> Annotation:
    text, shapes = re.sub(r"[^\S\n]+", " ", document.text), []
    for match in filter(None, map(_BOX.match, map(str.strip, text.splitlines()))):
        if not (sides := _CORNERS.fullmatch(match[2])):
            raise ValueError(f"expected (Xmin, Ymin) - (Xmax, Ymax), not {match[2].strip()!r}")
        label = re.sub(r"^PAS([a-z]+).*", r"\1", match[1])  # PASpersonWalking is a class and a pose.
        shapes.append(Shape(label, _box(sides.groups())))
    if (stated := _COUNT.search(text)) and int(stated[1]) != len(shapes):
        raise ValueError(f"announces {stated[1]} objects but has {len(shapes)} bounding boxes")
    size = _SIZE.search(text)
    return Annotation(document.path, document.name, shapes, size and stated_size(size[2], size[1]))


def _box(sides: Iterable[str]) -> Box:
    left, top, right, bottom = map(float, sides)
    return left - 1, top - 1, right, bottom  # PASCAL counts from 1 and includes both ends.
