"""Evidence from other photos: each region as predicted by a linear LSSVM that never saw the region's scene.

Scenes are dealt into folds. Moments add up over photos, so the model without a fold comes from one subtraction.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jshadow import lssvm
from jshadow.lssvm.linalg import weighted_gram
from jshadow.recovery.semantic.describe import Appearance, Labels, features
from jshadow.recovery.semantic.signs import Signs, take_signs
from jshadow.recovery.semantic.within import PerRegion
from jshadow.regions.canvas import Canvas

FOLDS = 16
REG = 8000.0  # λ, for features of unit variance.
_LEAST_VARIANCE = 1e-4  # Keeps a feature that never varies from being scaled up.
_USELESS, _RELIABLE = 0.15, 0.65  # Shares of the labels' variance that other photos explain.


class Summary(NamedTuple):
    """Weighted figures of all regions of the set."""

    weight: float
    mean_label: float
    label_variance: float
    spread: Float[np.ndarray, " features"]  # Each feature's standard deviation.


class Prediction(NamedTuple):
    """What the other scenes say of one photo's regions."""

    scores: Float[Array, " regions"]  # In [0, 1].
    signs: Signs
    squared_error: Float[Array, ""]  # Of the scores against the labels, as a weighted sum.


class Evidence(NamedTuple):
    """What the set says of one photo."""

    scores: Float[ArrayLike, " regions"]
    own: Float[ArrayLike, " signs"]  # Its `Signs`.
    usual: Float[ArrayLike, " signs"]  # Those of the set's median photo.
    fault: Int[ArrayLike, ""]
    rule: Int[ArrayLike, ""]
    reliability: Float[ArrayLike, ""]
    scenes: Float[ArrayLike, ""]  # How many teach.
    empty_share: Float[ArrayLike, ""]  # Of their masks.
    spread: Float[ArrayLike, " features"]


def deal_folds(scenes: Int[np.ndarray, " photos"]) -> Int[np.ndarray, " photos"]:
    """Each photo's fold. Scenes, numbered from 0, go largest first to the fold with the fewest photos."""
    sizes = np.bincount(scenes)
    folds, filled = np.empty_like(sizes), np.zeros(FOLDS, int)
    for scene in np.argsort(-sizes, kind="stable"):
        folds[scene] = filled.argmin()
        filled[folds[scene]] += sizes[scene]
    return folds[scenes]


def photo_moments(photo: tuple[Appearance, Labels], *, canvas: Canvas) -> Float[Array, "columns columns"]:
    """One photo's part of the weighted sums from which the linear model is fitted."""
    appearance, labels = photo
    return raw_moments(features(appearance, canvas), labels.shares, labels.weights)


def raw_moments(points: Float[Array, "regions d"], shares: PerRegion, weights: PerRegion) -> Float[Array, "d+2 d+2"]:
    """Zᵀ diag(s) Z, for Z = [X y 1]. Unlike `lssvm.Moments` it is a plain sum, which devices and hosts can add up."""
    return weighted_gram(jnp.column_stack([points, shares, jnp.ones_like(shares)]), weights)


def summarise(total: Float[np.ndarray, "columns columns"]) -> Summary:
    """The means and spreads of the whole set, from its summed moments."""
    if total[-1, -1] == 0:  # Every pixel is ignored.
        return Summary(0.0, 0.0, 0.0, np.ones(len(total) - 2, np.float32))
    weight, means = total[-1, -1], total[-1, :-1] / total[-1, -1]
    variances = np.diag(total)[:-1] / weight - means**2
    spread = np.sqrt(np.maximum(variances[:-1], _LEAST_VARIANCE)).astype(np.float32)
    return Summary(float(weight), float(means[-1]), float(variances[-1]), spread)


def fit_rest(rest: Float[np.ndarray, "columns columns"], summary: Summary, reg: float = REG) -> lssvm.Model:
    """The model of the moments outside a fold. With nothing to learn from, it gives the set's mean label."""
    if rest[-1, -1] < max(1, 1e-4 * summary.weight):
        return lssvm.Model(np.zeros_like(summary.spread), np.float32(summary.mean_label))  # type: ignore[arg-type]
    weight, means = rest[-1, -1], rest[-1, :-1] / rest[-1, -1]
    scatter = rest[:-1, :-1] - weight * np.outer(means, means)
    centred = jax.tree.map(np.float32, lssvm.Moments(weight, means, scatter, gross=np.diag(rest)[:-1]))
    model = jax.device_get(lssvm.fit_moments(centred, reg * summary.spread**2))
    if not np.isfinite(model.bias):
        raise FloatingPointError("The factorisation failed while leaving scenes out.")
    return model


def predict(photo: tuple[Appearance, Labels, lssvm.Model, PerRegion], *, canvas: Canvas) -> Prediction:
    """Score a photo's regions with a model that has not seen its scene, and compare them with its mask."""
    appearance, labels, model, prior = photo
    scores = lssvm.predict(model, features(appearance, canvas)).clip(0, 1)
    squared_error = jnp.sum(labels.weights * (labels.shares - scores) ** 2)
    return Prediction(scores, take_signs(appearance.centres, labels, scores, prior), squared_error)


def reliability(squared_errors: Float[np.ndarray, " photos"], summary: Summary) -> float:
    """From 0, where other photos predict nothing (one photo, say), to 1."""
    unexplained = (squared_errors.sum(dtype=float) + 1e-6) / (summary.weight * summary.label_variance + 1e-6)
    return float(np.clip((1 - unexplained - _USELESS) / (_RELIABLE - _USELESS), 0, 1))
