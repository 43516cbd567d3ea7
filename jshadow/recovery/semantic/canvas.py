"""The square on which the method sees every photo, so that one compiled program serves a whole set."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Real, Shaped, UInt8

from jshadow.io.images import stretch
from jshadow.labels import VOID, LabelMap

SIDE = 288  # Pixels.
CELL = 4  # The pixels along a cell of the grid, on which features and scores lie.
GRID = SIDE // CELL
TOKENS = 18  # Along a side.

Pixels = UInt8[Array | np.ndarray, "side side 3"]
Plane = Float[Array, "grid grid"]


class Marks(NamedTuple):
    """A mask on the canvas, as shares of each pixel's area in 255ths, so that thin marks do not vanish."""

    shares: UInt8[Array | np.ndarray, "*columns side side"]  # One column a class.
    known: UInt8[Array | np.ndarray, "side side"]  # What is not void.


def to_canvas(pixels: Shaped[np.ndarray, "height width ..."]) -> Shaped[np.ndarray, "side side ..."]:
    """A photo or a plane, stretched to the square."""
    return stretch(pixels, (SIDE, SIDE))


def marks_of(labels: LabelMap | None, classes: Sequence[int]) -> Marks:
    """The marks of these classes. A photo without a mask is void throughout."""
    if labels is None:
        return Marks(np.zeros((len(classes), SIDE, SIDE), np.uint8), np.zeros((SIDE, SIDE), np.uint8))
    shares = np.stack([to_canvas((labels == number) * np.uint8(255)) for number in classes])
    return Marks(shares, to_canvas((labels != VOID) * np.uint8(255)))


def pool(planes: Real[Array | np.ndarray, "*planes height width"], side: int = CELL) -> Float[Array, "*planes _ _"]:
    """The mean of each square of this side."""
    *leading, height, width = planes.shape
    rows = jnp.asarray(planes, jnp.float32).reshape(*leading, height // side, side, width).mean(axis=-2)
    return rows.reshape(*leading, height // side, width // side, side).mean(axis=-1)


def on_grid(marks: Marks) -> tuple[Float[Array, "*columns grid grid"], Plane]:
    """Each class's share of a cell's labelled area, and the share of the cell that is labelled."""
    known = pool(marks.known)
    return pool(marks.shares) / jnp.maximum(known, 1), known / 255
