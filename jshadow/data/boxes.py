"""Boxes round objects, from PASCAL text or XML, OTB or VOT `groundtruth.txt`, or COCO JSON."""

import io
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from jshadow.data.blame import blaming
from jshadow.data.decoding import IMAGE_SUFFIXES
from jshadow.data.listing import find_files
from jshadow.data.pairing import folders_agree
from jshadow.errors import UserError, note, raise_together

# Left, top, right and bottom. The frame's corner is (0, 0), and a box of one pixel is 1 wide.
Boxes = Float[np.ndarray, "boxes 4"]
Size = tuple[int, int]  # Width and height.

_TRACKS = "groundtruth*.txt"  # VOT's is groundtruth.txt, and OTB's groundtruth_rect.txt.
_PASCAL_SIZE = re.compile(r"image size[^:]*:\s*(\d+)\s*x\s*(\d+)", re.IGNORECASE)
_PASCAL_BOX = re.compile(r'bounding box for object[^"]*"(.*)".*:(.*)', re.IGNORECASE)
_PASCAL_CORNERS = re.compile(r"\s*\((.*),(.*)\)\s*-\s*\((.*),(.*)\)\s*")
_PASCAL_COUNT = re.compile(r"objects with ground truth\s*:\s*(\d+)", re.IGNORECASE)


class FrameBoxes(NamedTuple):
    boxes: Boxes
    ignored: Boxes = np.empty((0, 4))  # Difficult objects and crowds: neither objects nor background.


class _Object(NamedTuple):
    label: str
    box: Sequence[float]
    ignored: bool = False


class _Entry(NamedTuple):
    name: str
    objects: list[_Object]
    coco_id: int | None = None
    size: Size | None = None  # Of the picture that was labelled.


def read_boxes(
    path: Path, names: Sequence[str], label: str | None = None, selected: slice = slice(None)
) -> list[FrameBoxes]:
    """The boxes of each frame. `names` are the frames' paths below their folder, in the order of time.

    `path` is a folder of PASCAL files, a COCO file, or a text file with a line for each frame.
    `label` picks one class where there are several. Only the `selected` frames are returned.
    """
    return [frame for frame, _ in read_sized_boxes(path, names, label, selected)]


def read_sized_boxes(
    path: Path, names: Sequence[str], label: str | None = None, selected: slice = slice(None)
) -> list[tuple[FrameBoxes, Size | None]]:
    """`read_boxes`, and the size that the annotation states for each frame."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    tracks = sorted(path.glob("groundtruth.txt")) or [
        file for file in sorted(path.glob(_TRACKS)) if file.stat().st_size
    ]
    if len(tracks) > 1:
        raise UserError(f"{path}: has the tracks {' and '.join(file.name for file in tracks)}. Give one of them.")
    path = tracks[0] if tracks else path
    if path.is_dir():
        entries = _pair(_read_folder(path, names[selected]), names[selected], path)
    elif path.suffix.lower() == ".json":
        entries = _pair(_read_coco(path), names[selected], path)
    elif path.suffix.lower() == ".xml" or _PASCAL_COUNT.search(_read_text(path)):
        entries = _pair([_read_pascal(path.stem, path)], names[selected], path)
    else:
        entries = _read_track(path, names)[selected]

    labels = sorted({item.label for entry in entries for item in entry.objects})
    if label is None and len(labels) > 1:
        raise UserError(f"{path}: has several classes ({', '.join(labels)}). Choose one with --label.")
    if label is not None and label not in labels:
        raise UserError(f"{path}: has no class {label!r}. Its classes: {', '.join(labels) or 'none'}.")
    if flat := [e.name for e in entries for item in e.objects if label in (None, item.label) and _is_flat(item)]:
        note(f"{path}: passed over {len(flat)} box(es) of width or height 0, such as one of {flat[0]}.")

    def select(objects: list[_Object], ignored: bool) -> Boxes:
        chosen = [
            item.box
            for item in objects
            if item.ignored == ignored and label in (None, item.label) and not _is_flat(item)
        ]
        return np.array(chosen, float).reshape(-1, 4)

    return [(FrameBoxes(select(entry.objects, False), select(entry.objects, True)), entry.size) for entry in entries]


def read_coco_ids(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """The id that a COCO file gives each frame."""
    entries = _pair(_read_coco(path), names, path)
    return {name: entry.coco_id for name, entry in zip(names, entries, strict=True)}


def coco_results(
    boxes: Boxes, scores: Iterable[float], image_id: Any, name: str, category_id: int = 1
) -> list[dict[str, Any]]:
    """One frame's detections in COCO's results format, with the frame's name added."""
    rows = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(2).tolist()
    frame = {"image_id": image_id, "file_name": name, "category_id": category_id}
    return [{**frame, "bbox": row, "score": round(float(score), 4)} for row, score in zip(rows, scores, strict=True)]


