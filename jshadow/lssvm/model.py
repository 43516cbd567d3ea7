"""Fit a least-squares SVM, and apply it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.arguments import Labels, as_float, like_labels, without_offset
from jshadow.lssvm.linalg import matmul
from jshadow.lssvm.precision import Health, nan_unless_accurate, solve_with_care
from jshadow.lssvm.system import centre, factorise


class Model(NamedTuple):
    """The function f(x) = Σ αᵢ k(x, xᵢ) + b, as `fit` returns it, or f(x) = wᵀx + b from `fit_moments`.

    Attributes:
        coefficients: α or w, with a column for each column of labels.
        bias: b.

    Example:
        >>> lssvm.Model(coefficients=np.array([2.0, -1.0]), bias=np.array(0.5)).bias.item()
        0.5
    """

    coefficients: Float[Array, " n"] | Float[Array, "n k"]
    bias: Float[Array, ""] | Float[Array, " k"]


def fit(
    kernel: Shaped[ArrayLike, "n n"], labels: Labels, reg: ArrayLike, weights: Shaped[ArrayLike, " n"] | None = None
) -> Model:
    """Minimise λ‖w‖² + Σ sᵢ (wᵀφ(xᵢ) + b − yᵢ)² (Eq. 1). This is kernel ridge regression with a free bias.

    Args:
        kernel: the positive semi-definite matrix of φ(xᵢ)ᵀφ(xⱼ).
        labels: y, of shape (n,) or (n, k). All columns share one factorisation.
        reg: λ.
        weights: s, by default ones. A weight may be zero.

    Returns:
        A `Model` for `predict`. It fails as `loo_errors` does.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 7.0])
        >>> model = lssvm.fit(lssvm.linear_kernel(x), y, reg=0.01)
        >>> round(float(lssvm.predict(model, lssvm.linear_kernel(np.array([[4.0]]), x))[0]), 1)
        9.0
    """
    labels, offset = without_offset(labels)
    return solve_with_care(_fit, kernel, is_model=True, labels=labels, offset=offset, reg=reg, weights=weights)


@jax.jit
def _fit(kernel: Array, labels: Array, offset: Array, reg: Array, weights: Array | None) -> tuple[Model, Health]:
    system = factorise(centre(kernel, labels, weights, None), reg)
    bias = like_labels(system.bias, labels) + offset.astype(system.bias.dtype)
    health = system.health._replace(is_complete=jnp.isfinite(bias).all())  # One point is enough for a model.
    return nan_unless_accurate(Model(like_labels(system.coefficients, labels), bias), health), health


@jax.jit
def predict(model: Model, kernel: Shaped[ArrayLike, "*points n"]) -> Float[Array, "..."]:
    """Apply a model: f(x) = Σ αᵢ k(x, xᵢ) + b.

    Args:
        model: from `fit` or `fit_moments`.
        kernel: the kernel between m new points and the n training points. For `fit_moments`, the new features.

    Returns:
        Predictions of shape (m,) or (m, k).

    Example:
        >>> lssvm.predict(lssvm.Model(np.array([2.0, -1.0]), np.array(0.5)), np.array([[1.0, 1.0]])).tolist()
        [1.5]
    """
    kernel = as_float(kernel)
    if kernel.shape[-1] != len(model.coefficients):
        raise ValueError(f"The model needs {len(model.coefficients)} columns, and `kernel` has {kernel.shape[-1]}.")
    return matmul(kernel, model.coefficients) + model.bias
