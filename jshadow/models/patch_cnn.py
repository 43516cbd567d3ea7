"""The patch-CNN of Fig. 5: a 32×32 RGB or RGBP patch in, a 32×32 map of shadow out."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from jshadow.models.layers import Conv, Planes, max_pool

SIDE = 32


class PatchCnn(nnx.Module):
    def __init__(self, channels: int, dtype: DTypeLike, random: np.random.Generator | None = None) -> None:
        def conv(inputs: int, outputs: int, side: int) -> Conv:
            return Conv(inputs, outputs, side, dtype, random, padded=False)

        self.stages = nnx.List(
            [
                nnx.List([conv(channels, 50, 3), conv(50, 50, 3)]),
                nnx.List([conv(50, 50, 3), conv(50, 50, 3), conv(50, 30, 1)]),
            ]
        )
        self.last = conv(30, 50, 3)
        self.dense = Conv(3 * 3 * 50, SIDE * SIDE, 1, dtype)

    def logits(
        self, patches: UInt8[Array, "batch 32 32 channels"], key: Array | None = None
    ) -> list[Float[Array, "batch 32 32"]]:
        features = self._features(patches, lambda planes, _: max_pool(planes), (1, 1, 1))
        # The outputs are stored column by column, which is the order in which fusion adds them.
        return [self.dense(features.reshape(len(patches), -1)).reshape(-1, SIDE, SIDE).mT]

    def dense_features(self, photos: UInt8[Array, "batch height width channels"]) -> Planes:
        """The last feature map of every patch at once: pools keep stride 1, and what follows is dilated.

        The patch at (y, x) has its 3×3 features at (y + 4i, x + 4j). No layer pads, so this is exact.
        """
        return self._features(photos, _sliding_max, (1, 2, 4))

    def _features(
        self, pixels: Array, pool: Callable[[Planes, int], Planes], dilations: tuple[int, int, int]
    ) -> Planes:
        planes = pixels / np.float32(64) - 2
        for (*layers, final), dilation in zip(self.stages, dilations, strict=False):
            for layer in layers:
                planes = nnx.relu(layer(planes, dilation))
            planes = nnx.relu(pool(final(planes, dilation), dilation))
        return nnx.relu(self.last(planes, dilations[-1]))


def _sliding_max(planes: Planes, gap: int) -> Planes:
    planes = jnp.maximum(planes[:, :-gap], planes[:, gap:])
    return jnp.maximum(planes[:, :, :-gap], planes[:, :, gap:])
