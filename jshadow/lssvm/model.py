"""The weighted least-squares SVM with a bias (Eqs. 1–3), solved through G = (K + λ diag(1/s))⁻¹."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped

from jshadow.lssvm.linalg import Inverse, as_float, invert, matmul


class Model(NamedTuple):
    coefficients: Float[Array, " n"]
    bias: Float[Array, ""]


class System(NamedTuple):
    """A solved problem."""

    inverse: Inverse  # G, whose solutions are G y and G 1.
    weights: Float[Array, " n"]  # Zero for padding.
    valid: Bool[Array, " n"]


@jax.jit
def fit(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Shaped[ArrayLike, " n"],
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
) -> Model:
    """Minimise λ‖w‖² + Σ sᵢ (wᵀφ(xᵢ) + b − yᵢ)² (Eq. 1). The result is NaN if the factorisation fails."""
    return fit_system(factorise(kernel, labels, reg, weights))[0]


@jax.jit
def predict(model: Model, kernel: Shaped[ArrayLike, "m n"]) -> Float[Array, " m"]:
    """f(x) = Σ αᵢ k(x, xᵢ) + b, from the kernel between m new points and the n training points."""
    return matmul(as_float(kernel), model.coefficients) + model.bias


def factorise(
    kernel: Shaped[ArrayLike, "n n"],
    labels: ArrayLike,
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> System:
    kernel = as_float(kernel)
    if kernel.ndim != 2 or kernel.shape[0] != kernel.shape[1] or not kernel.size:
        raise ValueError(f"The kernel must be a square matrix, not of shape {kernel.shape}.")
    weights = per_point(1 if weights is None else weights, len(kernel), "weights").astype(kernel.dtype)
    if valid is not None:
        valid = per_point(valid, len(kernel), "valid").astype(bool)
        kernel, weights = jnp.where(valid[:, None] & valid, kernel, 0), jnp.where(valid, weights, 0)
    # A weight of zero is the limit of small ones, and Cholesky keeps relative accuracy under such scaling.
    floor = jnp.finfo(kernel.dtype).eps ** 2 * weights.max()
    shift = jnp.asarray(reg, kernel.dtype) / jnp.maximum(weights, floor)
    valid = jnp.ones(len(kernel), bool) if valid is None else valid
    labels = per_point(labels, len(kernel), "labels").astype(kernel.dtype)
    targets = jnp.where(valid, jnp.stack([labels, jnp.ones_like(labels)]), 0)
    return System(invert(kernel, jnp.where((weights < 0) | (shift < 0), jnp.nan, shift), targets), weights, valid)


def fit_system(system: System) -> tuple[Model, Float[Array, " n"]]:
    """The model, whose coefficients are B y, and G 1."""
    from_labels, from_ones = system.inverse.solutions
    bias = from_labels.sum() / from_ones.sum()
    return Model(from_labels - bias * from_ones, bias), from_ones


def per_point(values: ArrayLike, size: int, name: str) -> Shaped[Array, " n"]:
    """One value for each point; a scalar stands for all."""
    values = jnp.asarray(values)
    if values.shape not in ((), (size,)):
        raise ValueError(f"`{name}` must have shape ({size},), not {values.shape}.")
    return jnp.broadcast_to(values, (size,))
