"""How a mask's outline lies on the photo's edges. These are products of pixels, which a small network learns slowly."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jshadow.edges import box_mean
from jshadow.recovery.semantic.canvas import CELL, GRID, pool

OUTLINE_NAMES = ("length", "roughness", "on_edge", "along_edge", "past_edge", "too_narrow", "too_wide")
_RADIUS = 2  # In cells, of the window in which the colours on either side are averaged.

Plane = Float[Array, "side side"]


class Outline(NamedTuple):
    """What the colours say of an outline."""

    sides: Plane  # From −1 to 1: a pixel's colour, between that of the nearby unmarked and marked pixels.
    cues: Float[Array, "cues grid grid"]  # Those that `OUTLINE_NAMES` lists, in amounts that follow the length.


def read_outline(colours: Float[Array, "3 side side"], marked: Plane, unmarked: Plane) -> Outline:
    """`colours` are logarithms, and the other two are shares of each pixel."""
    weights = jnp.stack([marked, unmarked])
    areas = box_mean(pool(weights), _RADIUS)
    inside, outside = box_mean(pool(weights[:, None] * colours), _RADIUS) / (areas[:, None] + 1e-4)
    step, is_near = inside - outside, jnp.minimum(30 * areas.min(axis=0), 1)
    direction = 2 * is_near * step / (jnp.sum(step**2, axis=0) + 0.02)
    middle = jnp.sum(direction * (inside + outside), axis=0) / 2
    cells = colours.reshape(3, GRID, CELL, GRID, CELL)
    along = jnp.sum(direction[:, :, None, :, None] * cells, axis=0) - middle[:, None, :, None]
    sides = along.clip(-1.5, 1.5).reshape(marked.shape)

    (mask_down, mask_across, mask_bend), (down, across, _) = _differences(marked), _differences(sides)
    length = jnp.hypot(mask_down, mask_across)
    cues = [
        length,
        jnp.abs(mask_bend) / 2,
        length * jnp.hypot(down, across),
        mask_down * down + mask_across * across,
        length * sides,
        unmarked * jnp.maximum(sides, 0),
        marked * jnp.maximum(-sides, 0),
    ]
    return Outline(sides, 3 * pool(jnp.stack(cues)))


def _differences(plane: Plane) -> tuple[Plane, Plane, Plane]:
    """The gradient's two parts, and the Laplacian."""
    padded = jnp.pad(plane, 1, "edge")
    above, below, left, right = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return below - above, right - left, above + below + left + right - 4 * plane
