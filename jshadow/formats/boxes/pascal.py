"""PASCAL's XML and text files, one a frame."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from jshadow.formats.boxes.entries import Entry, Marked, checked_box, stated_size

_PASCAL_SIZE = re.compile(r"image size[^:]*:\s*(\d+)\s*x\s*(\d+)", re.IGNORECASE)
_PASCAL_BOX = re.compile(r'bounding box for object[^"]*"(.*)".*:(.*)', re.IGNORECASE)
_PASCAL_CORNERS = re.compile(r"\s*\((.*),(.*)\)\s*-\s*\((.*),(.*)\)\s*")
_PASCAL_COUNT = re.compile(r"objects with ground truth\s*:\s*(\d+)", re.IGNORECASE)


def is_pascal_text(text: str) -> bool:
    """Whether the text is in PASCAL's older format, which is not XML."""
    return bool(_PASCAL_COUNT.search(text) or _PASCAL_BOX.search(text))


def read_pascal_xml(name: str, root: Element) -> Entry:
    """The boxes of one PASCAL VOC file."""
    if root.tag.rpartition("}")[2] != "annotation":
        raise ValueError("is not a PASCAL file, whose root is <annotation>")
    objects = []
    for element in root.findall("{*}object"):
        corners = [element.findtext(f"{{*}}bndbox/{{*}}{tag}", "") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not all(corners):
            raise ValueError("an <object> lacks a <bndbox> with xmin, ymin, xmax and ymax")
        difficult = element.findtext("{*}difficult", "").strip().lower() in ("1", "true")
        objects.append(Marked(element.findtext("{*}name", "").strip(), _from_pascal(corners), difficult))
    return Entry(name, objects, size=stated_size(root.findtext("{*}size/{*}width"), root.findtext("{*}size/{*}height")))


def read_pascal_text(name: str, text: str) -> Entry:
    """The boxes of one file in PASCAL's older format, which Penn-Fudan uses."""
    text = re.sub(r"[^\S\n]+", " ", text)
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    objects = []
    for match in filter(None, map(_PASCAL_BOX.match, lines)):
        if not (corners := _PASCAL_CORNERS.fullmatch(match[2])):
            raise ValueError(f"expected (Xmin, Ymin) - (Xmax, Ymax), not {match[2].strip()!r}")
        label = re.sub(r"^PAS([a-z]+).*", r"\1", match[1])  # PASpersonWalking is a class and a pose.
        objects.append(Marked(label, _from_pascal(corners.groups())))
    stated = _PASCAL_COUNT.search(text)
    if stated and int(stated[1]) != len(objects):
        raise ValueError(f"announces {stated[1]} objects but has {len(objects)} bounding boxes")
    size = _PASCAL_SIZE.search(text)
    return Entry(name, objects, size=stated_size(*size.groups()) if size else None)


def _from_pascal(corners: Iterable[str]) -> list[float]:
    left, top, right, bottom = map(float, corners)
    return checked_box(left - 1, top - 1, right, bottom)  # PASCAL counts from 1 and includes both ends.
