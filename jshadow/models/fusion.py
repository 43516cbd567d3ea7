"""The Gaussian-weighted average of the patch-CNN's predictions for all overlapping patches (section 5)."""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jshadow.models.cpu_layers import shift
from jshadow.models.patch_cnn import SIDE, PatchCnn

VARIANCE = 8
TILE = 128  # The most patches along a side of the tile that is worked on at once.

# G(d) is separable: the weight of a patch's pixel (i, j) is WEIGHTS[i] * WEIGHTS[j].
WEIGHTS = np.exp(-((np.arange(SIDE) - (SIDE - 1) / 2) ** 2) / (2 * VARIANCE)).astype(np.float32)


def fuse(
    network: PatchCnn, photo: UInt8[Array, "height width channels"], tile: int = TILE
) -> Float[Array, "height width"]:
    """p = Σ G(dᵢ) pᵢ / Σ G(dᵢ), over the patches that lie inside the photo and hold the pixel.

    Neighbouring patches share all their convolutions. Memory beyond the result depends on `tile` alone.
    """
    height, width, channels = photo.shape
    rows, columns = height - SIDE + 1, width - SIDE + 1
    if min(rows, columns) < 1:
        raise ValueError(f"a photo of {height}×{width} holds no {SIDE}×{SIDE} patch")
    tiles_down, tiles_across = math.ceil(rows / tile), math.ceil(columns / tile)
    tile_rows, tile_columns = math.ceil(rows / tiles_down), math.ceil(columns / tiles_across)
    padded = jnp.pad(photo, [(0, tiles_down * tile_rows - rows), (0, tiles_across * tile_columns - columns), (0, 0)])
    extent = (tile_rows + SIDE - 1, tile_columns + SIDE - 1)

    def add_tile(index: Array, total: Array) -> Array:
        top, left = index // tiles_across * tile_rows, index % tiles_across * tile_columns
        pixels = jax.lax.dynamic_slice(padded, (top, left, 0), (*extent, channels))
        inside = (top + jnp.arange(tile_rows) < rows)[:, None] & (left + jnp.arange(tile_columns) < columns)
        sums = jax.lax.dynamic_slice(total, (top, left), extent) + _weighted_sums(network, pixels, inside)
        return jax.lax.dynamic_update_slice(total, sums, (top, left))

    total = jax.lax.fori_loop(0, tiles_down * tiles_across, add_tile, jnp.zeros(padded.shape[:2]))
    down, across = (np.convolve(np.ones(count), WEIGHTS).astype(np.float32) for count in (rows, columns))
    return total[:height, :width] / down[:, None] / across


def _weighted_sums(network: PatchCnn, pixels: Array, inside: Array) -> Float[Array, "height width"]:
    """Σ G(dᵢ) pᵢ over the patches of one tile that are `inside` the photo."""
    height, width, _ = pixels.shape
    features = network.dense_features(pixels[None])[0]
    columns = inside.shape[1]
    features = jnp.concatenate([features[:, gap : gap + columns] for gap in (0, 4, 8)], axis=-1)

    def add_along_row(row: Array) -> Float[Array, "width 32"]:  # One row's 1,024 outputs stay in the cache.
        windows = jnp.concatenate([features[row + gap] for gap in (0, 4, 8)], axis=-1)
        logits = network.dense(windows[None, None]).reshape(columns, SIDE, SIDE)
        weighted = (0.5 + 0.5 * jnp.tanh(0.5 * logits)) * (inside[row, :, None, None] * WEIGHTS[:, None])
        weighted = jnp.pad(weighted, [(SIDE - 1, SIDE - 1), (0, 0), (0, 0)])
        return reduce(jnp.add, (shift(weighted[:, j], 0, SIDE - 1 - j, width) for j in range(SIDE)))

    along_rows = jax.lax.map(add_along_row, jnp.arange(len(inside))).transpose(2, 0, 1)
    return reduce(jnp.add, (WEIGHTS[i] * shift(along_rows[i], 0, -i, height) for i in range(SIDE)))
