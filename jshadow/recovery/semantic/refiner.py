"""The refiner: a small U-Net that says what state a mask is in, and what its pixels should be if it is noisy.

The encoder sees one photo alone, so that the mixture may multiply its likelihoods. The decoder is also told of the
set, and so of the kind of annotator that it faces.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from jshadow.models.layers import Planes, blocks, enlarge, multiply
from jshadow.models.semantic import Conv, Residual
from jshadow.recovery.semantic.canvas import CELL, GRID, pool
from jshadow.recovery.semantic.evidence import CELL_NAMES, PHOTO_NAMES, PIXEL_NAMES, Evidence
from jshadow.recovery.semantic.mixture import State
from jshadow.recovery.semantic.statistics import SUMMARY_NAMES, Tally, summary

WIDTHS = (32, 64, 96)  # On the grid, at half of it, and at the tokens.
EMBEDDING = 48
HANDS = 12  # The ways of drawing an outline that the encoder learns to tell apart.
SET_NAMES = ("log_photos", *SUMMARY_NAMES)
_HIDDEN, _HEADS = 96, 3
_KEEP = np.array([-3, 3], np.float32)  # An untrained decoder keeps each pixel's label with these log-odds.

Vectors = Float[Array, "batch width"]


class Encoded(NamedTuple):
    """What the encoder makes of a batch of photos."""

    skips: list[Planes]
    embedding: Vectors
    cues: Vectors  # All that the state is told by.
    log_likelihoods: Float[Array, "batch states"]
    # Training also scores these two at every place, since one state a photo is too little to learn from.
    hands: list[Planes]  # The logits of the way in which the outline was drawn.
    errors: Planes  # The log-odds that a pixel of each token was missed, and that it was falsely marked.


def outline_at(evidence: Evidence, planes: Planes) -> Float[Array, "batch height width"]:
    """The outline's weights, at the planes' resolution."""
    side = GRID // planes.shape[1]
    return side**2 * pool(evidence.outline, side)


def set_statistics(sums: Tally, photos: ArrayLike) -> Float[Array, " statistics"]:
    """The figures that `SET_NAMES` lists, from the summed tallies of the scores and the number of masks that teach."""
    return jnp.append(jnp.log(jnp.clip(photos, 1, 300)) / 2 - 1.5, summary(sums))


class Perceptron(nnx.Module):
    """One hidden layer. Without `starts_open`, its output starts at zero."""

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator, starts_open: bool = True) -> None:
        self.hidden = Conv(inputs, _HIDDEN, 1, jnp.float32, random)
        self.output = Conv(_HIDDEN, outputs, 1, jnp.float32, random if starts_open else None)

    def __call__(self, *parts: Vectors) -> Vectors:
        return self.output(nnx.relu(self.hidden(jnp.concatenate(parts, axis=-1))))


class Attention(nnx.Module):
    """Attention over the whole photo, drawn towards the tokens that the backbone finds alike."""

    def __init__(self, width: int, dtype: DTypeLike, random: np.random.Generator) -> None:
        self.projections = Conv(width, 3 * width, 1, dtype, random)
        self.pull = nnx.Param(np.linspace(0, 1, _HEADS, dtype=np.float32))
        self.mix_heads = Conv(width, width, 1, dtype)

    def __call__(self, planes: Planes, affinity: Float[Array, "batch tokens tokens"]) -> Planes:
        projected = self.projections(jax.nn.standardize(planes, epsilon=0.1))
        query, key, value = projected.reshape(*affinity.shape[:2], 3, _HEADS, -1).transpose(2, 0, 3, 1, 4)
        likeness = multiply(query / query.shape[-1], key.mT, self.projections.dtype)
        shares = jax.nn.softmax(likeness + 10 * self.pull[...][:, None, None] * affinity[:, None])
        mixed = multiply(shares, value, self.projections.dtype)
        return planes + self.mix_heads(mixed.swapaxes(1, 2).reshape(planes.shape))


class Refiner(nnx.Module):
    """Both halves take a batch of `Evidence`. Classes take turns through the same weights."""

    def __init__(self, dtype: DTypeLike, random: np.random.Generator) -> None:
        fine, middle, coarse = WIDTHS

        def linear(inputs: int, outputs: int) -> Conv:
            return Conv(inputs, outputs, 1, dtype, random)

        self.stem = linear(len(PIXEL_NAMES) * CELL**2 + len(CELL_NAMES), 2 * fine)
        self.down = nnx.List([linear(2 * fine, fine), linear(4 * fine, middle), linear(4 * middle, coarse)])
        self.encoders = nnx.List([Residual(width, dtype, random) for width in WIDTHS])
        self.compare = Attention(coarse, dtype, random)
        self.read_hands = nnx.List([Conv(width, HANDS, 1, dtype) for width in (middle, coarse)])
        self.find_errors = Conv(coarse, 2, 1, dtype)
        cues = len(PHOTO_NAMES) + 2 * HANDS + 4
        self.embed = Perceptron(cues + coarse, EMBEDDING, random)
        self.classify = Perceptron(cues + EMBEDDING, len(State), random, starts_open=False)

        self.condition = Perceptron(2 * EMBEDDING + len(SET_NAMES), 2 * sum(WIDTHS), random, starts_open=False)
        self.compare_again = Attention(coarse, dtype, random)
        self.up = nnx.List([linear(middle, fine), linear(coarse, middle)])
        self.decoders = nnx.List([Residual(width, dtype, random) for width in WIDTHS])
        self.polish = Residual(fine, dtype, random)
        self.head = Conv(fine, 2 * (len(PIXEL_NAMES) + CELL**2), 1, dtype)

    def encode(self, evidence: Evidence) -> Encoded:
        """Each mask's embedding and state, from its own photo alone."""
        pixels = evidence.pixels.reshape(*evidence.cells.shape[:3], -1)
        planes, skips = nnx.relu(self.stem(jnp.concatenate([pixels, evidence.cells], axis=-1))), []
        for level, (down, encoder) in enumerate(zip(self.down, self.encoders, strict=True)):
            if level:
                cells = blocks(planes, 2).swapaxes(2, 3)
                planes = cells.reshape(*cells.shape[:3], -1)
            planes = encoder(0.7 * down(planes))
            if level == len(WIDTHS) - 1:
                planes = self.compare(planes, evidence.affinity)
            skips.append(planes)

        # An annotator's hand shows along the outline, however small the mask is. What was overlooked does not.
        hands = [read_hand(skip) for read_hand, skip in zip(self.read_hands, skips[1:], strict=True)]
        along = [jnp.sum(hand * outline_at(evidence, hand)[..., None], axis=(1, 2)) for hand in hands]
        errors = self.find_errors(planes) - 4
        amounts = [jnp.log(nnx.sigmoid(errors).mean(axis=(1, 2)) + 1e-4) + 4, errors.max(axis=(1, 2)) / 2]
        cues = jnp.hstack([evidence.photo, *along, *amounts])
        embedding = jax.nn.standardize(self.embed(cues, jax.nn.standardize(planes.mean(axis=(1, 2))) / 2))
        cues = jnp.hstack([cues, embedding])
        return Encoded(skips, embedding, cues, self.classify(cues), hands, errors)

    def decode(
        self, evidence: Evidence, encoded: Encoded, set_embedding: Vectors, statistics: Vectors
    ) -> Float[Array, "batch grid grid 2 pixels"]:
        """Each pixel's log-odds of the class: if it is unmarked or void, and if it is marked."""
        context = self.condition(encoded.embedding, set_embedding, statistics)[:, None, None]
        modulations = jnp.split(context, 2 * np.cumsum(WIDTHS)[:-1], axis=-1)
        planes = encoded.skips[-1]
        for level in reversed(range(len(WIDTHS))):
            if level < len(self.up):
                planes = encoded.skips[level] + enlarge(0.5 * self.up[level](planes), 2)
            gain, shift = jnp.split(modulations[level], 2, axis=-1)
            planes = self.decoders[level](planes * (1 + gain) + shift)
            if level == len(WIDTHS) - 1:
                planes = self.compare_again(planes, evidence.affinity)

        # Each cell gets a linear classifier of its pixels, which puts the outline on the photo's edges.
        outputs = self.head(self.polish(planes)).reshape(*planes.shape[:3], 2, -1)
        slopes, offsets = jnp.split(outputs, [len(PIXEL_NAMES)], axis=-1)
        terms = (slopes[..., each, None] * evidence.pixels[..., None, each, :] for each in range(len(PIXEL_NAMES)))
        return sum(terms, offsets + _KEEP[:, None])
