"""G-HOG, RGB-HOG and II-HOG: 4×4 cells of 4×4 pixels with 8 orientation bins (sections 2 and 3).

A descriptor is √(h / Σh) of its 128 votes h. That is a per-cell part, √h, times a per-descriptor part,
1 / √Σh, so `DenseHog` holds every descriptor of an image in a sixteenth of the space.
"""

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Shaped

from jshadow.colour import rgb_to_grey
from jshadow.objects.intrinsic import intrinsic_image, well_exposed

CELL = 4  # Pixels along a cell's side.
BLOCK = 4  # Cells along a descriptor's side.
BINS = 8
LENGTH = BLOCK * BLOCK * BINS

Representation = Literal["fused", "gray", "rgb", "intrinsic"]

# The kinds of descriptor in each representation, and the channels that each kind stacks.
KINDS: dict[Representation, dict[str, tuple[int, ...]]] = {
    "fused": {"gray": (0,), "rgb": (1, 2, 3), "intrinsic": (4,)},
    "gray": {"gray": (0,)},
    "rgb": {"rgb": (0, 1, 2)},
    "intrinsic": {"intrinsic": (0,)},
}

_FLAT = 0.02  # Added to Σh, so that a flat patch gives zeros. One 8-bit step across a descriptor gives 0.13.


class DenseHog(NamedTuple):
    """All HOG descriptors of an image, each cell stored once. A descriptor is 4 × 4 cells of `roots` times its scale.

    Attributes:
        roots: the square root of each cell's histogram.
        scales: one over the root of each descriptor's sum.

    Example:
        >>> from jshadow import objects
        >>> objects.dense_hog(np.zeros((34, 34, 3), np.uint8), "gray").scales.shape
        (1, 5, 5)
    """

    roots: Float[Array, "*batch channels rows columns 8"]
    scales: Float[Array, "*batch channels rows-3 columns-3"]


def kind_channels(representation: Representation) -> Float[np.ndarray, "kinds channels"]:
    """1 where a kind of descriptor uses a channel."""
    kinds = KINDS[representation].values()
    return np.array([np.isin(range(sum(map(len, kinds))), used) for used in kinds], np.float32)


@jax.jit(static_argnames=("representation", "signed"))
def dense_hog(
    image: Shaped[ArrayLike, "*batch height width 3"],
    representation: Representation,
    angle: ArrayLike = 0.0,
    signed: bool = False,
) -> DenseHog:
    """Histograms of oriented gradients, in cells of 4 × 4 pixels, less a border of one pixel (section 2).

    Args:
        image: 8-bit sRGB, or floating-point linear RGB with white at 1.
        representation: `gray`, `rgb`, `intrinsic` or `fused`.
        angle: θ in degrees, for the intrinsic image.
        signed: spreads the eight bins over 360°, as SIFT does, instead of 180°.

    Returns:
        A `DenseHog`.

    Example:
        >>> from jshadow import objects
        >>> objects.dense_hog(np.zeros((34, 34, 3), np.uint8), "gray").roots.shape
        (1, 8, 8, 8)
    """
    channels = _channels(jnp.asarray(image), representation, angle)
    # One channel at a time, the gradients stay in the processor's cache.
    cells = jax.lax.map(partial(_cell_histograms, signed=signed), channels.reshape(-1, *channels.shape[-2:]))
    cells = cells.reshape(*channels.shape[:-2], *cells.shape[1:])
    totals = jnp.matmul(cells, jnp.ones(BINS, cells.dtype), precision="highest")
    rows, columns = (side - BLOCK + 1 for side in totals.shape[-2:])
    blocks = sum(totals[..., i : i + rows, j : j + columns] for i in range(BLOCK) for j in range(BLOCK))
    return DenseHog(jnp.sqrt(cells), jax.lax.rsqrt(blocks + _FLAT))


@jax.jit
def hog_descriptors(hog: DenseHog) -> Float[Array, "*batch rows columns length"]:
    """Write out the descriptor √(h / Σh) at every position.

    Args:
        hog: from `dense_hog`.

    Returns:
        128 values for each channel, ordered by channel, cell row, cell column and bin.

    Example:
        >>> from jshadow import objects
        >>> objects.hog_descriptors(objects.dense_hog(np.zeros((34, 34, 3), np.uint8), "gray")).shape
        (5, 5, 128)
    """
    rows, columns = hog.scales.shape[-2:]
    cells = [hog.roots[..., i : i + rows, j : j + columns, :] for i in range(BLOCK) for j in range(BLOCK)]
    descriptors = jnp.moveaxis(jnp.concatenate(cells, axis=-1) * hog.scales[..., None], -4, -2)
    return descriptors.reshape(*descriptors.shape[:-2], -1)


def _channels(
    image: Shaped[Array, "*batch height width 3"], representation: Representation, angle: ArrayLike
) -> Float[Array, "*batch channels height width"]:
    values = image.astype(jnp.float32) / 255 if image.dtype == jnp.uint8 else image
    planes = {
        "gray": [rgb_to_grey(values)],
        "rgb": list(jnp.unstack(values, axis=-1)),
        "intrinsic": [jnp.where(well_exposed(image), intrinsic_image(image, angle), jnp.nan)],
    }
    return jnp.stack([plane for kind in KINDS[representation] for plane in planes[kind]], axis=-3)


def _cell_histograms(plane: Float[Array, "height width"], signed: bool) -> Float[Array, "rows columns 8"]:
    """Each gradient is written as a·u + b·v in the two nearest bin directions, and votes a and b.

    This is linear interpolation without an arctangent. A gradient that touches a NaN does not vote.
    """
    height, width = ((side - 2) // CELL * CELL for side in plane.shape)
    plane = plane[: height + 2, : width + 2]
    across = plane[1:-1, 2:] - plane[1:-1, :-2]
    down = plane[2:, 1:-1] - plane[:-2, 1:-1]

    spacing = (2 if signed else 1) * np.pi / BINS
    cos, sin = (function(spacing * np.arange(BINS)).astype(plane.dtype) for function in (np.cos, np.sin))
    slope = float(1 / np.tan(spacing))

    def votes(row: int, column: int) -> Float[Array, "rows columns 8"]:
        x, y = (part[row::CELL, column::CELL, None] for part in (across, down))
        along, aside = x * cos + y * sin, y * (cos * slope) - x * (sin * slope)
        vote = (along if signed else jnp.abs(along)) - jnp.abs(aside)
        return jnp.where(vote > 0, vote, 0)

    # Sixteen strided terms make one vectorised loop. With a reshape and a sum, scanning is a quarter slower.
    return jnp.asarray(sum(votes(row, column) for row in range(CELL) for column in range(CELL)))
