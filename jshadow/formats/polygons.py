"""From polygons to pixels and back, by COCO's rule: a pixel's corners are whole numbers, and its centre decides."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from jaxtyping import Int

from jshadow.errors import require
from jshadow.formats.annotation import Patch, as_points
from jshadow.io.images import Mask, Size

MAX_OUTLINE = 5_000_000  # Pixels round one polygon. pycocotools takes 80 bytes for each.
_FARTHEST = 10  # Photo sides.
_FINE = 3  # Subpixels to a pixel's side, in tracing. A slit of one has both its walls on the pixel's edge.


def fill_polygons(polygons: Sequence[object], size: Size, are_relative: bool = False) -> Patch:
    """The union of the polygons, in the smallest window of the photo that holds it."""
    rle = require("pycocotools.mask", "pycocotools", "Polygons")
    outlines = [as_points(polygon) * (size[::-1] if are_relative else 1) for polygon in polygons]
    outlines = [outline for outline in outlines if len(outline) >= 3]  # Fewer corners enclose nothing.
    points = np.vstack(outlines) if outlines else np.zeros((1, 2))
    if np.abs(points).max() > _FARTHEST * max(size):
        raise ValueError("a polygon lies far outside the photo")
    if any(np.abs(each - np.roll(each, 1, axis=0)).max(axis=1).sum() > MAX_OUTLINE for each in outlines):
        raise ValueError(f"a polygon's outline is longer than the limit of {MAX_OUTLINE:,} pixels")
    start = np.floor(points.min(axis=0)).clip(0, np.subtract(size[::-1], 1)).astype(int)
    width, height = np.ceil(points.max(axis=0)).clip(start + 1, size[::-1]).astype(int) - start
    if not outlines:
        return Patch(0, 0, np.zeros((1, 1), bool))
    filled = rle.merge(rle.frPyObjects([(outline - start).ravel().tolist() for outline in outlines], height, width))
    return Patch(start[1], start[0], rle.decode(filled).view(bool))


def trace_pieces(mask: Mask) -> Iterator[tuple[Int[np.ndarray, "points 2"], int]]:
    """The outline and the area of each connected piece. Filling the outline gives exactly that piece.

    The formats have no word for a hole, so a cut of no width joins each to the outline.
    """
    _, numbers, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    for number, (left, top, width, height, area) in enumerate(statistics[1:].tolist(), 1):
        piece = np.pad(numbers[top : top + height, left : left + width] == number, 1)
        (contour,), _ = cv2.findContours(_with_cuts(piece), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = (contour[:, 0] + 1) // _FINE + (left - 1, top - 1)
        yield points[(points != np.roll(points, 1, axis=0)).any(axis=1)], area


def _with_cuts(piece: Mask) -> np.ndarray:
    """The piece in subpixels, slit from each hole's top left corner up to the next hole or the outside."""
    fine = piece.view(np.uint8).repeat(_FINE, axis=0).repeat(_FINE, axis=1)
    _, gaps, statistics, _ = cv2.connectedComponentsWithStats((~piece).view(np.uint8), connectivity=4)
    for number, (left, top, width, _, _) in enumerate(statistics.tolist()):
        if number and top:  # Neither the piece itself nor the outside.
            column = left + int(np.argmax(gaps[top, left : left + width] == number))
            row = np.flatnonzero(~piece[:top, column - 1 : column + 1].all(axis=1))[-1]
            fine[_FINE * (row + 1) - 1 : _FINE * top, _FINE * column] = 0
    return fine
