"""Linear Spectral Clustering superpixels (Li and Chen, 2015): weighted k-means on a 10-d map of each pixel."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt8, UInt16

from jshadow.colour import rgb_to_lab
from jshadow.cpu import WIDE_VECTORS
from jshadow.data.images import Photo
from jshadow.regions.canvas import Canvas, restore
from jshadow.regions.connectivity import connect
from jshadow.regions.nearest import tag, tagged_distance

COMPACTNESS = 0.075  # The weight of position against colour.
ITERATIONS = 10
_NEIGHBOURS = [(row, column) for row in range(3) for column in range(3)]  # The cells whose centres compete.


def superpixels(photo: Photo, count: int = 250) -> UInt16[np.ndarray, "height width"]:
    """Number each pixel with one of at most `count` regions."""
    canvas = Canvas.for_superpixels(count)
    return restore(segment(canvas.place(photo), canvas, count)[0], photo.shape)


def segment(
    placed: UInt8[np.ndarray, "rows columns 3"], canvas: Canvas, count: int
) -> tuple[UInt16[np.ndarray, "rows columns"], Float[np.ndarray, "3 rows columns"]]:
    """Connected regions of a photo on the canvas, numbered from 0, and its Lab planes."""
    clusters, lab = jax.device_get(_cluster(placed, canvas))
    return connect(clusters, lab, count), lab


@partial(jax.jit, static_argnames="canvas", compiler_options=WIDE_VECTORS)
def _cluster(
    placed: UInt8[Array, "rows columns 3"], canvas: Canvas
) -> tuple[Int[Array, "rows columns"], Float[Array, "3 rows columns"]]:
    lab = jnp.moveaxis(rgb_to_lab(placed.astype(jnp.float32) / 255), -1, 0)
    rows, columns, cell = canvas
    embedded = _embed(lab, cell).reshape(10, rows, cell, columns, cell).transpose(0, 1, 3, 2, 4)
    # The centres settle just as well on every other row and column.
    sample = embedded[..., ::2, ::2].reshape(10, rows, columns, -1)
    mean = sample.mean(axis=(1, 2, 3))

    def weigh(pixels: Array) -> Array:
        return reduce(jnp.add, (plane * value for plane, value in zip(pixels, mean, strict=True)))

    weights = weigh(sample)
    points = sample / weights
    terms = jnp.moveaxis(jnp.concatenate([sample, weights[None]]), 0, -1)

    def move(_: int, centres: Array) -> Array:
        # The barrier stops XLA from repeating the assignment for each of the nine votes.
        votes = jax.nn.one_hot(lax.optimization_barrier(_assign(points, centres)), 9, dtype=jnp.float32, axis=2)
        sums = jnp.pad(jnp.matmul(votes, terms, precision="highest"), ((1, 1), (1, 1), (0, 0), (0, 0)))
        totals = sum(sums[2 - r : 2 - r + rows, 2 - c : 2 - c + columns, i] for i, (r, c) in enumerate(_NEIGHBOURS))
        totals = jnp.moveaxis(totals, -1, 0)
        return jnp.where(totals[-1] > 0, totals[:-1] / totals[-1], centres)

    centres = lax.fori_loop(0, ITERATIONS, move, sample.sum(-1) / weights.sum(-1))
    pixels = embedded.reshape(10, rows, columns, -1)
    choice = _assign(pixels / weigh(pixels), centres)
    own = jnp.arange(rows * columns, dtype=jnp.int32).reshape(rows, columns, 1)
    clusters = own + (choice // 3 - 1) * columns + choice % 3 - 1
    return clusters.reshape(rows, columns, cell, cell).swapaxes(1, 2).reshape(canvas.shape), lab


def _embed(lab: Float[Array, "3 rows columns"], cell: int) -> Float[Array, "10 rows columns"]:
    """Cosines and sines of colour and position, whose inner product is LSC's similarity."""
    row, column = (np.arange(size, dtype=np.float32) * (np.pi / 2 / cell) for size in lab.shape[1:])
    planes = []
    for centred, weight in ((lab[0] / 100 - 0.5, 1), (lab[1] / 255, 2.55), (lab[2] / 255, 2.55)):
        # Turning all angles alike changes no inner product. Within ±π/4 these series are good to 4e-5,
        # and they vectorise where XLA's sine does not.
        angle = centred * (np.pi / 2)
        square = angle**2
        planes += [
            weight * (1 - square * (1 / 2 - square * (1 / 24 - square / 720))),
            weight * angle * (1 - square * (1 / 6 - square / 120)),
        ]
    planes += [COMPACTNESS * wave(angle) for angle in (row[:, None], column) for wave in (np.cos, np.sin)]
    return jnp.stack(jnp.broadcast_arrays(*planes))


def _assign(
    points: Float[Array, "10 rows columns pixels"], centres: Float[Array, "10 rows columns"]
) -> Int[Array, "rows columns pixels"]:
    """Which of the nine neighbouring centres is nearest."""
    _, rows, columns = centres.shape
    padded = jnp.pad(centres, ((0, 0), (1, 1), (1, 1)), constant_values=jnp.inf)[..., None]
    distances = (
        tagged_distance(points, padded[:, r : r + rows, c : c + columns], index, 4)
        for index, (r, c) in enumerate(_NEIGHBOURS)
    )
    return tag(reduce(jnp.minimum, distances), 4)
