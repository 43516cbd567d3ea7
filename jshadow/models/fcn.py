"""FCN-8s (Long, Shelhamer and Darrell, 2015) on ImageNet's VGG-16: the paper's image-level shadow prior."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from jshadow.models.layers import Planes, enlarge, flax_conv, max_pool
from jshadow.models.pretrained import Shapes, Weights, load_weights, normalise

REPOSITORY = "timm/vgg16.tv_in1k"
STRIDE = 32
WIDTH = 64  # of the first convolution; every other width is a multiple of it
_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # timm's numbers for the convolutions


class Fcn(nnx.Module):
    """All zeros, until `initialise` gives it VGG's weights or trained ones are loaded.

    `dtype` is that of the convolutions' operands.
    """

    def __init__(self, dtype: DTypeLike, *, rngs: nnx.Rngs) -> None:
        conv = flax_conv(dtype, kernel_init=nnx.initializers.zeros, rngs=rngs)
        shapes = (shape for _, shape in _layers())
        self.vgg: nnx.List = nnx.List(
            [conv(inputs, outputs, (side, side), padding=side // 2) for outputs, inputs, side, _ in shapes]
        )
        self.scores = nnx.List([conv(multiple * WIDTH, 1, (1, 1), padding=0) for multiple in (4, 8, 64)])
        self.dropout = nnx.Dropout(0.5)

    def initialise(self, weights: Weights) -> None:
        """Start from VGG-16's weights, which come in PyTorch's order of axes."""
        for layer, (name, _) in zip(self.vgg, _layers(), strict=True):
            layer.kernel.set_value(np.ascontiguousarray(weights[f"{name}.weight"].transpose(2, 3, 1, 0)))
            layer.bias.set_value(weights[f"{name}.bias"])

    def features(self, photos: UInt8[Array, "batch height width 3"], key: Array | None = None) -> list[Planes]:
        """pool3, pool4 and fc7, at strides 8, 16 and 32. With a key, half of fc6 and fc7 drop out."""
        planes, layers, pooled = normalise(photos), iter(self.vgg), []
        for stage in _STAGES:
            for layer in islice(layers, len(stage)):
                planes = nnx.relu(layer(planes))
            planes = max_pool(planes)
            pooled.append(planes)
        rngs = None if key is None else nnx.Rngs(dropout=key)
        for layer in layers:
            planes = self.dropout(nnx.relu(layer(planes)), deterministic=key is None, rngs=rngs)
        return [*pooled[2:4], planes]

    def logits(
        self, photos: UInt8[Array, "batch height width 3"], key: Array | None = None
    ) -> list[Float[Array, "batch height width"]]:
        """Each pixel's logit of shadow, as a list of one. A `key` turns dropout on."""
        features = self.features(photos, key)
        fine, middle, coarse = (score(planes) for score, planes in zip(self.scores, features, strict=True))
        return [enlarge(fine + enlarge(middle + enlarge(coarse, 2), 2), 8)[..., 0]]

    def __call__(self, photos: UInt8[Array, "batch height width 3"]) -> Float[Array, "batch height width"]:
        """The probability of shadow. Sides are multiples of `STRIDE`."""
        return nnx.sigmoid(self.logits(photos)[0])


def _layers() -> Iterator[tuple[str, tuple[int, int, int, int]]]:
    inputs = 3
    for stage, multiple in zip(_STAGES, (1, 2, 4, 8, 8), strict=True):
        for number in stage:
            yield f"features.{number}", (multiple * WIDTH, inputs, 3, 3)
            inputs = multiple * WIDTH
    yield "pre_logits.fc1", (64 * WIDTH, inputs, 7, 7)
    yield "pre_logits.fc2", (64 * WIDTH, 64 * WIDTH, 1, 1)


def weight_shapes() -> Shapes:
    """The names and shapes of the VGG-16 arrays that the FCN starts from."""
    shapes: Shapes = {}
    for name, shape in _layers():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def load_vgg16(source: Path | None = None) -> Weights:
    """VGG-16's weights, from `source` or else from the hub."""
    return load_weights(REPOSITORY, weight_shapes(), source)
