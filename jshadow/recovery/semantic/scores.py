"""Out-of-fold scores: each cell's labels as predicted by a linear LSSVM that never saw the cell's scene.

Moments add up over photos, so the model without a fold comes from one subtraction. Each class is a column.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, UInt8

from jshadow.lssvm.linalg import matmul, weighted_gram
from jshadow.models.layers import enlarge
from jshadow.recovery.semantic.canvas import GRID, TOKENS, Marks, on_grid
from jshadow.recovery.semantic.contrasts import CONTRASTS
from jshadow.recovery.semantic.features import FEATURES, Features

FOLDS = 16
REG = 8.0  # λ, for features of unit variance and photos of unit weight.
_LEAST_VARIANCE = 1e-4  # Keeps a feature that never varies from being scaled up.
# The model is fitted on a slanted lattice of one cell in eight.
_ROWS, _COLUMNS = np.nonzero((3 * np.arange(GRID)[:, None] + np.arange(GRID)) % 8 == 0)

Sums = Float[np.ndarray, "terms terms"]  # Zᵀ diag(s) Z, for Z = [X Y 1].


class Models(NamedTuple):
    """The linear model of each fold, fitted on all the others."""

    coefficients: Float[ArrayLike, "*folds features columns"]
    bias: Float[ArrayLike, "*folds columns"]


class Scores(NamedTuple):
    """What the other scenes say of one photo."""

    levels: UInt8[ArrayLike, "columns grid grid"]  # The predicted share of each class, in 255ths.


def deal_folds(scenes: Int[np.ndarray, " photos"]) -> Int[np.ndarray, " photos"]:
    """Each photo's fold. Scenes, numbered from 0, go largest first to the fold with the fewest photos."""
    sizes = np.bincount(scenes)
    folds, filled = np.empty_like(sizes), np.zeros(FOLDS, int)
    for scene in np.argsort(-sizes, kind="stable"):
        folds[scene] = filled.argmin()
        filled[folds[scene]] += sizes[scene]
    return folds[scenes]


def photo_moments(photo: tuple[Features, Marks]) -> Float[Array, "terms terms"]:
    """One photo's `Sums`. Unlike `lssvm.Moments` they are plain sums, which devices and hosts can add up."""
    features, marks = photo
    shares, known = (planes[..., _ROWS, _COLUMNS] for planes in on_grid(marks))
    terms = jnp.column_stack([sampled_features(features), shares.T, jnp.ones_like(known)])
    return weighted_gram(terms, known / len(known))


def sampled_features(features: Features) -> Float[Array, "points features"]:
    """At each cell of the lattice: the contrasts, and then the tokens, interpolated."""
    places = np.clip((np.stack([_ROWS, _COLUMNS]) + 0.5) * TOKENS / GRID - 0.5, 0, TOKENS - 1.0001)
    (row, column), (down, across) = places.astype(int), (places % 1).astype(np.float32)[..., None]
    tokens = jnp.asarray(features.tokens)
    top, bottom = ((1 - across) * tokens[r, column] + across * tokens[r, column + 1] for r in (row, row + 1))
    return jnp.hstack([features.contrasts[:, _ROWS, _COLUMNS].T, ((1 - down) * top + down * bottom) * features.scales])


def fit_without(fold: Sums, total: Sums) -> Models:
    """The model of all that is outside a fold. With nothing to learn from, it predicts zero."""
    rest, columns = total - fold, len(total) - FEATURES - 1
    weight = rest[-1, -1]
    if weight <= 1e-3:
        return Models(np.zeros((FEATURES, columns), np.float32), np.zeros(columns, np.float32))
    variances = np.diag(total)[:FEATURES] / total[-1, -1] - (total[-1, :FEATURES] / total[-1, -1]) ** 2
    means = rest[-1, :-1] / weight
    scatter = rest[:-1, :-1] - weight * np.outer(means, means)
    # In float64, since labels that hardly vary, as in a set of full masks, are all rounding in float32.
    system = scatter[:FEATURES, :FEATURES] + np.diag(REG * np.maximum(variances, _LEAST_VARIANCE))
    coefficients = np.linalg.solve(system, scatter[:FEATURES, FEATURES:])
    return Models(
        coefficients.astype(np.float32), (means[FEATURES:] - means[:FEATURES] @ coefficients).astype(np.float32)
    )


def predict(photo: tuple[Features, Models]) -> Scores:
    """Apply one fold's model. It is linear, so the tokens' part is enlarged after the product."""
    features, (coefficients, bias) = photo
    of_contrasts, of_tokens = jnp.split(jnp.asarray(coefficients), [CONTRASTS])
    coarse = matmul((features.tokens * features.scales).reshape(TOKENS**2, -1), of_tokens) + bias
    smooth = enlarge(coarse.reshape(1, TOKENS, TOKENS, -1), GRID // TOKENS)[0].transpose(2, 0, 1)
    sharp = matmul(of_contrasts.T, features.contrasts.reshape(CONTRASTS, -1).astype(jnp.float32))
    return Scores(jnp.round(255 * (smooth + sharp.reshape(smooth.shape)).clip(0, 1)).astype(jnp.uint8))