def _is_flat(item: _Object) -> bool:
    left, top, right, bottom = item.box
    return left == right or top == bottom


def _key(name: str) -> PurePosixPath:
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
    return path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path


def _stem(name: str) -> str:
    return _key(name).name.lstrip("0")  # Frame 7 of a video is also 000007.


def _pair(entries: Iterable[_Entry], names: Sequence[str], source: Path) -> list[_Entry]:
    """By path where that matches, and otherwise by stem."""
    by_stem = defaultdict(list)
    for entry in entries:
        by_stem[_stem(entry.name)].append(entry)
    paired, problems = [], []
    owners: dict[int, str] = {}
    for name in names:
        candidates = by_stem[_stem(name)]
        matches = [entry for entry in candidates if _key(entry.name) == _key(name)]
        matches = matches or [entry for entry in candidates if folders_agree(str(_key(entry.name)), str(_key(name)))]
        if len(matches) != 1:
            cause = "several entries" if matches else "no entry (a frame with no object needs an empty one)"
            problems.append(f"{source}: {name} has {cause}.")
        elif owners.setdefault(id(matches[0]), name) != name:
            problems.append(f"{source}: {owners[id(matches[0])]} and {name} have one stem. Rename one.")
        paired += matches
    raise_together(problems, most=10)
    return paired


def _read_text(path: Path) -> str:
    with blaming(path):
        # Only labels can be other than ASCII, and old PASCAL files hold Latin-1 comments.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise ValueError("is not UTF-8 text. Save it as UTF-8")
        return text


def _checked(left: float, top: float, right: float, bottom: float) -> list[float]:
    if not np.isfinite([left, top, right, bottom]).all():
        raise ValueError("a box has a coordinate that is not a finite number")
    if left > right or top > bottom:
        raise ValueError(f"a box has width {right - left:g} and height {bottom - top:g}; neither may be negative")
    return [left, top, right, bottom]


def _from_pascal(corners: Iterable[str]) -> list[float]:
    left, top, right, bottom = map(float, corners)
    return _checked(left - 1, top - 1, right, bottom)  # PASCAL counts from 1 and includes both ends.


def _read_folder(folder: Path, names: Sequence[str]) -> Iterator[_Entry]:
    stems = set(map(_stem, names))
    for path in find_files(folder, {".txt", ".xml"}, without=lambda path: path.suffix.lower() in IMAGE_SUFFIXES):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if _stem(name) in stems:
            yield _read_pascal(name, path)


def _read_pascal(name: str, path: Path) -> _Entry:
    with blaming(path):
        objects, size = _read_pascal_xml(path) if path.suffix.lower() == ".xml" else _read_pascal_text(path)
    return _Entry(name, objects, size=size)


def _size(width: object, height: object) -> Size | None:
    try:
        return round(float(str(width))), round(float(str(height)))
    except (ValueError, OverflowError):  # Many tools leave it out.
        return None


