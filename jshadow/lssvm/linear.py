"""The LSSVM on d explicit features, for sets too large for a kernel matrix.

Moments add up over points, so leaving a group out is a subtraction, and all groups cost time linear in n.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.linalg import as_float, gram, invert, matmul
from jshadow.lssvm.model import Model, per_point

Moments = Float[Array, "columns columns"]  # Zᵀ diag(s) Z, for the d + 2 columns of Z = [X y 1].


@jax.jit
def moments(
    features: Shaped[ArrayLike, "n d"], labels: Shaped[ArrayLike, " n"], weights: Shaped[ArrayLike, " n"] | None = None
) -> Moments:
    features = as_float(features)
    labels, ones, weights = (
        per_point(values, len(features), name).astype(features.dtype)[:, None]
        for values, name in ((labels, "labels"), (1, ""), (1 if weights is None else weights, "weights"))
    )
    return gram(jnp.concatenate([features, labels, ones], axis=1) * jnp.sqrt(weights))


@jax.jit
def fit_moments(sums: Shaped[ArrayLike, "columns columns"], reg: ArrayLike) -> Model:
    """Eq. 1 with φ(x) = x. `reg` may hold one λ a feature. `predict(model, features)` applies the result.

    `fit_moments(total - moments(*group), reg)` leaves a group out.
    """
    sums = as_float(sums)
    weight, totals = sums[-1, -1], sums[-1, :-1]
    means = totals / weight  # Of the features, then of the labels.
    scatter = sums[:-1, :-1] - totals[:, None] * means
    shift = per_point(reg, len(means) - 1, "reg").astype(means.dtype)
    coefficients = invert(scatter[:-1, :-1], shift, scatter[-1:, :-1]).solutions[0]
    return Model(coefficients, means[-1] - matmul(means[:-1], coefficients))
