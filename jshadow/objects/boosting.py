"""Real AdaBoost over local HOG descriptors (section 3, Eq. 6).

A weak classifier projects one descriptor on a weighted Fisher direction, bins the projection, and answers
the bin's half log-odds.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jshadow.objects.hog import BINS, BLOCK, LENGTH
from jshadow.parallel import Tracker, untracked

LEVELS = 16  # Bins of a weak classifier's projection.

_SPREAD = 2.5  # The bins span this many standard deviations on each side of the mean.
_SMOOTHING = 0.01  # Weight spread evenly over the bins of each class, which bounds the confidence.
_LEARNING_RATE = 0.6
_RIDGE = 3.0  # Added to the covariance's diagonal, in units of its mean.
_COVARIANCE_POSITIONS = 6


class Samples(NamedTuple):
    """The `DenseHog` of training windows. Samples come last, so that a descriptor is read in long runs."""

    roots: Float[Array, "channels rows columns 8 samples"]
    scales: Float[Array, "channels rows-3 columns-3 samples"]
    is_object: Bool[Array, " samples"]
    frames: Int[Array, " samples"]  # Which frame each was cut from.


class WeakClassifiers(NamedTuple):
    """h(x) = confidences[level(weights · descriptor(x, position) + offset)]; one, or a stack of them."""

    positions: Shaped[Array | np.ndarray, "*features 2"]  # The descriptor's first cell: row, column.
    weights: Shaped[Array | np.ndarray, "*features channels 128"]  # Zero in channels of other kinds.
    offsets: Shaped[Array | np.ndarray, " *features"]
    confidences: Shaped[Array | np.ndarray, "*features 16"]


def level(projection: Float[Array, "..."]) -> Int[Array, "..."]:
    """The bin into which a scaled projection falls."""
    return jnp.clip(projection, 0, LEVELS - 1).astype(jnp.int32)


def boost(
    samples: Samples,
    kinds: Float[np.ndarray, "kinds channels"],
    features: int,
    random: np.random.Generator,
    candidates: int = 16,
    track: Tracker = untracked,
) -> tuple[WeakClassifiers, Float[np.ndarray, " samples"]]:
    """Choose `features` weak classifiers. Returns them, and H(x) of each sample.

    Each round tries every kind of descriptor at `candidates` random positions.
    """
    positions = np.argwhere(np.ones(samples.scales.shape[1:3], bool))
    whitening = _whitening(samples, random.choice(positions, _COVARIANCE_POSITIONS))
    frames = np.asarray(samples.frames)
    frame_count = frames.max() + 1
    scores = jax.device_put(np.zeros(len(frames), np.float32))
    chosen = []
    for _ in track(range(features), f"Boosting {features} features"):
        # Directions are fitted on half of the frames and judged on the others. Otherwise copies of one object
        # vouch for each other, and RGB-HOG wins only for having three times the weights.
        fitted = random.permutation(frame_count)[frames] < frame_count // 2
        tried = random.choice(positions, candidates, replace=candidates > len(positions))
        weak, scores = _round(samples, scores, kinds, whitening, fitted, tried)
        chosen.append(jax.device_get(weak))
    return WeakClassifiers(*map(np.stack, zip(*chosen, strict=True))), np.asarray(scores)


def _descriptor(
    samples: Samples, position: Int[Array, "2"]
) -> tuple[list[Float[Array, "128 samples"]], Float[Array, "channels samples"]]:
    """Each channel's roots, and the scales that turn them into descriptors."""
    row, column = position
    size = (BLOCK, BLOCK, BINS, len(samples.frames))
    roots = [
        jax.lax.dynamic_slice(samples.roots, (channel, row, column, 0, 0), (1, *size)).reshape(LENGTH, -1)
        for channel in range(len(samples.roots))
    ]
    return roots, samples.scales[:, row, column]


