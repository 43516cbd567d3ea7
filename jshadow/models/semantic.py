"""The semantic detector: a shadow prior from DINOv2, refined by the photo's own colours.

The decoder ends at a quarter of the photo's resolution, with a linear classifier of log-colour for each cell.
Enlarging the classifiers instead of their answers puts the mask's edges on the photo's, at any resolution.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Real

from jshadow.edges import box_mean
from jshadow.models.dinov2 import Adapter, Dinov2, load_dinov2
from jshadow.models.dinov2_sizes import PATCH
from jshadow.models.layers import Planes, blocks, convolve, enlarge, resample

Photos = Real[Array, "batch height width 3"]  # From 0 to 255.

STRIDE = 16  # pixels of the photo to a token; the backbone sees a copy shrunk to 14/16
LAYERS = (3, 6, 9)
RANK = 16
WIDTHS = (32, 64, 128)  # of the decoder at strides 4, 8 and 16
PALETTE_RADIUS = 4  # in tokens
_SIDE_STEP = 32  # pixels


def log_colour(levels: Real[Array | np.ndarray, "..."]) -> Float[Array, "..."]:
    """A shadow multiplies colours, so here it is a shift. The floor keeps noise in black from dominating."""
    return jnp.log((levels + np.float32(12)) / 100)


def view_side(size: int) -> int:
    """Every photo is stretched to one square, so that one compiled program serves them all.

    The square has the area of a 4:3 photo whose longer side is `size`.
    """
    return max(1, round(size * 0.75**0.5 / _SIDE_STEP)) * _SIDE_STEP


def apply_classifiers(
    classifiers: Float[Array, "*pixels 4"], levels: Real[Array, "*pixels 3"]
) -> Float[Array, " *pixels"]:
    """Each pixel's logit, from its own classifier and its colour."""
    return (classifiers[..., :3] * log_colour(levels)).sum(-1) + classifiers[..., 3]


def load_backbone(source: Path | None, dtype: DTypeLike, expected: str | None = None) -> Dinov2:
    """DINOv2, as deep as the decoder reads it."""
    return load_dinov2(source, dtype, max(LAYERS), expected)


class Conv(nnx.Module):
    """A padded convolution. It starts from He's initialisation, or from zero without `random`.

    Its kernel has the axes of the stored weights: rows, inputs, columns and outputs.
    """

    def __init__(
        self, inputs: int, outputs: int, side: int, dtype: DTypeLike, random: np.random.Generator | None = None
    ) -> None:
        shape = (side, inputs, side, outputs)
        deviation = (2 / (inputs * side * side)) ** 0.5
        self.kernel = nnx.Param(
            random.standard_normal(shape, np.float32) * deviation if random else np.zeros(shape, np.float32)
        )
        self.bias = nnx.Param(np.zeros(outputs, np.float32))
        self.padding = side // 2
        self.dtype = jnp.dtype(dtype)

    def __call__(self, planes: Planes) -> Planes:
        return convolve(planes, self.kernel[...].swapaxes(1, 2), self.padding, 1, self.dtype) + self.bias[...]


class Residual(nnx.Module):
    """Two convolutions whose result is added to their input."""

    def __init__(self, width: int, dtype: DTypeLike, random: np.random.Generator) -> None:
        self.first = Conv(width, width, 3, dtype, random)
        self.second = Conv(width, width, 3, dtype)

    def __call__(self, planes: Planes) -> Planes:
        return planes + self.second(nnx.relu(self.first(jax.nn.standardize(planes, epsilon=0.1))))