def _read_pascal_xml(path: Path) -> tuple[list[_Object], Size | None]:
    root = ElementTree.parse(path).getroot()
    if root.tag.rpartition("}")[2] != "annotation":
        raise ValueError("is not a PASCAL file, whose root is <annotation>")
    objects = []
    for element in root.findall("{*}object"):
        corners = [element.findtext(f"{{*}}bndbox/{{*}}{tag}", "") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not all(corners):
            raise ValueError("an <object> lacks a <bndbox> with xmin, ymin, xmax and ymax")
        difficult = element.findtext("{*}difficult", "").strip().lower() in ("1", "true")
        objects.append(_Object(element.findtext("{*}name", "").strip(), _from_pascal(corners), difficult))
    return objects, _size(root.findtext("{*}size/{*}width"), root.findtext("{*}size/{*}height"))


def _read_pascal_text(path: Path) -> tuple[list[_Object], Size | None]:
    text = re.sub(r"[^\S\n]+", " ", _read_text(path))
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    objects = []
    for match in filter(None, map(_PASCAL_BOX.match, lines)):
        if not (corners := _PASCAL_CORNERS.fullmatch(match[2])):
            raise ValueError(f"expected (Xmin, Ymin) - (Xmax, Ymax), not {match[2].strip()!r}")
        label = re.sub(r"^PAS([a-z]+).*", r"\1", match[1])  # PASpersonWalking is a class and a pose.
        objects.append(_Object(label, _from_pascal(corners.groups())))
    stated = _PASCAL_COUNT.search(text)
    if stated and int(stated[1]) != len(objects):
        raise ValueError(f"announces {stated[1]} objects but has {len(objects)} bounding boxes")
    if lines and not stated and not objects:
        raise ValueError("is not a PASCAL annotation. Convert other formats, such as YOLO's, to COCO JSON")
    size = _PASCAL_SIZE.search(text)
    return objects, _size(*size.groups()) if size else None


def _read_coco(path: Path) -> list[_Entry]:
    with blaming(f"{path}, read as COCO JSON"):
        content: Any = json.loads(path.read_bytes())
        if not isinstance(content, dict):
            raise ValueError("expected an object with 'images' and 'annotations'")
        labels = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
        entries = {
            image["id"]: _Entry(
                str(image["file_name"]), [], image["id"], _size(image.get("width"), image.get("height"))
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
            box = _checked(left, top, left + width, top + height)
            crowd = bool(int(item.get("iscrowd") or 0))
            entries[item["image_id"]].objects.append(_Object(labels.get(category, str(category)), box, crowd))
        return list(entries.values())


def _read_track(path: Path, names: Sequence[str]) -> list[_Entry]:
    # A spreadsheet saves an empty row as its separators.
    lines = [line.strip() if line.strip(",; \t\r\n") else "" for line in io.StringIO(_read_text(path))]
    # Blank lines are frames with no object only if that reading gives each frame one line.
    if len(lines) < len(names) or any(lines[len(names) :]) or sum(map(bool, lines)) == len(names):
        numbered = [(number, line) for number, line in enumerate(lines, 1) if line]
    else:
        numbered = list(enumerate(lines[: len(names)], 1))
    tracks = []
    for number, line in numbered:
        with blaming(f"{path}, line {number}"):
            tracks.append(_read_track_line(line))
    if len(tracks) != len(names):
        raise UserError(
            f"{path}: has {len(tracks)} boxes for {len(names)} frames. Each frame needs one line; "
            "write 0,0,0,0 where there is no object."
        )
    return [_Entry(name, objects) for name, objects in zip(names, tracks, strict=True)]


def _read_track_line(line: str) -> list[_Object]:
    if "," in line and re.search(r"[;\t]|\d +\d", line):
        raise ValueError(f"{line!r} mixes commas with another separator. Write decimals with a point")
    values = np.array([float(field.strip('"')) for field in re.split(r"\s*[,;]\s*|\s+", line.rstrip(",; ") or "0")])
    if not values.any() or np.isnan(values).all():
        return []
    if len(values) == 4:
        corners = np.array([values[:2], values[:2] + values[2:]])
    elif len(values) == 8:
        corners = np.array([values.reshape(4, 2).min(axis=0), values.reshape(4, 2).max(axis=0)])
    else:
        raise ValueError(f"has {len(values)} numbers, not 4 (x, y, width, height) or 8 (four corners)")
    return [_Object("", _checked(*corners.ravel()))]
