"""The boxes of one class, paired with frames."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jshadow.datasets.pairing import match_names, photo_name
from jshadow.errors import UserError, note, raise_together
from jshadow.formats import coco, mot, vot
from jshadow.formats.annotation import Annotation, Shape, envelope
from jshadow.formats.document import SUFFIXES, Document
from jshadow.formats.registry import read_documents
from jshadow.io.decoding import IMAGE_SUFFIXES
from jshadow.io.images import Size
from jshadow.io.listing import find_files, name_key

Boxes = Float[np.ndarray, "boxes 4"]  # Rows of `Box`.

_CVAT_FRAME = re.compile(r"(?:.*/)?frame_(\d{6})")


class FrameBoxes(NamedTuple):
    """The boxes of one frame, as rows of (left, top, right, bottom) in pixels.

    Attributes:
        boxes: the objects.
        ignored: difficult objects and crowds, which count as neither objects nor background.

    Example:
        >>> from jshadow import objects
        >>> objects.FrameBoxes(np.array([[20.0, 30, 80, 150]])).ignored.shape
        (0, 4)
    """

    boxes: Boxes
    ignored: Boxes = np.empty((0, 4))


class BoxedFrame(NamedTuple):
    """One frame's boxes, with the annotation that says how to place them on it."""

    frame: FrameBoxes
    annotation: Annotation

    def in_pixels(self, size: Size) -> FrameBoxes:
        """The boxes on a frame of that height and width."""
        scale = np.tile(size[::-1], 2) if self.annotation.is_relative else 1
        return FrameBoxes(*(boxes * scale for boxes in self.frame))


