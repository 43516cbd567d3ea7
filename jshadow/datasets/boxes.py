"""Find out which format the boxes are in, and pair them with frames."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from jshadow.datasets.pairing import folders_agree
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.boxes.entries import Boxes, Entry, FrameBoxes, Marked, Size, read_text
from jshadow.formats.boxes.pascal import is_pascal_text, read_pascal_text, read_pascal_xml
from jshadow.formats.boxes.tools import read_coco, read_cvat, read_labelme, read_yolo
from jshadow.formats.boxes.tracks import is_mot, read_mot, read_track
from jshadow.formats.drawings.formats import read_json, yolo_names
from jshadow.io.decoding import IMAGE_SUFFIXES
from jshadow.io.listing import find_files
from jshadow.io.reading import blaming

SUFFIXES = frozenset({".txt", ".xml", ".json"})

# In a sequence's folder: VOT's file, OTB's groundtruth_rect.txt, and MOT's.
_TRACKS = ("groundtruth.txt", "groundtruth*.txt", "gt.txt", "gt/gt.txt")


class Annotation(NamedTuple):
    """One frame's boxes, with what is needed to check them against the frame."""

    frame: FrameBoxes
    size: Size | None  # That the annotation states.
    is_relative: bool  # The boxes are in shares of the frame's sides.
    may_overhang: bool  # The format follows objects out of the frame.


def read_boxes(
    path: Path,
    names: Sequence[str],
    label: str | None = None,
    selected: slice = slice(None),
    sizes: Sequence[Size] | None = None,
) -> list[FrameBoxes]:
    """Read the boxes of some frames. `Footage.labelled` also finds the frames, and follows their EXIF rotation.

    Args:
        path: a folder of PASCAL, YOLO or LabelMe files, or one COCO, CVAT, MOT, OTB or VOT file.
        names: the frames' paths below their folder, in the order of time.
        label: the class to use, where there are several.
        selected: the frames to return.
        sizes: each frame's width and height, which YOLO's boxes need.

    Returns:
        A `FrameBoxes` for each selected frame.

    Example:
        >>> from jshadow.objects import read_boxes
        >>> _ = Path("gt.txt").write_text("2,1,21,31,60,120,1,1,1")
        >>> [frame.boxes.tolist() for frame in read_boxes(Path("gt.txt"), ["1.jpg", "2.jpg"])]
        [[], [[20.0, 30.0, 80.0, 150.0]]]
    """
    annotations = read_annotations(path, names, label, selected)
    if sizes is not None:
        return [in_pixels(*pair) for pair in zip(annotations, sizes[selected], strict=True)]
    if any(annotation.is_relative for annotation in annotations):
        raise UserError(f"{path}: YOLO's boxes are shares of a frame's sides, so they need `sizes`.")
    return [annotation.frame for annotation in annotations]


def in_pixels(annotation: Annotation, size: Size) -> FrameBoxes:
    """The boxes in the pixels of a frame of that width and height."""
    scale = np.tile(size, 2) if annotation.is_relative else 1
    return FrameBoxes(*(boxes * scale for boxes in annotation.frame))


def read_annotations(
    path: Path, names: Sequence[str], label: str | None = None, selected: slice = slice(None)
) -> list[Annotation]:
    """As `read_boxes`, with what is needed to place the boxes on their frames."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    path = _track_in(path) or path
    may_overhang = path.is_file() and path.suffix.lower() not in (".json", ".xml") and _is_mot_file(path)
    if path.is_dir():
        entries = _read_folder(path, names[selected])
    elif may_overhang:
        entries = read_mot(path, names)[selected]
    else:
        entries = _read_file(path, names, selected)

    labels = sorted({item.label for entry in entries for item in entry.objects if item.label is not None})
    if label is None and len(labels) > 1:
        raise UserError(f"{path}: has several classes ({', '.join(labels)}). Choose one with --label.")
    if label is not None and label not in labels:
        raise UserError(f"{path}: has no class {label!r}. Its classes: {', '.join(labels) or 'none'}.")

    def of_the_class(entry: Entry) -> list[Marked]:
        return [item for item in entry.objects if label is None or item.label in (label, None)]

    if flat := [entry.name for entry in entries for item in of_the_class(entry) if _is_flat(item)]:
        note(f"{path}: passed over {len(flat)} box(es) of width or height 0, such as one of {flat[0]}.")

    def boxes(entry: Entry, ignored: bool) -> Boxes:
        chosen = [item.box for item in of_the_class(entry) if item.ignored == ignored and not _is_flat(item)]
        return np.array(chosen, float).reshape(-1, 4)

    return [
        Annotation(FrameBoxes(boxes(entry, False), boxes(entry, True)), entry.size, entry.is_relative, may_overhang)
        for entry in entries
    ]


def read_coco_ids(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """The id that a COCO file gives each frame."""
    entries = _pair(read_coco(path, read_json(path)), names, path)
    return {name: entry.coco_id for name, entry in zip(names, entries, strict=True)}


def coco_results(
    boxes: Boxes, scores: Iterable[float], image_id: Any, name: str, category_id: int = 1
) -> list[dict[str, Any]]:
    """One frame's detections in COCO's results format, with the frame's name added."""
    rows = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(2).tolist()
    frame = {"image_id": image_id, "file_name": name, "category_id": category_id}
    return [{**frame, "bbox": row, "score": round(float(score), 4)} for row, score in zip(rows, scores, strict=True)]