class Semantic(nnx.Module):
    """The default detector: a convolutional decoder on the tokens of DINOv2."""

    def __init__(self, backbone: Dinov2, random: np.random.Generator) -> None:
        dtype = backbone.embed.kernel.dtype
        fine, middle, coarse = WIDTHS

        def linear(inputs: int, outputs: int) -> Conv:
            return Conv(inputs, outputs, 1, dtype, random)

        self.backbone = nnx.clone(backbone)
        for layer in self.backbone.linear_layers():
            layer.adapter = Adapter(layer.kernel.shape[0], layer.kernel.shape[1], RANK, random)
        self.down = nnx.List([linear(16 * 3, fine), linear(4 * fine, middle), linear(4 * middle, coarse)])
        self.from_tokens = linear(len(LAYERS) * backbone.embed.kernel.shape[1], coarse)
        self.think = Residual(coarse, dtype, random)
        self.prior = Conv(coarse, 1, 1, dtype)
        self.up = nnx.List([linear(coarse, middle), linear(middle, fine)])
        self.from_palette = nnx.List([linear(6, middle), linear(6, fine)])
        self.refine = nnx.List([Residual(width, dtype, random) for width in (middle, fine)])
        self.classifiers = Conv(fine, 4, 1, dtype)

    def __call__(self, photos: Photos) -> Float[Array, "batch height/4 width/4 4"]:
        """Each cell's classifier: logit = (first three) · log_colour + last. Sides are multiples of 16."""
        return self._decode(photos)[0]

    def logits(self, photos: Photos, key: Array | None = None) -> list[Float[Array, "batch rows columns"]]:
        """For training: the logits of the pixels, and those of the prior."""
        classifiers, prior = self._decode(photos, is_training=True)
        return [apply_classifiers(enlarge(classifiers, 4), photos), prior[..., 0]]

    def _decode(self, photos: Photos, is_training: bool = False) -> tuple[Planes, Planes]:
        height, width = (side // STRIDE * PATCH for side in photos.shape[1:3])
        tokens = self.backbone(resample(photos, height, width), LAYERS)

        planes = log_colour(photos)
        colours, skips = [planes], []
        for layer, factor in zip(self.down, (4, 2, 2), strict=True):
            cells = blocks(planes, factor).swapaxes(2, 3)
            planes = nnx.relu(layer(cells.reshape(*cells.shape[:3], -1)))
            skips.append(planes)
            colours.append(blocks(colours[-1], factor).mean(axis=(2, 4)))

        planes = self.think(skips.pop() + self.from_tokens(0.25 * tokens.reshape(*tokens.shape[:3], -1)))
        prior = self.prior(planes)
        # In training the palette must not bend the prior. A user's gradient, though, must be the true one.
        palette = _palette(colours.pop(), nnx.sigmoid(jax.lax.stop_gradient(prior) if is_training else prior))
        for up, from_palette, refine in zip(self.up, self.from_palette, self.refine, strict=True):
            palette, colour = enlarge(palette, 2), colours.pop()
            contrast = jnp.tile(colour, 2) - palette
            planes = refine(enlarge(0.5 * up(planes), 2) + skips.pop() + from_palette(contrast))

        slopes, level = jnp.split(self.classifiers(planes), [3], axis=-1)
        offset = level + enlarge(prior, 4) - (slopes * colour).sum(-1, keepdims=True)
        return jnp.concatenate([slopes, offset], axis=-1), prior


def merge_adapters(network: Semantic) -> Semantic:
    """Fold the adapters into the backbone, in place. The network then predicts faster, and can no longer be saved."""
    for layer in network.backbone.linear_layers():
        layer.merge_adapter()
    return network


def _palette(colours: Planes, shadow: Planes) -> Float[Array, "batch rows columns 6"]:
    """The mean colour of what the prior calls shadow, and of what it calls lit, around each token."""
    means = []
    for weight in (shadow**2 + 1e-3, (1 - shadow) ** 2 + 1e-3):
        weighted = jnp.concatenate([weight * colours, weight], axis=-1).transpose(0, 3, 1, 2)
        sums = box_mean(weighted, PALETTE_RADIUS) + 0.1 * weighted.mean(axis=(2, 3), keepdims=True)
        means.append(sums[:, :3] / sums[:, 3:])
    return jnp.concatenate(means, axis=1).transpose(0, 2, 3, 1)
