"""The LSSVM on d explicit features, for sets too large for a kernel matrix.

Moments add up over points, so leaving a group out is a subtraction, and all groups cost time linear in n. They are
kept about their own mean, since raw sums of features near 1,000 would cancel in float32.
"""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.arguments import Labels, as_float, is_traced, label_rows, per_point, without_offset
from jshadow.lssvm.linalg import invert, matmul, weighted_gram
from jshadow.lssvm.model import Model
from jshadow.lssvm.precision import TOLERANCE, PrecisionError, unit_roundoff

_SUMMING = 8.0  # Rounding of a long sum and its factorisation, in unit roundoffs, found by comparing with float64.
_WORST = 4.0  # The worst prediction's rounding, in root mean squares.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Moments:
    """The weighted moments of the columns Z = [X Y], as `moments` returns them.

    `a + b` gives those of both sets of points, and `a - b` takes a subset out again. Moments are a pytree, so `vmap`
    makes a batch of them, which `sum()` joins.

    Attributes:
        weight: Σ sᵢ.
        means: of each column.
        scatter: Σ sᵢ (zᵢ − means)(zᵢ − means)ᵀ.
        gross: the diagonal of `scatter` if nothing had been subtracted. It tells how large its rounding is.
        label_shape: () for one column of labels, or (k,).

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 7.0])
        >>> float((lssvm.moments(x, y) - lssvm.moments(x[:2], y[:2])).weight)
        2.0
    """

    weight: Any
    means: Any
    scatter: Any
    gross: Any
    label_shape: tuple[int, ...] = field(default=(), metadata={"static": True})

    def __add__(self, other: "Moments") -> "Moments":
        return _join(self, other, 1)

    def __sub__(self, other: "Moments") -> "Moments":
        return _join(self, other, -1)

    def __radd__(self, zero: int) -> "Moments":
        """For Python's `sum`, which starts from 0."""
        return self if zero == 0 else NotImplemented

    def __getitem__(self, index: Any) -> "Moments":
        return jax.tree.map(lambda part: part[index], self)

    def __len__(self) -> int:
        return len(self.weight)

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def sum(self, axis: int = 0) -> "Moments":
        """Join a batch."""
        batch = jax.tree.map(lambda part: jnp.moveaxis(part, axis, 0), self)
        return lax.scan(lambda total, part: (total + part, None), batch[0], batch[1:])[0]


def moments(
    features: Shaped[ArrayLike, "n d"], labels: Labels, weights: Shaped[ArrayLike, " n"] | None = None
) -> Moments:
    """All that `fit_moments` needs to know of some points, in memory that does not grow with their number.

    Args:
        features: one row a point.
        labels: of shape (n,) or (n, k).
        weights: s of `fit`, by default ones. A weight may be zero.

    Returns:
        `Moments`, which can be added and subtracted.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 7.0])
        >>> (lssvm.moments(x[:2], y[:2]) + lssvm.moments(x[2:], y[2:])).means.tolist()
        [1.5, 4.0]
    """
    return _moments(*without_offset(features), *without_offset(labels), weights)


def fit_moments(sums: Moments, reg: ArrayLike) -> Model:
    """Minimise λ‖w‖² + Σ sᵢ (wᵀxᵢ + b − yᵢ)², which is ridge regression, from the points' moments.

    Args:
        sums: from `moments`. `total - moments(*group)` leaves a group out.
        reg: λ, or one λ for each feature.

    Returns:
        A `Model` for `predict(model, features)`. It fails as `loo_errors` does.

    Example:
        >>> x, y = np.array([[1000.0], [1001.0], [1002.0], [1003.0]]), np.array([1.0, 3.0, 5.0, 17.0])
        >>> model = lssvm.fit_moments(lssvm.moments(x, y) - lssvm.moments(x[3:], y[3:]), reg=0.01)
        >>> round(float(lssvm.predict(model, x[3:])[0]), 1)
        7.0
    """
    model, rounding = _fit_moments(sums, reg)
    if is_traced(model, rounding) or rounding <= TOLERANCE:
        return model
    if not (all(np.isfinite(part).all() for part in jax.tree.leaves(sums)) and sums.weight > 0 and np.min(reg) >= 0):
        cause = "a value is not finite, a weight or `reg` is negative, or no weight is left"
    elif np.max(reg) == 0 and np.isnan(rounding):
        cause = "`reg` is zero and the features are dependent"
    else:
        raise PrecisionError(
            f"Rounding in {sums.means.dtype} would decide the model. Centre the features if they lie far from zero "
            "for their spread, raise `reg` if they are nearly dependent, and add up the points that stay if far larger "
            "ones were subtracted. Or use float64 with `jax_enable_x64`."
        )
    warnings.warn(f"The result holds NaN: {cause}.", RuntimeWarning, stacklevel=2)
    return model


