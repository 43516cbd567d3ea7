"""Frames from a folder, a video or a single photo."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jshadow.datasets.box_orientation import DrawnOn, upright_boxes
from jshadow.datasets.boxes import Boxes, FrameBoxes, read_frames_boxes
from jshadow.errors import UserError, note
from jshadow.io.depth import check_white
from jshadow.io.images import Photo, read_photo
from jshadow.io.listing import find_files
from jshadow.io.video import is_video, read_frames
from jshadow.objects.overlap import box_centres
from jshadow.parallel import thread_map

_MOST_LEAVERS = 0.25  # Of a tracking benchmark's boxes.


class Frame(NamedTuple):
    """One picture of a folder or a video."""

    number: int  # From 1.
    name: str  # The path below the folder, or for a video the number in six digits.
    pixels: Photo


class Footage:
    """The frames of a folder, a video or one photo. Iterating gives each one's `number`, `name` and `pixels`.

    Args:
        path: a folder's files are taken in natural order, 2.jpg before 10.jpg.
        selection: FIRST-LAST or FIRST-LAST:STEP, counted from 1. Either end may be left out.
        without: picks the files of a folder that are no frames.
        white: the level of white in 16-bit and float files. Without it, each file's own samples decide.

    Example:
        >>> from jshadow.objects import Footage
        >>> [(frame.number, frame.pixels.shape) for frame in Footage(Path("photo.jpg"))]
        [(1, (192, 256, 3))]
    """

    def __init__(
        self,
        path: Path,
        selection: str | None = None,
        without: Callable[[Path], bool] = lambda path: False,
        white: float | None = None,
    ) -> None:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder.")
        self.path, self.white = path, check_white(white)
        self.selected = _parse_selection(selection or "-")
        self.files = sorted(find_files(path, without=without), key=_in_natural_order) if path.is_dir() else [path]
        if not self.files:
            raise UserError(f"{path}: holds no images.")

    @property
    def count(self) -> int | None:
        """How many frames are selected, if that is known without decoding."""
        return None if is_video(self.path) else len(self.files[self.selected])

    def names(self) -> list[str]:
        """Of all frames, selected or not. A video is decoded for this, as its header's count can be wrong."""
        if is_video(self.path):
            return [f"{number:06}" for number, _ in enumerate(read_frames(self.path), 1)]
        return self.file_names()

    def file_names(self) -> list[str]:
        """Each file's path below the folder."""
        folder = self.path if self.path.is_dir() else self.path.parent
        return [file.relative_to(folder).as_posix() for file in self.files]

    def source_of(self, name: str) -> Path:
        """The file that holds this frame."""
        return self.path / name if self.path.is_dir() else self.path

    def __iter__(self) -> Iterator[Frame]:
        start, stop, step = self.selected.indices(sys.maxsize)
        numbers = range(start + 1, stop + 1, step)
        frames: Iterator[Frame]
        if is_video(self.path):
            decoded = zip(numbers, islice(read_frames(self.path), start, stop, step), strict=False)
            frames = (Frame(number, f"{number:06}", pixels) for number, pixels in decoded)
        else:
            photos = thread_map(partial(read_photo, white=self.white), self.files[self.selected])
            frames = map(Frame, numbers, self.names()[self.selected], photos)
        if (first := next(frames, None)) is None:
            raise UserError(f"{self.path}: has no frame {start + 1}.")
        yield first
        yield from frames

    def labelled(
        self, boxes: Path, label: str | None = None, drawn_on: DrawnOn | None = None
    ) -> tuple[Iterator[Photo], list[FrameBoxes]]:
        """The selected frames and their boxes, both upright.

        Args:
            boxes: as for `read_boxes`.
            label: the class to use, where there are several.
            drawn_on: `shown` or `stored`: whether the boxes follow the photos' EXIF rotation, if nothing shows that.
        """
        boxed = read_frames_boxes(boxes, self.names(), label, self.selected)
        if is_video(self.path):
            height, width = next(iter(self)).pixels.shape[:2]
            truth = [each.in_pixels((height, width)) for each in boxed]
        else:
            truth = upright_boxes(boxed, self.files[self.selected], drawn_on)
        if any(each.annotation.may_overhang for each in boxed):
            truth = _ignore_leavers(truth, next(iter(self)).pixels, boxes)
        if not any(len(frame.boxes) for frame in truth):
            raise UserError(f"{boxes}: has no box in the {len(truth)} selected frames of {self.path}.")

        def checked(frame: Frame, expected: FrameBoxes) -> Photo:
            height, width = frame.pixels.shape[:2]
            if _is_outside(expected.boxes, frame.pixels).any():
                raise UserError(
                    f"{boxes}: a box of {frame.name} lies mostly outside its {width}×{height} pixels. "
                    "Was the frame resized or turned after it was labelled?"
                )
            return frame.pixels

        return map(checked, self, truth), truth


def _is_outside(boxes: Boxes, frame: Photo) -> np.ndarray:
    centres = box_centres(boxes)
    return np.asarray(((centres < 0) | (centres > frame.shape[1::-1])).any(axis=1))


def _ignore_leavers(truth: list[FrameBoxes], frame: Photo, source: Path) -> list[FrameBoxes]:
    """Boxes that lie mostly outside the frame become ignored ones, unless so many do that the frames were resized."""
    outside = [_is_outside(boxes, frame) for boxes, _ in truth]
    count = sum(map(np.count_nonzero, outside))
    if not 0 < count <= _MOST_LEAVERS * sum(map(len, outside)):
        return truth
    note(f"{source}: {count} box(es) lie mostly outside their frame, and count as neither objects nor background.")
    pairs = zip(truth, outside, strict=True)
    return [FrameBoxes(boxes[~is_out], np.vstack([ignored, boxes[is_out]])) for (boxes, ignored), is_out in pairs]


def output_paths(folder: Path, names: Iterable[str], suffix: str) -> list[Path]:
    """A file in `folder` for each name. Refuses two that would overwrite each other."""
    paths: dict[str, Path] = {}
    for name in names:
        path = (folder / name).with_suffix(suffix)
        if paths.setdefault(str(path).casefold(), path) is not path:
            raise UserError(f"{path}: two inputs with this stem would both be written here. Rename one.")
    return list(paths.values())


def _parse_selection(text: str) -> slice:
    if match := re.fullmatch(r"(\d{0,9})-(\d{0,9})(?::(\d{1,9}))?", text):
        first, last, step = int(match[1] or 1), int(match[2] or sys.maxsize), int(match[3] or 1)
        if 1 <= first <= last and step:
            return slice(first - 1, last, step)
    raise UserError(f"`frames={text}`: expected a range counted from 1, such as 1-190, 191- or 1-5000:10.")


def _in_natural_order(path: Path) -> list[str | int]:
    """frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]
