"""What is known of a photo without its mask: the backbone's tokens, and contrasts of colour."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int8

from jshadow.lssvm.linalg import matmul
from jshadow.models.dinov2 import Dinov2
from jshadow.models.dinov2_sizes import PATCH, WIDTH
from jshadow.models.layers import resample
from jshadow.recovery.semantic.canvas import TOKENS, Pixels
from jshadow.recovery.semantic.contrasts import CONTRASTS, colour_contrasts

LAYERS = (6, 9)  # The backbone's blocks whose tokens are used.
FEATURES = CONTRASTS + len(LAYERS) * WIDTH

Affinity = Int8[Array, "tokens tokens"]  # The cosine between each two tokens of a photo, in 127ths.


class Features(NamedTuple):
    """One photo's features, in the compact form in which they are stored."""

    contrasts: Float[Array, "contrasts grid grid"]
    tokens: Int8[Array, "rows columns channels"]
    scales: Float[Array, " channels"]  # What a unit of each channel of `tokens` stands for.
    affinity: Affinity
    signature: Float[Array, " width"]  # The mean of the last layer's tokens, at unit length.


def embed(photo: Pixels, backbone: Dinov2) -> Features:
    """Run the backbone on a photo, and measure its colours."""
    view = resample(jnp.asarray(photo, jnp.float32)[None], TOKENS * PATCH, TOKENS * PATCH)
    layers = backbone(view, LAYERS)[0]
    tokens = layers.reshape(TOKENS, TOKENS, -1)
    scales = jnp.abs(tokens).max(axis=(0, 1)) / 127 + 1e-12
    last = layers[:, :, -1].reshape(TOKENS**2, -1)  # It tells materials apart best.
    directions = _unit(jax.nn.standardize(last, axis=0))
    return Features(
        contrasts=colour_contrasts(photo).astype(jnp.float16),
        tokens=jnp.round(tokens / scales).astype(jnp.int8),
        scales=scales,
        affinity=jnp.round(127 * matmul(directions, directions.T)).astype(jnp.int8),
        signature=_unit(last.mean(axis=0)),
    )


def _unit(vectors: Float[Array, "... width"]) -> Float[Array, "... width"]:
    return vectors / (jnp.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
