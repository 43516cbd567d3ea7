"""Every photo is analysed at one landscape size, so that one compiled program serves a whole set."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Shaped

from jshadow.io.images import resize

_PIXELS = 200_000
_ASPECT = 1.45  # Between 4:3 and 16:9, so that common photos are stretched little.


class Canvas(NamedTuple):
    """A grid of square cells, one for each superpixel's seed."""

    rows: int
    columns: int
    cell: int

    @classmethod
    def for_superpixels(cls, count: int) -> "Canvas":
        """The canvas with about that many cells."""
        rows = max(1, round((count / _ASPECT) ** 0.5))
        columns = max(1, count // rows)
        return cls(rows, columns, 2 * round((_PIXELS / (rows * columns)) ** 0.5 / 2))

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width, in pixels."""
        return self.rows * self.cell, self.columns * self.cell

    def place(self, pixels: Shaped[np.ndarray, "height width ..."]) -> Shaped[np.ndarray, "..."]:
        """A photo or mask on the canvas. Portraits are transposed."""
        if pixels.shape[0] <= pixels.shape[1]:
            return resize(pixels, self.shape)
        return np.ascontiguousarray(resize(pixels, self.shape[::-1]).swapaxes(0, 1))


def restore(plane: Shaped[np.ndarray, "rows columns"], shape: tuple[int, ...]) -> Shaped[np.ndarray, "height width"]:
    """A plane of the canvas at its photo's size. Integers are region numbers, and are not blended."""
    plane = np.ascontiguousarray(plane if shape[0] <= shape[1] else plane.T)
    if plane.dtype.kind in "iu":
        return cv2.resize(plane, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)
    return resize(plane, shape)
