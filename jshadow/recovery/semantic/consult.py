"""Evidence from other photos: each region as predicted by a linear LSSVM that never saw the region's scene.

Scenes are dealt into folds. Moments add up over photos, so the model without a fold comes from one subtraction.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jshadow import lssvm
from jshadow.lssvm.linear import Moments
from jshadow.recovery.semantic.describe import Appearance, Labels, features
from jshadow.recovery.semantic.within import means_by_colour
from jshadow.regions.canvas import Canvas

FOLDS = 16
REG = 8000.0  # λ, for features of unit variance.
_LEAST_VARIANCE = 1e-4  # Keeps a feature that never varies from being scaled up.
_USELESS, _RELIABLE = 0.15, 0.65  # Shares of the labels' variance that other photos explain.
# The share of its shadow that a careful mask seems to miss: a floor, and more when there are few scenes to learn from.
_CAREFUL_MISSES, _CAREFUL_MISSES_OF_ONE_SCENE = 0.052, 0.45
_LAZY_RATIO = 1.7  # A set whose median mask misses this many times as much is wholly lazy.
_TIGHT_CUTS, _LOOSE_CUTS = 0.095, 0.16  # For outlines that follow the photo's edges, and for those of a broad brush.


class Summary(NamedTuple):
    """Weighted figures of all regions of the set."""

    weight: float
    mean_label: float
    label_variance: float
    spread: Float[np.ndarray, " features"]  # Each feature's standard deviation.


class Prediction(NamedTuple):
    scores: Float[Array, " regions"]  # In [0, 1].
    misses: Float[Array, ""]  # The share of what the scores call shadow that the mask leaves out.
    cuts: Float[Array, ""]  # Of the regions that the mask's outline runs through, the share on its lesser side.
    squared_error: Float[Array, ""]  # Of the scores against the labels, as a weighted sum.


class Evidence(NamedTuple):
    """What the set says of one photo."""

    scores: Float[ArrayLike, " regions"]
    misses: Float[ArrayLike, ""]
    laziness: Float[ArrayLike, ""]
    looseness: Float[ArrayLike, ""]
    reliability: Float[ArrayLike, ""]
    spread: Float[ArrayLike, " features"]


def deal_folds(scenes: Int[np.ndarray, " photos"]) -> Int[np.ndarray, " photos"]:
    """Each photo's fold. Scenes, numbered from 0, go largest first to the fold with the fewest photos."""
    sizes = np.bincount(scenes)
    folds, filled = np.empty_like(sizes), np.zeros(FOLDS, int)
    for scene in np.argsort(-sizes, kind="stable"):
        folds[scene] = filled.argmin()
        filled[folds[scene]] += sizes[scene]
    return folds[scenes]


def photo_moments(photo: tuple[Appearance, Labels], *, canvas: Canvas) -> Moments:
    appearance, labels = photo
    return lssvm.moments(features(appearance, canvas), labels.shares, labels.weights)


def summarise(total: Float[np.ndarray, "columns columns"]) -> Summary:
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
    model = jax.device_get(lssvm.fit_moments(rest.astype(np.float32), reg * summary.spread**2))
    if not np.isfinite(model.bias):
        raise FloatingPointError("The factorisation failed while leaving scenes out.")
    return model


def predict(photo: tuple[Appearance, Labels, lssvm.Model], *, canvas: Canvas) -> Prediction:
    appearance, labels, model = photo
    scores = lssvm.predict(model, features(appearance, canvas)).clip(0, 1)
    # The area that is surely shadow. A dark object seldom counts, since its colour also occurs where scores are low.
    sure = labels.weights * means_by_colour(appearance.centres, scores, labels.weights) ** 4
    lesser_side = jnp.minimum(labels.shares, 1 - labels.shares)
    return Prediction(
        scores=scores,
        misses=jnp.sum(sure * (1 - labels.shares)) / (sure.sum() + 0.5),
        cuts=jnp.sum(labels.weights * lesser_side) / (jnp.sum(labels.weights * (lesser_side > 0)) + 1),
        squared_error=jnp.sum(labels.weights * (labels.shares - scores) ** 2),
    )


def laziness(misses: Float[np.ndarray, " photos"], scenes: int) -> float:
    """From 0 for a set of careful masks, which is then changed little, to 1 for one that misses much."""
    careful = _CAREFUL_MISSES + _CAREFUL_MISSES_OF_ONE_SCENE / scenes
    return float(np.log(np.clip(np.median(misses) / careful, 1, _LAZY_RATIO)) / np.log(_LAZY_RATIO))


def looseness(cuts: Float[np.ndarray, " photos"]) -> float:
    """From 0 for a set whose outlines follow the photos' edges, and so their regions, to 1 for one whose do not."""
    return float(np.clip((np.median(cuts) - _TIGHT_CUTS) / (_LOOSE_CUTS - _TIGHT_CUTS), 0, 1))


def reliability(squared_errors: Float[np.ndarray, " photos"], summary: Summary) -> float:
    """From 0, where other photos predict nothing (one photo, say), to 1."""
    unexplained = (squared_errors.sum(dtype=float) + 1e-6) / (summary.weight * summary.label_variance + 1e-6)
    return float(np.clip((1 - unexplained - _USELESS) / (_RELIABLE - _USELESS), 0, 1))