def _is_flat(item: Marked) -> bool:
    left, top, right, bottom = item.box
    return left == right or top == bottom


def _key(name: str) -> PurePosixPath:
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
    return path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path


def _stem(name: str) -> str:
    return _key(name).name.lstrip("0")  # Frame 7 of a video is also 000007.


def _pair(entries: Iterable[Entry], names: Sequence[str], source: Path) -> list[Entry]:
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


def _track_in(folder: Path) -> Path | None:
    for pattern in _TRACKS:
        tracks = [file for file in sorted(folder.glob(pattern)) if file.stat().st_size or "*" not in pattern]
        if len(tracks) > 1:
            raise UserError(f"{folder}: has the tracks {' and '.join(file.name for file in tracks)}. Give one of them.")
        if tracks:
            return tracks[0]
    return None


def _is_mot_file(path: Path) -> bool:
    text = read_text(path)
    return is_mot(text) and not is_pascal_text(text)


def _read_file(path: Path, names: Sequence[str], selected: slice) -> list[Entry]:
    """One file for all frames, or the file of the only one."""
    if path.suffix.lower() == ".json":
        content = read_json(path)
        if not (isinstance(content, dict) and "shapes" in content):
            return _pair(read_coco(path, content), names[selected], path)
    elif path.suffix.lower() == ".xml":
        with blaming(path):
            if (root := ElementTree.parse(path).getroot()).tag == "annotations":
                return _pair(read_cvat(root, names), names[selected], path)
    elif not is_pascal_text(read_text(path)):
        return read_track(path, names)[selected]
    return _pair([_read_frames_file(path.stem, path, {})], names[selected], path)


def _read_folder(folder: Path, names: Sequence[str]) -> list[Entry]:
    """One file a frame."""
    stems, files = set(map(_stem, names)), {}
    for path in find_files(folder, SUFFIXES, without=lambda path: path.suffix.lower() in IMAGE_SUFFIXES):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if _stem(name) in stems:
            files[path] = name
    classes = yolo_names(folder) if any(path.suffix.lower() == ".txt" for path in files) else {}
    entries = [_read_frames_file(name, path, classes) for path, name in files.items()]
    if any(entry.is_relative for entry in entries):
        listed = {_stem(entry.name) for entry in entries}
        if missing := [name for name in names if _stem(name) not in listed]:
            note(f"{folder}: {len(missing)} frame(s) have no YOLO file, and so no object, such as {missing[0]}.")
            entries += [Entry(name, []) for name in missing]
    return _pair(entries, names, folder)


def _read_frames_file(name: str, path: Path, classes: Mapping[int, str]) -> Entry:
    if path.suffix.lower() == ".json":
        with blaming(f"{path}, read as LabelMe JSON"):
            return read_labelme(name, read_json(path))
    if path.suffix.lower() == ".xml":
        with blaming(path):
            return read_pascal_xml(name, ElementTree.parse(path).getroot())
    text = read_text(path)
    if is_pascal_text(text) or all(line.startswith("#") for line in map(str.strip, text.splitlines()) if line):
        with blaming(path):
            return read_pascal_text(name, text)
    with blaming(f"{path}: is not a PASCAL annotation, nor YOLO's"):
        return read_yolo(name, text, classes)
