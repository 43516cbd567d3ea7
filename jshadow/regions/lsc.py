"""Linear Spectral Clustering superpixels (Li and Chen, 2015): weighted k-means on a 10-d map of each pixel."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt8, UInt16

from jshadow.colour import lab_planes
from jshadow.cpu import WIDE_VECTORS
from jshadow.io.images import Photo
from jshadow.regions.canvas import Canvas, restore
from jshadow.regions.cells import NEIGHBOURS, from_cells, region_numbers, region_sums, to_cells
from jshadow.regions.connectivity import connect

COMPACTNESS = 0.075  # The weight of position against colour.
ITERATIONS = 10


def superpixels(photo: Photo, count: int = 250) -> UInt16[np.ndarray, "height width"]:
    """Number each pixel with one of at most `count` regions."""
    canvas = Canvas.for_superpixels(count)
    return restore(segment(canvas.place(photo), canvas, count)[0], photo.shape)


def segment(
    placed: UInt8[np.ndarray, "rows columns 3"], canvas: Canvas, count: int
) -> tuple[UInt16[np.ndarray, "rows columns"], Float[np.ndarray, "3 rows columns"]]:
    """Connected regions of a photo on the canvas, numbered from 0, and its Lab planes."""
    clusters, lab = jax.device_get(_cluster(placed, canvas=canvas))
    return connect(clusters, lab, count), lab


def cluster_photo(
    placed: UInt8[Array, "rows columns 3"], *, canvas: Canvas
) -> tuple[Int[Array, "rows columns"], Float[Array, "3 rows columns"]]:
    """What `connect` takes: each pixel's cluster, and the Lab planes."""
    lab = lab_planes(placed)
    return region_numbers(cluster_pixels(lab, canvas), canvas), lab


_cluster = jax.jit(cluster_photo, static_argnames="canvas", compiler_options=WIDE_VECTORS)


def cluster_pixels(lab: Float[Array, "3 height width"], canvas: Canvas) -> UInt8[Array, "height width"]:
    """Each pixel's choice among the nine nearest cells' regions, which need not be connected."""
    embedded = _embed(lab, canvas.cell)
    sample = to_cells(embedded[:, ::2, ::2], canvas)  # The centres settle just as well on every other row and column.
    mean = sample.mean(axis=(1, 2, 3))

    def weigh(pixels: Array) -> Array:
        return reduce(jnp.add, (plane * value for plane, value in zip(pixels, mean, strict=True)))

    weights = weigh(sample)
    points = sample / weights
    terms = jnp.moveaxis(jnp.concatenate([sample, weights[None]]), 0, -1)

    def move(_: int, centres: Array) -> Array:
        totals = jnp.moveaxis(region_sums(_assign(points, centres), terms), -1, 0)
        return jnp.where(totals[-1] > 0, totals[:-1] / totals[-1], centres)

    centres = lax.fori_loop(0, ITERATIONS, move, sample.sum(-1) / weights.sum(-1))
    pixels = to_cells(embedded, canvas)
    return from_cells(_assign(pixels / weigh(pixels), centres), canvas).astype(jnp.uint8)


def _embed(lab: Float[Array, "3 rows columns"], cell: int) -> Float[Array, "10 rows columns"]:
    """Cosines and sines of colour and position, whose inner product is LSC's similarity."""
    row, column = (np.arange(size, dtype=np.float32) * (np.pi / 2 / cell) for size in lab.shape[1:])
    planes = []
    for centred, weight in ((lab[0] / 100 - 0.5, 1), (lab[1] / 255, 2.55), (lab[2] / 255, 2.55)):
        angle = centred * (np.pi / 2)  # Turning all angles alike changes no inner product.
        planes += [weight * jnp.cos(angle), weight * jnp.sin(angle)]
    planes += [COMPACTNESS * wave(angle) for angle in (row[:, None], column) for wave in (np.cos, np.sin)]
    return jnp.stack(jnp.broadcast_arrays(*planes))


def _assign(
    points: Float[Array, "10 rows columns pixels"], centres: Float[Array, "10 rows columns"]
) -> Int[Array, "rows columns pixels"]:
    """Which of the nine neighbouring centres is nearest."""
    _, rows, columns = centres.shape
    padded = jnp.pad(centres, ((0, 0), (1, 1), (1, 1)), constant_values=jnp.inf)[..., None]
    neighbours = (padded[:, row : row + rows, column : column + columns] for row, column in NEIGHBOURS)
    distances = [sum((a - b) ** 2 for a, b in zip(points, centre, strict=True)) for centre in neighbours]
    return jnp.argmin(jnp.array(distances), axis=0)
