"""The one type that every format is read into, for boxes and masks alike, and the one that it is written from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jshadow.formats.masks.encoding import Encoding
from jshadow.io.images import Mask, Size
from jshadow.labels import LabelMap

# Left, top, right and bottom. The photo's corner is (0, 0), and a box of one pixel is 1 wide.
Box = Sequence[float]
Points = Float[np.ndarray, "points 2"]  # x and y.


class Patch(NamedTuple):
    """The pixels that a shape covers, in a window that may overhang the photo."""

    top: int
    left: int
    mask: Mask


Area = Callable[[Size], Patch]  # Given the photo's size. It is called only for the labels that are in use.


class Shape(NamedTuple):
    """One thing that was drawn."""

    label: str | None  # None for an ignored box that holds for every class.
    box: Box | None = None
    area: Area | None = None
    kind: str = "a box"  # In its tool's words, for a message where it lacks the box or the area.
    place: str = ""  # In its file, such as "line 3".
    is_ignored: bool = False  # A crowd or a difficult object, whose box is neither an object nor background.
    group: object = None  # Shapes that share one are parts of one object.


@dataclass(frozen=True, eq=False)
class Annotation:
    """What a file says of one photo."""

    file: Path
    name: str  # Of the photo, as the file gives it.
    shapes: list[Shape] = field(default_factory=list)
    size: Size | None = None  # Of the picture that was labelled, if the file states it.
    classes: tuple[str, ...] = ()  # Those that the export declares, drawn or not.
    id: object = None
    is_relative: bool = False  # The boxes are in shares of the photo's sides.
    may_overhang: bool = False  # The format follows objects out of the frame.

    def __str__(self) -> str:
        return str(self.file) if self.file.stem == Path(self.name).name else f"{self.file}, for {self.name}"

    def place_of(self, shape: Shape) -> str:
        """Where a message finds that shape."""
        return f"{self.file}, {shape.place}" if shape.place else str(self)


class Original(NamedTuple):
    """The mask that a photo came with, for formats that give it back revised."""

    source: Path | Annotation
    encoding: Encoding
    revised: Callable[[], LabelMap]  # At its own size, and the way up that it was drawn.


class Labelled(NamedTuple):
    """A photo's labels, to be exported."""

    name: str  # The photo's path below its folder, with the extension.
    photo: Path | None  # None for a video's frame, or a photo that is gone.
    labels: Callable[[], LabelMap]
    white: float | None = None
    original: Original | None = None

    @property
    def stem(self) -> str:
        """The name without its extension."""
        return self.name.removesuffix(Path(self.name).suffix)


ClassNames = Mapping[int, str]  # The classes to export, by their numbers in the labels.
Files = list[tuple[str, Callable[[Path], object]]]  # What an export consists of: names, and how to write each.


def stated_size(height: object, width: object) -> Size | None:
    """The size that a file gives, or None where it gives no numbers, as many tools do."""
    try:
        sides = float(str(height)), float(str(width))
    except ValueError:
        return None
    if not np.isfinite(sides).all():
        raise ValueError(f"the size {width}×{height} is not finite")
    return (round(sides[0]), round(sides[1])) if any(sides) else None


def envelope(points: Points) -> Box:
    """The upright box round the points."""
    return [*points.min(axis=0), *points.max(axis=0)]


def corners(box: Box) -> Points:
    """The box as a polygon."""
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def as_points(numbers: object) -> Points:
    """From pairs of x and y, or one list in which they take turns."""
    values = np.array(numbers, float)
    if values.size % 2 or not np.isfinite(values).all():
        raise ValueError("a shape's points are not pairs of finite numbers")
    return values.reshape(-1, 2)
