"""Regions that each grow from one cell of the canvas, so that sums over them are small matrix products.

A pixel belongs to the region of its own cell or of one of the eight around it. Its `choice` says which, from 0 to 8
in reading order. Unlike a scatter, a product adds up in a fixed order on a GPU.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Integer, Shaped

from jshadow.regions.canvas import Canvas

NEIGHBOURS = [(row, column) for row in range(3) for column in range(3)]


def to_cells(planes: Shaped[Array, "*planes height width"], canvas: Canvas) -> Shaped[Array, "*planes rows columns n"]:
    """The pixels of each cell along the last axis. The planes may have been thinned out by a stride."""
    *leading, height, _ = planes.shape
    side = height // canvas.rows
    cells = planes.reshape(*leading, canvas.rows, side, canvas.columns, side).swapaxes(-3, -2)
    return cells.reshape(*leading, canvas.rows, canvas.columns, side * side)


def from_cells(cells: Shaped[Array, "rows columns pixels"], canvas: Canvas) -> Shaped[Array, "height width"]:
    """The inverse of `to_cells`."""
    return cells.reshape(canvas.rows, canvas.columns, canvas.cell, canvas.cell).swapaxes(1, 2).reshape(canvas.shape)


def region_numbers(choice: Integer[Array, "height width"], canvas: Canvas) -> Int[Array, "height width"]:
    """Each pixel's region, numbered as the cells are, in reading order."""
    row, column = (np.arange(side, dtype=np.int32) // canvas.cell for side in canvas.shape)
    return (row[:, None] + choice // 3 - 1) * canvas.columns + column + choice % 3 - 1


def region_sums(
    choice: Integer[Array, "rows columns pixels"], values: Float[Array, "rows columns pixels k"]
) -> Float[Array, "rows columns k"]:
    """The sum of `values` over each region's pixels."""
    rows, columns, _ = choice.shape
    votes = jax.nn.one_hot(choice, len(NEIGHBOURS), dtype=values.dtype, axis=2)
    sent = jnp.pad(jnp.matmul(votes, values, precision="highest"), ((1, 1), (1, 1), (0, 0), (0, 0)))
    received = [sent[2 - r : 2 - r + rows, 2 - c : 2 - c + columns, i] for i, (r, c) in enumerate(NEIGHBOURS)]
    return sum(received[1:], received[0])
