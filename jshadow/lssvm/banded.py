"""A CPU's forms of the operations in `linalg.py`, as a few large matrix products that skip the triangles' zeros.

XLA has no triangular product or inverse of its own. At n = 3,506 on two cores, `loo_errors` takes 0.31 s with these
and 0.75 s with the plain forms. On a GPU they would be thousands of small kernels.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

# Without this a GPU rounds float32 operands to TF32, which costs three digits.
matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)

_BANDS = 7  # More bands skip more of a triangle's zeros, but copy more and compile for longer.
_LEAST_TILES = 5  # In a band.
_TILE = 64  # LAPACK stays on one thread up to here; its idle threads would spin against XLA's.


def invert(
    matrix: Float[Array, "n n"], shift: Float[Array, " n"], targets: Float[Array, "k n"]
) -> tuple[Float[Array, "n n"], Float[Array, " n"], Float[Array, "k n"]]:
    """The fields of `linalg.Inverse`. The last two come from the bands, which are joined only if W itself is used."""
    bands = _invert_factor(matrix, shift)

    def join(parts: list[Array]) -> Array:
        return jnp.concatenate([jnp.pad(part, ((0, 0), (0, len(matrix) - part.shape[1]))) for part in parts])

    diagonal = join([(band**2).sum(axis=0, keepdims=True) for band in bands]).sum(axis=0)
    solutions = join([matmul(matmul(band, targets[:, : band.shape[1]].T).T, band) for band in bands])
    return join(bands), diagonal, solutions.reshape(len(bands), *targets.shape).sum(axis=0)


def _invert_factor(matrix: Float[Array, "n n"], shift: Float[Array, " n"]) -> list[Array]:
    """W = L⁻¹ for `matrix + diag(shift)` = L Lᵀ, in 2n³/3 operations: bands of rows, cut off at the diagonal."""
    size = len(matrix)
    upper = jnp.zeros((0, size), matrix.dtype)  # Lᵀ: finished rows, unfinished columns.
    pending = jnp.zeros((size, 0), matrix.dtype)  # L W: unfinished rows, finished columns.
    finished = []
    step = _TILE * max(_LEAST_TILES, -(-size // (_BANDS * _TILE)))
    for start in range(0, size, step):
        stop = min(start + step, size)
        width = stop - start
        band = matrix[start:stop, start:] - matmul(upper[:, :width].T, upper)
        corner = _invert_corner(band[:, :width] + jnp.diag(shift[start:stop]))
        factor_band = matmul(corner, band[:, width:])
        finished.append(jnp.concatenate([matmul(corner, pending[:width]), corner], axis=1))
        upper = jnp.concatenate([upper[:, width:], factor_band])
        pending = jnp.pad(pending[width:], ((0, 0), (0, width))) - matmul(factor_band.T, finished[-1])
    return finished


def gram(matrix: Float[Array, "m n"], is_lower: bool) -> Float[Array, "n n"]:
    """`matrix.T @ matrix`, skipping one triangle of the result, and the zeros of a lower-triangular input."""
    height, size = matrix.shape
    tile = even_step(size, max(512, size // 12))
    depth = even_step(size, 2 * tile) if is_lower else height

    def product(row: Array, column: Array) -> Array:
        def add(chunk: Array, total: Array) -> Array:
            # Chunks are counted from the bottom; the top one is moved down to fit, and masked.
            stop = height - chunk * depth
            start = jnp.maximum(stop - depth, 0)
            left, right = (lax.dynamic_slice(matrix, (start, at), (depth, tile)) for at in (row, column))
            return total + matmul(left.T, jnp.where((start + jnp.arange(depth) < stop)[:, None], right, 0))

        chunks = -((row - size) // depth) if is_lower else 1
        return lax.fori_loop(0, chunks, add, jnp.zeros((tile, tile), matrix.dtype))

    return fill_symmetric(product, size, tile, matrix[0, 0])


def fill_symmetric(
    compute: Callable[[Array, Array], Array], size: int, tile: int, filler: Float[Array, ""]
) -> Float[Array, "n n"]:
    """A symmetric matrix from `compute(row, column)`, its tile at that corner, for row ≥ column only.

    `filler` is any element of the input. Given zeros, XLA would allocate the result as the program starts, and
    `recover_cluster` would need a fifth more memory.
    """
    starts = np.minimum(np.arange(0, size, tile), size - tile)
    corners = jnp.asarray(starts[np.stack(np.tril_indices(len(starts)), axis=1)])
    if len(corners) == 1:
        return compute(*corners[0])

    def fill(whole: Array, corner: Array) -> tuple[Array, None]:
        row, column = corner
        block = compute(row, column)
        whole = lax.dynamic_update_slice(whole, block.T, (column, row))
        return lax.dynamic_update_slice(whole, block, (row, column)), None

    return lax.scan(fill, jnp.full((size, size), filler), corners)[0]


def even_step(size: int, most: int) -> int:
    """The step of at most `most` that covers `size` with the least overlap."""
    return -(-size // -(-size // most))


@jax.jit
def _invert_corner(matrix: Float[Array, "b b"]) -> Float[Array, "b b"]:
    """W for one diagonal block, by Gauss-Jordan elimination in place, a tile of rows at a time."""
    size = len(matrix)
    tile = min(size, _TILE)
    index = jnp.arange(size + -size % tile)

    def eliminate(work: Array, start: Array) -> tuple[Array, Array]:
        rows = lax.dynamic_slice_in_dim(work, start, tile)
        corner = _invert_tile(lax.dynamic_slice_in_dim(rows, start, tile, axis=1))
        rows = matmul(corner, lax.dynamic_update_slice_in_dim(rows, jnp.eye(tile, dtype=work.dtype), start, 1))
        later = index >= start + tile
        work = jnp.where((index >= start) & ~later, 0, work) - matmul(jnp.where(later, rows, 0).T, rows)
        return work, jnp.where(later, 0, rows)

    padded = jnp.eye(len(index), dtype=matrix.dtype).at[:size, :size].set(matrix)
    return lax.scan(eliminate, padded, index[::tile])[1].reshape(padded.shape)[:size, :size]


def _invert_tile(matrix: Float[Array, "t t"]) -> Float[Array, "t t"]:
    """W for one tile. Each pass joins pairs of inverted diagonal blocks into blocks twice the size.

    If D holds the inverses of the blocks, and C the entries of L that link each pair, the next D is D − D C D.
    Two indices lie in different halves of one pair exactly when their XOR, shifted by the level, is 1.
    `solve_triangular` would wake LAPACK's threads, which makes `loo_errors` take 285 ms at n = 4,000, not 164.
    """
    lower = lax.linalg.cholesky(matrix, symmetrize_input=False)
    index = jnp.arange(len(matrix))

    def join(level: Array, inverted: Array) -> Array:
        links = jnp.where((index[:, None] ^ index) >> level == 1, lower, 0)
        return inverted - matmul(inverted, matmul(links, inverted))

    return lax.fori_loop(0, (len(matrix) - 1).bit_length(), join, jnp.diag(1 / jnp.diag(lower)))
