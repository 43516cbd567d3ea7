"""Frames at many scales, cut into tiles and packed on canvases of one size, so that one program scans all."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from jshadow.io.images import Photo
from jshadow.objects.hog import CELL

CANVAS = 128  # Cells along a canvas's side.
SCALES_PER_OCTAVE = 6

_OBJECT_AREA = 2400  # Pixels that an object covers in its window.
_CONTEXT = 8  # Pixels of a window on each side of its object. With more, a detector learns the scenery.
_OVERHANG = _CONTEXT + CELL  # How far a window may reach beyond the frame.
_GAP = 1  # Cells between the tiles of a canvas, which keep their border pixels apart.


class Window(NamedTuple):
    """The detector's window, defined by the size of the object in its middle."""

    object_width: float
    object_height: float

    @classmethod
    def for_aspect(cls, aspect: float) -> "Window":
        """The window for objects of that width over height. Their area in it is always the same."""
        return cls((_OBJECT_AREA * aspect) ** 0.5, (_OBJECT_AREA / aspect) ** 0.5)

    @property
    def cells(self) -> tuple[int, int]:
        """Columns and rows."""
        columns, rows = (round((side + 2 * _CONTEXT) / CELL) for side in self)
        return columns, rows


@dataclass(frozen=True, eq=False)
class Octaves:
    """A frame and its halvings, from which any view can be drawn bilinearly without aliasing."""

    size: np.ndarray  # The frame's width and height.
    images: dict[float, Photo]  # By their scale.

    @classmethod
    def of(cls, frame: Photo, largest_scale: float) -> "Octaves":
        """Only the halvings that views up to `largest_scale` need."""
        size, images, scale = np.array(frame.shape[1::-1]), {1.0: frame}, 1.0
        while min(frame.shape[:2]) >= 16:
            if scale / 2 >= largest_scale:
                del images[scale]
            frame, scale = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), scale / 2
            images[scale] = frame
        return cls(size, images)

    @property
    def largest(self) -> Photo:
        """The most detailed image that is held."""
        return self.images[max(self.images)]

    @property
    def nbytes(self) -> int:
        """The memory that all its images take."""
        return sum(image.nbytes for image in self.images.values())

    def view(
        self,
        centre: Float[np.ndarray, "2"],
        scale: float,
        cells: tuple[int, int],
        distortion: Float[np.ndarray, "2 2"] | None = None,
    ) -> Photo:
        """The pixels that `dense_hog` needs for `cells` (columns, rows)."""
        return self.render(centre, scale, CELL * np.array(cells) + 2, distortion)

    def render(
        self,
        centre: Float[np.ndarray, "2"],
        scale: float,
        size: np.ndarray,
        distortion: Float[np.ndarray, "2 2"] | None = None,
    ) -> Photo:
        """A view of this width and height round `centre` (x, y). `distortion` takes its directions to the frame's."""
        octave = min((octave for octave in self.images if octave >= scale), default=max(self.images))
        linear = octave / scale * (np.eye(2) if distortion is None else distortion)
        shift = octave * centre - 0.5 - linear @ (size - 1) / 2  # OpenCV puts a pixel's centre at (0, 0).
        return cv2.warpAffine(
            self.images[octave],
            np.column_stack([linear, shift]),
            size.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


class Tile(NamedTuple):
    """A rectangle of cells from one frame at one scale."""

    frame: int
    scale: float
    left: int
    top: int
    columns: int
    rows: int

    def to_frame(self, cells: Float[np.ndarray, "*points 2"]) -> Float[np.ndarray, "*points 2"]:
        """From (x, y) in the tile's cells to (x, y) in the frame's pixels."""
        return (CELL * (cells + np.array([self.left, self.top])) - _OVERHANG) / self.scale


class Placed(NamedTuple):
    """A tile, and its place on a canvas."""

    tile: Tile
    column: int
    row: int


def scan_scales(size: Sequence[int], window: Window, min_height: float, max_height: float = np.inf) -> list[float]:
    """The scales at which objects of these heights fill the window, while it fits a frame of `size`."""
    scales: list[float] = []
    while True:
        height = min_height * 2 ** (len(scales) / SCALES_PER_OCTAVE)
        scale = window.object_height / height
        if height > max_height * (1 + 1e-9) or (_level_cells(size, scale) < window.cells).any():
            return scales
        scales.append(scale)


def _level_cells(size: Sequence[int], scale: float) -> np.ndarray:
    return np.round((np.multiply(size, scale) + 2 * _OVERHANG) / CELL).astype(int)


def cut_tiles(frame: int, size: Sequence[int], scale: float, window: Window) -> Iterator[Tile]:
    """Tiles that fit a canvas, overlapping so that each window lies in exactly one."""
    spans = [
        [(start, min(CANVAS, total - start)) for start in range(0, total - side + 1, CANVAS - side + 1)]
        for total, side in zip(_level_cells(size, scale).tolist(), window.cells, strict=True)
    ]
    for (left, columns), (top, rows) in product(*spans):
        yield Tile(frame, scale, left, top, columns, rows)


@dataclass
class _Shelf:
    """A row of tiles on a canvas, as high as its first."""

    canvas: int
    row: int
    free_column: int = 0


def pack_tiles(tiles: Iterable[Tile]) -> list[list[Placed]]:
    """The tiles of each canvas. From the tallest down, each goes on the first shelf that has room.

    A canvas for each tile makes scanning 2.4 times slower, and filling only the latest shelf takes 45% more canvases.
    """
    canvases: list[list[Placed]] = []
    free_rows: list[int] = []  # Of each canvas, the first row below its shelves.
    shelves: list[_Shelf] = []

    def add_shelf(rows: int) -> _Shelf:
        canvas = next((index for index, row in enumerate(free_rows) if row + rows <= CANVAS), len(canvases))
        if canvas == len(canvases):
            canvases.append([])
            free_rows.append(0)
        shelves.append(_Shelf(canvas, free_rows[canvas]))
        free_rows[canvas] += rows + _GAP
        return shelves[-1]

    for tile in sorted(tiles, key=lambda tile: -tile.rows):
        with_room = (shelf for shelf in shelves if shelf.free_column + tile.columns <= CANVAS)
        shelf = next(with_room, None) or add_shelf(tile.rows)
        canvases[shelf.canvas].append(Placed(tile, shelf.free_column, shelf.row))
        shelf.free_column += tile.columns + _GAP
    return canvases
