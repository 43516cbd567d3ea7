"""DINOv2 ViT-S/14 (`facebook/dinov2-small`), for photos of any shape.

    backbone = load_dinov2()                                  # or load_dinov2(folder)
    features = backbone(photos, (4, 8, 12))                   # (batch, rows, columns, 3, 384)

`photos` is a batch of uint8 RGB photos whose sides are multiples of `PATCH`. Each shape compiles once.
"""

from pathlib import Path

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Real

from jshadow.models.dinov2_sizes import DEPTH, HEADS, PATCH, PRETRAINED_GRID, WIDTH
from jshadow.models.layers import attend, fastest_dtype, gelu, multiply, resample
from jshadow.models.pretrained import Shapes, Weights, load_weights, normalise

REPOSITORY = "facebook/dinov2-small"


class Frozen(nnx.Variable):
    """A pretrained array. Only `nnx.Param`s are trained and saved."""


def _frozen(value: np.ndarray) -> Frozen:
    return Frozen(jax.device_put(value))


class Adapter(nnx.Module):
    """A trained low-rank correction, `down @ up`, to a frozen kernel (LoRA: Hu et al., 2021)."""

    def __init__(self, inputs: int, outputs: int, rank: int, random: np.random.Generator) -> None:
        self.down = nnx.Param(random.standard_normal((inputs, rank), np.float32) * 0.25)
        self.up = nnx.Param(np.zeros((rank, outputs), np.float32))

    def factors(self) -> tuple[Float[Array, "inputs rank"], Float[Array, "rank outputs"]]:
        """The two matrices whose product is added to the frozen weights."""
        # The small gain lets adapters share the decoder's learning rate, which would wreck the backbone.
        down = self.down[...]
        return down * (0.4 * len(down) ** -0.5), self.up[...]


