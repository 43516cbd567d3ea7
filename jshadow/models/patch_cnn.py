"""The patch-CNN of Fig. 5: a 32×32 RGB or RGBP patch in, a 32×32 map of shadow out."""

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from jshadow.models.layers import Planes, flax_conv, max_pool

SIDE = 32
_HE = nnx.initializers.variance_scaling(2, "fan_in", "normal")


class PatchCnn(nnx.Module):
    """Six unpadded convolutions with two poolings, and a dense layer. `dtype` is that of the convolutions' operands."""

    def __init__(self, channels: int, dtype: DTypeLike, *, rngs: nnx.Rngs) -> None:
        conv = flax_conv(dtype, padding=0, kernel_init=_HE, rngs=rngs)
        first = nnx.List([conv(channels, 50, (3, 3)), conv(50, 50, (3, 3))])
        second = nnx.List([conv(50, 50, (3, 3)), conv(50, 50, (3, 3)), conv(50, 30, (1, 1))])
        self.stages = nnx.List([first, second])
        self.last = conv(30, 50, (3, 3))
        self.dense = conv(3 * 3 * 50, SIDE * SIDE, (1, 1), kernel_init=nnx.initializers.zeros)

    def logits(
        self, patches: UInt8[Array, "batch 32 32 channels"], key: Array | None = None
    ) -> list[Float[Array, "batch 32 32"]]:
        """The logit of shadow for each pixel of each patch, as a list of one."""
        planes = _centred(patches)
        for stage in self.stages:
            for layer in stage:
                planes = nnx.relu(layer(planes))
            planes = max_pool(planes)
        features = nnx.relu(self.last(planes)).reshape(len(patches), 1, 1, -1)
        # The outputs are stored column by column, which is the order in which fusion adds them.
        return [self.dense(features).reshape(-1, SIDE, SIDE).mT]

    def dense_features(self, photos: UInt8[Array, "batch height width channels"]) -> Planes:
        """The last feature map of every patch at once: pools keep stride 1, and what follows is dilated.

        The patch at (y, x) has its 3×3 features at (y + 4i, x + 4j). No layer pads, so this is exact.
        """
        planes = _centred(photos)
        for stage, gap in zip(self.stages, (1, 2), strict=True):
            for layer in stage:
                planes = nnx.relu(_dilated(layer, gap)(planes))
            planes = jnp.maximum(planes[:, :-gap], planes[:, gap:])
            planes = jnp.maximum(planes[:, :, :-gap], planes[:, :, gap:])
        return nnx.relu(_dilated(self.last, 4)(planes))


def _centred(pixels: Array) -> Planes:
    return pixels / np.float32(64) - 2


def _dilated(layer: nnx.Conv, dilation: int) -> nnx.Conv:
    twin = nnx.clone(layer)
    twin.kernel_dilation = dilation
    return twin