@jax.jit
def _whitening(samples: Samples, positions: Int[Array, "positions 2"]) -> Float[Array, "channels 128 128"]:
    """Each channel's inverse covariance. HOG's statistics hardly depend on position, so one serves all."""

    def covariance(position: Int[Array, "2"]) -> Float[Array, "channels 128 128"]:
        roots, scales = _descriptor(samples, position)
        return jnp.stack([jnp.cov(root * scale) for root, scale in zip(roots, scales, strict=True)])

    pooled = jax.lax.map(covariance, positions).mean(axis=0)
    ridge = _RIDGE * jnp.trace(pooled, axis1=1, axis2=2) / LENGTH + 1e-8
    return jnp.linalg.inv(pooled + ridge[:, None, None] * jnp.eye(LENGTH, dtype=pooled.dtype))


@jax.jit
def _round(
    samples: Samples,
    scores: Float[Array, " samples"],
    kinds: Float[Array, "kinds channels"],
    whitening: Float[Array, "channels 128 128"],
    fitted: Bool[Array, " samples"],
    positions: Int[Array, "candidates 2"],
) -> tuple[WeakClassifiers, Float[Array, " samples"]]:
    is_object = samples.is_object
    class_sizes = jnp.where(is_object, is_object.sum(), (~is_object).sum())
    log_weights = jnp.where(is_object, -scores, scores) - jnp.log(class_sizes)
    weights = jax.nn.softmax(log_weights)

    def class_weights(members: Bool[Array, " samples"]) -> Float[Array, " samples"]:
        return jax.nn.softmax(log_weights, where=members & (fitted | ~(members & fitted).any()))

    contrast = class_weights(is_object) - class_weights(~is_object)

    def fit(position: Int[Array, "2"]) -> tuple[Float[Array, ""], WeakClassifiers, Float[Array, " samples"]]:
        roots, scales = _descriptor(samples, position)
        directions = [whitening[c] @ (root @ (scales[c] * contrast)) for c, root in enumerate(roots)]
        projections = kinds @ (jnp.stack([d @ root for d, root in zip(directions, roots, strict=True)]) * scales)
        means = projections @ weights
        gains = LEVELS / 2 / _SPREAD * jax.lax.rsqrt((projections - means[:, None]) ** 2 @ weights + 1e-12)
        offsets = LEVELS / 2 - gains * means
        levels = level(gains[:, None] * projections + offsets[:, None])
        losses, confidences = jax.vmap(_half_log_odds, (0, None, None, None))(levels, is_object, fitted, weights)
        kind = losses.argmin()
        direction = gains[kind] * kinds[kind][:, None] * jnp.stack(directions)
        weak = WeakClassifiers(position, direction, offsets[kind], _LEARNING_RATE * confidences[kind])
        return losses[kind], weak, levels[kind]

    losses, tried, levels = jax.lax.map(fit, positions)
    best = losses.argmin()
    weak = jax.tree.map(lambda stack: stack[best], tried)
    return weak, scores + weak.confidences[levels[best]]


def _half_log_odds(
    levels: Int[Array, " samples"],
    is_object: Bool[Array, " samples"],
    fitted: Bool[Array, " samples"],
    weights: Float[Array, " samples"],
) -> tuple[Float[Array, ""], Float[Array, "16"]]:
    """The confidences ½ log(W₊ / W₋), and their loss (Schapire and Singer's Z) on samples not `fitted`."""
    slots = levels + LEVELS * (is_object + 2 * fitted)
    held_out, rest = jnp.zeros(4 * LEVELS, weights.dtype).at[slots].add(weights).reshape(2, 2, LEVELS)
    padded = jnp.pad(held_out + rest, ((0, 0), (1, 1)), mode="edge")
    background, objects = (padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]) / 4 + _SMOOTHING / LEVELS
    confidences = jnp.log(objects / background) / 2
    return held_out[0] @ jnp.exp(confidences) + held_out[1] @ jnp.exp(-confidences), confidences