class Linear(nnx.Module):
    """One or several of PyTorch's linear layers, side by side. It multiplies in its kernel's dtype."""

    def __init__(self, weights: Weights, names: list[str], dtype: DTypeLike) -> None:
        kernel = np.concatenate([weights[f"{name}.weight"].astype(dtype) for name in names])
        self.kernel = _frozen(kernel.reshape(len(kernel), -1).T)
        self.bias = _frozen(np.concatenate([weights[f"{name}.bias"] for name in names]))
        self.adapter: Adapter | None = nnx.data(None)

    def __call__(self, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        dtype = self.kernel.dtype
        outputs = multiply(inputs, self.kernel[...], dtype) + self.bias[...]
        if self.adapter is not None:
            down, up = self.adapter.factors()
            outputs += multiply(multiply(inputs, down, dtype), up, dtype)
        return outputs

    def merge_adapter(self) -> None:
        """Fold the adapter into the kernel, so that prediction pays nothing for it."""
        if self.adapter is not None:
            self.kernel = Frozen(_adapted(self.kernel[...], self.adapter))
            self.adapter = None


@jax.jit
def _adapted(kernel: Array, adapter: Adapter) -> Array:
    down, up = adapter.factors()
    return (kernel + multiply(down, up, jnp.float32)).astype(kernel.dtype)


class Norm(nnx.Module):
    """A layer norm with frozen weights."""

    def __init__(self, weights: Weights, name: str) -> None:
        self.scale = _frozen(weights[f"{name}.weight"])
        self.bias = _frozen(weights[f"{name}.bias"])

    def __call__(self, tokens: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        return jax.nn.standardize(tokens, epsilon=1e-6) * self.scale[...] + self.bias[...]


class Block(nnx.Module):
    """A transformer block: attention and then a perceptron, each added to the tokens."""

    def __init__(self, weights: Weights, name: str, dtype: DTypeLike) -> None:
        projections = [f"{name}.attention.attention.{part}" for part in ("query", "key", "value")]
        self.attention_norm = Norm(weights, f"{name}.norm1")
        self.projections = Linear(weights, projections, dtype)
        self.mix_heads = Linear(weights, [f"{name}.attention.output.dense"], dtype)
        self.attention_gain = _frozen(weights[f"{name}.layer_scale1.lambda1"])
        self.mlp_norm = Norm(weights, f"{name}.norm2")
        self.expand = Linear(weights, [f"{name}.mlp.fc1"], dtype)
        self.contract = Linear(weights, [f"{name}.mlp.fc2"], dtype)
        self.mlp_gain = _frozen(weights[f"{name}.layer_scale2.lambda1"])

    @jax.jit  # traced once for all twelve blocks
    def __call__(self, tokens: Float[Array, "batch tokens width"]) -> Float[Array, "batch tokens width"]:
        tokens += self.attention_gain[...] * self.mix_heads(self._attend(self.attention_norm(tokens)))
        return tokens + self.mlp_gain[...] * self.contract(gelu(self.expand(self.mlp_norm(tokens))))

    def _attend(self, tokens: Float[Array, "batch tokens width"]) -> Float[Array, "batch tokens width"]:
        query, key, value = jnp.unstack(self.projections(tokens).reshape(*tokens.shape[:2], 3, HEADS, -1), axis=2)
        return attend(query, key, value, self.projections.kernel.dtype).reshape(tokens.shape)


class Dinov2(nnx.Module):
    """The first `depth` blocks of the backbone, built from weights that bear Hugging Face's names."""

    def __init__(self, weights: Weights, dtype: DTypeLike | None = None, depth: int = DEPTH) -> None:
        dtype = dtype or fastest_dtype()
        positions = weights["embeddings.position_embeddings"][0]
        self.embed = Linear(weights, ["embeddings.patch_embeddings.projection"], dtype)
        self.class_token = _frozen(weights["embeddings.cls_token"] + positions[0])
        self.positions = _frozen(positions[1:].reshape(PRETRAINED_GRID, PRETRAINED_GRID, -1))
        self.blocks = nnx.List([Block(weights, f"encoder.layer.{index}", dtype) for index in range(depth)])
        self.norm = Norm(weights, "layernorm")

    def __call__(
        self, photos: Real[Array, "batch height width 3"], layers: tuple[int, ...] = (DEPTH,)
    ) -> Float[Array, "batch rows columns layers features"]:
        """The patch tokens after each block in `layers` (counted from 1), each through the final norm."""
        batch, height, width, _ = photos.shape
        if height % PATCH or width % PATCH:
            raise ValueError(f"sides must be multiples of {PATCH}, not {height}×{width}")
        rows, columns = height // PATCH, width // PATCH
        patches = normalise(photos).reshape(batch, rows, PATCH, columns, PATCH, 3).transpose(0, 1, 3, 5, 2, 4)
        tokens = self.embed(patches.reshape(batch, rows * columns, -1)) + self._positions(rows, columns)
        outputs = [jnp.concatenate([jnp.repeat(self.class_token[...], batch, axis=0), tokens], axis=1)]
        for block in self.blocks[: max(layers)]:
            outputs.append(block(outputs[-1]))
        features = jnp.stack([self.norm(outputs[layer][:, 1:]) for layer in layers], axis=2)
        return features.reshape(batch, rows, columns, len(layers), -1)

    def linear_layers(self) -> list[Linear]:
        """The four linear layers of every block, in order."""
        return [
            layer
            for block in self.blocks
            for layer in (block.projections, block.mix_heads, block.expand, block.contract)
        ]

    def _positions(self, rows: int, columns: int) -> Float[Array, "patches features"]:
        # OpenCV's bicubic kernel is PyTorch's (a = −0.75); jax.image's is not.
        return resample(self.positions[...][None], rows, columns, cv2.INTER_CUBIC).reshape(rows * columns, -1)


def weight_shapes(width: int = WIDTH, depth: int = DEPTH) -> Shapes:
    """What `Dinov2` reads. `Dinov2(random_weights(weight_shapes()))` needs no download."""
    layers: Shapes = {"embeddings.patch_embeddings.projection": (width, 3, PATCH, PATCH), "layernorm": (width,)}
    shapes: Shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, PRETRAINED_GRID**2 + 1, width),
    }
    for block in (f"encoder.layer.{index}" for index in range(depth)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{part}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (4 * width, width), f"{block}.mlp.fc2": (width, 4 * width)}
        for number in (1, 2):
            layers[f"{block}.norm{number}"] = shapes[f"{block}.layer_scale{number}.lambda1"] = (width,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def load_dinov2(
    source: Path | None = None, dtype: DTypeLike | None = None, depth: int = DEPTH, expected: str | None = None
) -> Dinov2:
    """The pretrained backbone, from the hub or a folder; a `UserError` if it cannot be had.

    `dtype` is that of the matrix products' operands, by default the device's fastest. All else is float32.
    `expected` is the digest of the weights that a model was trained with.
    """
    return Dinov2(load_weights(REPOSITORY, weight_shapes(depth=depth), source, expected), dtype, depth)