def read_boxes(
    path: Path,
    names: Sequence[str],
    label: str | None = None,
    selected: slice = slice(None),
    sizes: Sequence[tuple[int, int]] | None = None,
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
    frames = read_frames_boxes(path, names, label, selected)
    if sizes is not None:
        return [each.in_pixels((height, width)) for each, (width, height) in zip(frames, sizes[selected], strict=True)]
    if any(each.annotation.is_relative for each in frames):
        raise UserError(f"{path}: YOLO's boxes are shares of a frame's sides, so they need `sizes`.")
    return [each.frame for each in frames]


def read_frames_boxes(
    path: Path, names: Sequence[str], label: str | None = None, selected: slice = slice(None)
) -> list[BoxedFrame]:
    """As `read_boxes`, with what is needed to place the boxes on their frames."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    path = _track_in(path) or path
    found = _read_folder(path, names) if path.is_dir() else read_documents([Document(path, None, names)])
    annotations = _pair(found, names, selected, path)
    shapes = [shape for each in annotations for shape in each.shapes if shape.label is not None]
    drawn = {str(shape.label) for shape in shapes}
    labels = sorted({str(shape.label) for shape in shapes if shape.box is not None} or drawn)
    if label is None and len(labels) > 1:
        raise UserError(f"{path}: has several classes ({', '.join(labels)}). Choose one with `label=`.")
    if label is not None and label not in drawn:
        raise UserError(f"{path}: has no class {label!r}. Its classes: {', '.join(labels) or 'none'}.")
    if label is None and len(drawn) > 1:
        note(f"{path}: passed over the label(s) {', '.join(sorted(drawn - {*labels}))}, which have no boxes.")
    wanted, flat, frames = {None, *(labels if label is None else [label])}, [], []
    for annotation in annotations:
        boxes, is_ignored = _objects(annotation, [shape for shape in annotation.shapes if shape.label in wanted])
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        flat += [annotation.name] * np.count_nonzero(~has_area)
        frames.append(BoxedFrame(FrameBoxes(boxes[has_area & ~is_ignored], boxes[has_area & is_ignored]), annotation))
    if flat:
        note(f"{path}: passed over {len(flat)} box(es) of width or height 0, such as one of {flat[0]}.")
    return frames


def read_coco_ids(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """The id that a COCO file gives each frame."""
    annotations = _pair(coco.read([Document(path)]), names, slice(None), path)
    return {name: annotation.id for name, annotation in zip(names, annotations, strict=True)}


def _objects(annotation: Annotation, shapes: Sequence[Shape]) -> tuple[Boxes, np.ndarray]:
    """A box for each shape or group of shapes, and whether it is an ignored one."""
    groups = defaultdict(list)
    for number, shape in enumerate(shapes):
        if shape.box is None:
            raise UserError(f"{annotation.place_of(shape)}: has {shape.kind} without a box.")
        width, height = shape.box[2] - shape.box[0], shape.box[3] - shape.box[1]
        if not (0 <= width < np.inf and 0 <= height < np.inf):
            raise UserError(f"{annotation.place_of(shape)}: a box has width {width:g} and height {height:g}.")
        groups[number if shape.group is None else str(shape.group)].append(shape)
    boxes = [
        parts[0].box if len(parts) == 1 else envelope(np.reshape([part.box for part in parts], (-1, 2)))
        for parts in groups.values()
    ]
    return np.array(boxes, float).reshape(-1, 4), np.array([parts[0].is_ignored for parts in groups.values()], bool)


def _stem(name: str) -> str:
    return name_key(photo_name(name)).rpartition("/")[2].lstrip("0")  # Frame 7 of a video is also 000007.


def _as_frames(given: Sequence[str], frames: Sequence[str]) -> list[str]:
    """The names in an export, to match with `frames`. CVAT counts a video's from frame_000000, and we from 1."""
    names = list(map(photo_name, given))
    numbers = [int(found[1]) if (found := _CVAT_FRAME.fullmatch(name)) else None for name in names]
    if 0 not in numbers or not all(map(str.isdecimal, frames)):
        return names
    return [name if number is None else str(number + 1) for name, number in zip(names, numbers, strict=True)]


def _pair(annotations: Sequence[Annotation], names: Sequence[str], selected: slice, source: Path) -> list[Annotation]:
    """The annotation of each selected frame."""
    matches = match_names(list(map(photo_name, names)), _as_frames([each.name for each in annotations], names), _stem)
    by_frame = {place: match for match in matches for place in match[0]}
    is_yolo = any(annotation.is_relative for annotation in annotations)
    paired, problems, missing = [], [], []
    for place in range(len(names))[selected]:
        frames, entries = by_frame.get(place, ([place], []))
        if len(frames) > 1:
            problems += [f"{source}: {names[frames[0]]} and {names[frames[1]]} have one stem. Rename one."]
        elif len(entries) > 1 or not (entries or is_yolo):
            cause = "several entries" if entries else "no entry (a frame with no object needs an empty one)"
            problems.append(f"{source}: {names[place]} has {cause}.")
        missing += [] if entries else [names[place]]
        paired.append(annotations[entries[0]] if entries else Annotation(source, names[place]))
    raise_together(list(dict.fromkeys(problems)), most=10)
    if missing:
        note(f"{source}: {len(missing)} frame(s) have no YOLO file, and so no object, such as {missing[0]}.")
    return paired


def _track_in(folder: Path) -> Path | None:
    for pattern in (*vot.FILES, *mot.FILES):
        tracks = [file for file in sorted(folder.glob(pattern)) if file.stat().st_size or "*" not in pattern]
        if len(tracks) > 1:
            raise UserError(f"{folder}: has the tracks {' and '.join(file.name for file in tracks)}. Give one of them.")
        if tracks:
            return tracks[0]
    return None


def _read_folder(folder: Path, names: Sequence[str]) -> list[Annotation]:
    """One file a frame. Those that are named after no frame are not opened."""
    files = find_files(folder, set(SUFFIXES), without=lambda path: path.suffix.lower() in IMAGE_SUFFIXES)
    stems, given = set(map(_stem, names)), _as_frames([path.stem for path in files], names)
    files = [path for path, name in zip(files, given, strict=True) if _stem(name) in stems]
    return read_documents(Document(path, folder, names) for path in sorted(files, key=lambda path: path.suffix.lower()))