@jax.jit
def _moments(features: Array, feature_offset: Array, labels: Array, label_offset: Array, weights: Any) -> Moments:
    features = as_float(features)
    if features.ndim != 2:
        raise ValueError(f"`features` must have shape (n, d), not {features.shape}.")
    rows = label_rows(labels, len(features)).astype(features.dtype)
    weights = per_point(1 if weights is None else weights, len(features), "weights").astype(features.dtype)
    columns = jnp.hstack([features, rows.T])
    offsets = jnp.hstack(
        [jnp.broadcast_to(feature_offset, features.shape[1]), jnp.broadcast_to(label_offset, len(rows))]
    )

    weight = weights.sum()
    shares = weights / jnp.where(weight == 0, 1, weight)
    rough = lax.stop_gradient(matmul(shares, columns))
    rest = matmul(shares, columns - rough)  # What rounding left of the mean.
    scatter = weighted_gram(columns - rough, weights) - weight * rest[:, None] * rest
    means = rough + rest + offsets.astype(features.dtype)
    return Moments(weight, means, scatter, lax.stop_gradient(jnp.diag(scatter)), labels.shape[1:])


@jax.jit
def _join(first: Moments, second: Moments, sign: Any) -> Moments:
    """The update of Chan, Golub and LeVeque. A negative weight takes points out."""
    if first.label_shape != second.label_shape or first.means.shape[-1] != second.means.shape[-1]:
        raise ValueError("These moments have different numbers of features or of label columns.")
    weight = first.weight + sign * second.weight
    share = (sign * second.weight / jnp.where(weight == 0, 1, weight))[..., None]
    step = second.means - first.means
    pull = first.weight[..., None] * share * step
    # The rounding of the two means enters the scatter through `step`.
    from_means = jnp.abs(pull) * (jnp.abs(step) + jnp.abs(first.means) / _SUMMING)
    return replace(
        first,
        weight=weight,
        means=first.means + share * step,
        scatter=first.scatter + sign * second.scatter + pull[..., None] * step[..., None, :],
        gross=lax.stop_gradient(first.gross + second.gross + from_means),
    )


@jax.jit
def _fit_moments(sums: Moments, reg: Array) -> tuple[Model, Float[Array, ""]]:
    """The model, and how far rounding may move its predictions, as a share of the labels' spread."""
    count = sums.means.shape[0] - (sums.label_shape or (1,))[0]
    shift = per_point(reg, count, "reg").astype(sums.means.dtype)
    inverse = invert(sums.scatter[:count, :count], jnp.where(shift < 0, jnp.nan, shift), sums.scatter[count:, :count])
    coefficients = inverse.solutions
    bias = sums.means[count:] - matmul(coefficients, sums.means[:count])

    # All as sums of squares over the points: from the scatter's rounding, and from that of wᵀx in `predict`.
    sensitivity = jnp.sum(inverse.diagonal * sums.gross[:count])
    from_scatter = _SUMMING**2 * sensitivity * (matmul(coefficients**2, sums.gross[:count]) + sums.gross[count:])
    from_applying = sums.weight * matmul(coefficients**2, sums.means[:count] ** 2)
    spread = jnp.maximum(jnp.diag(sums.scatter)[count:], unit_roundoff(bias.dtype) * sums.gross[count:])
    share = jnp.max((from_scatter + from_applying) / jnp.where(spread > 0, spread, 1))
    rounding = lax.stop_gradient(
        jnp.where(sums.weight > 0, unit_roundoff(bias.dtype) * _WORST * jnp.sqrt(share), jnp.nan)
    )

    factor = jnp.where(rounding <= TOLERANCE, 1, jnp.nan).astype(bias.dtype)
    return Model(
        factor * coefficients.T.reshape(count, *sums.label_shape), factor * bias.reshape(sums.label_shape)
    ), rounding
