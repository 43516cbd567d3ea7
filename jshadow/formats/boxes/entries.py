"""What every format's reader returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jshadow.io.reading import blaming

# Left, top, right and bottom. The frame's corner is (0, 0), and a box of one pixel is 1 wide.
Boxes = Float[np.ndarray, "boxes 4"]
Size = tuple[int, int]  # Width and height.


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


class Marked(NamedTuple):
    """One box, as left, top, right and bottom, with its class."""

    label: str | None  # None for an ignored box that holds for every class.
    box: Sequence[float]
    ignored: bool = False


class Entry(NamedTuple):
    """What an annotation file says of one frame, before a class is chosen."""

    name: str
    objects: list[Marked]
    coco_id: int | None = None
    size: Size | None = None  # Of the picture that was labelled.
    is_relative: bool = False  # The boxes are in shares of the frame's sides.


def read_text(path: Path) -> str:
    """The text of an annotation file. UTF-16 is refused."""
    with blaming(path):
        # Only labels can be other than ASCII, and old PASCAL files hold Latin-1 comments.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise ValueError("is not UTF-8 text. Save it as UTF-8")
        return text


def checked_box(left: float, top: float, right: float, bottom: float) -> list[float]:
    """The four sides as a list, if they are finite and in order."""
    if not np.isfinite([left, top, right, bottom]).all():
        raise ValueError("a box has a coordinate that is not a finite number")
    if left > right or top > bottom:
        raise ValueError(f"a box has width {right - left:g} and height {bottom - top:g}; neither may be negative")
    return [left, top, right, bottom]


def stated_size(width: object, height: object) -> Size | None:
    """The width and height that a file gives, or None where they are no numbers."""
    try:
        return round(float(str(width))), round(float(str(height)))
    except (ValueError, OverflowError):  # Many tools leave it out.
        return None


def envelope(points: Sequence[float] | np.ndarray) -> list[float]:
    """The upright box round (x, y) points."""
    points = np.reshape(points, (-1, 2))
    return checked_box(*points.min(axis=0), *points.max(axis=0))
