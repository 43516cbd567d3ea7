"""The first stages, for each photo alone: its regions, the backbone's features at them, and their labels."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int8, UInt8

from jshadow.colour import lab_planes
from jshadow.models.dinov2 import Dinov2
from jshadow.models.dinov2_sizes import PATCH, WIDTH
from jshadow.recovery.placing import IGNORED, SHADOW, Marks, Pixels
from jshadow.regions.canvas import Canvas
from jshadow.regions.cells import region_sums, to_cells
from jshadow.regions.lsc import cluster_pixels
from jshadow.regions.photometry import CONTRASTS, region_photometry

LAYERS = (6, 9)  # The backbone's blocks whose tokens are used.
SIDE = 18 * PATCH  # Every photo is squeezed into one square, so that portraits and landscapes share a batch.
FEATURES = CONTRASTS + len(LAYERS) * WIDTH
_ITERATIONS, _COMPACTNESS = 4, 0.15  # Of LSC. Compact regions settle sooner, and seldom fall into pieces.
_REGIONS_OF_UNIT_WEIGHT = 1000  # A photo weighs this much, however many regions it has.


class Views(NamedTuple):
    """A photo as the superpixels see it, and as the backbone does."""

    photo: Pixels  # On the canvas.
    square: UInt8[Array | np.ndarray, "side side 3"]  # Upright, as the backbone must see it.
    is_tall: Bool[ArrayLike, ""]


class Appearance(NamedTuple):
    """All that `features` needs."""

    centres: Float[Array, "regions 5"]  # Mean L, a, b, row and column.
    contrasts: Float[Array, "regions contrasts"]
    tokens: Int8[Array, "rows columns channels"]  # Lying as the photo does on the canvas.
    scales: Float[Array, " channels"]  # What a unit of each channel of `tokens` stands for.


class Regions(NamedTuple):
    """A photo's superpixels, and all that describes them apart from the mask."""

    choice: UInt8[Array, "height width"]  # See `regions/cells.py`.
    centres: Float[Array, "regions 5"]
    contrasts: Float[Array, "regions contrasts"]
    tokens: Int8[Array, "rows columns channels"]
    scales: Float[Array, " channels"]
    signature: Float[Array, " width"]  # The mean of the last layer's tokens, at unit length.

    @property
    def appearance(self) -> Appearance:
        """The part from which the linear model's features are made."""
        return Appearance(self.centres, self.contrasts, self.tokens, self.scales)


class Labels(NamedTuple):
    """A mask, averaged over each region."""

    shares: Float[Array, " regions"]  # The share of shadow among a region's labelled pixels.
    weights: Float[Array, " regions"]  # Its labelled area.


def segment(photo: Pixels, *, canvas: Canvas) -> UInt8[Array, "height width"]:
    """Each pixel's `choice` of region."""
    return cluster_pixels(lab_planes(photo), canvas, _ITERATIONS, _COMPACTNESS)


def describe(photo: tuple[Views, UInt8[Array, "height width"]], backbone: Dinov2, *, canvas: Canvas) -> Regions:
    """Run the backbone on a photo, and measure the colours of its regions."""
    views, choice = photo
    layers = backbone(jnp.asarray(views.square)[None], LAYERS)[0]
    signature = layers[:, :, -1].mean(axis=(0, 1))
    tokens = layers.reshape(*layers.shape[:2], -1)
    scales = jnp.abs(tokens).max(axis=(0, 1)) / 127 + 1e-12
    tokens = jnp.round(tokens / scales).astype(jnp.int8)
    centres, contrasts = region_photometry(choice, lab_planes(views.photo), canvas)
    return Regions(
        choice=choice,
        centres=centres,
        contrasts=contrasts,
        tokens=jnp.where(views.is_tall, tokens.swapaxes(0, 1), tokens),
        scales=scales,
        signature=signature / (jnp.linalg.norm(signature) + 1e-12),
    )


def label(photo: tuple[UInt8[Array, "height width"], Marks], *, canvas: Canvas) -> Labels:
    """What the mask says of each region, given the pixels' `choice` and their marks."""
    choice, marks = (to_cells(jnp.asarray(plane), canvas) for plane in photo)
    counted = jnp.stack([marks == SHADOW, marks != IGNORED], axis=-1).astype(jnp.float32)
    shadow, known = region_sums(choice, counted).reshape(-1, 2).T
    return Labels(shadow / jnp.maximum(known, 1), known * (_REGIONS_OF_UNIT_WEIGHT / marks.size))


def features(appearance: Appearance, canvas: Canvas) -> Float[Array, "regions features"]:
    """The contrasts, then the backbone's tokens interpolated at each region's centre."""
    tokens = appearance.tokens
    last = jnp.array(tokens.shape[:2]) - 1
    places = jnp.clip(appearance.centres[:, 3:] / jnp.array(canvas.shape) * (last + 1) - 0.5, 0, last - 1e-3)
    (row, column), (down, across) = places.astype(int).T, (places % 1).T[..., None]
    top, bottom = ((1 - across) * tokens[r, column] + across * tokens[r, column + 1] for r in (row, row + 1))
    return jnp.concatenate([appearance.contrasts, ((1 - down) * top + down * bottom) * appearance.scales], axis=1)
