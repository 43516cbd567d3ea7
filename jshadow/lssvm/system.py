"""The linear system behind the weighted least-squares SVM with a bias (Eqs. 1–3), and its solution.

With G = (K + λ diag(1/s))⁻¹ and B = G − G 1 1ᵀ G / (1ᵀ G 1), the coefficients are B y. The paper's own form squares
the kernel's condition number, and so fails in float32.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped

from jshadow.lssvm.arguments import Labels, as_square, label_rows, per_point
from jshadow.lssvm.linalg import invert, matmul
from jshadow.lssvm.precision import Health, input_growth, solver_growth

_CENTRING_POINTS = 64  # Their mean is near enough to that of all, and costs no pass over the kernel.


class Problem(NamedTuple):
    """A centred kernel and centred labels. The bias takes up both shifts, so B and the errors stay the same."""

    kernel: Float[Array, "n n"]  # Kᵢⱼ − offsetsᵢ − offsetsⱼ, and zero for padding.
    offsets: Float[Array, " n"]
    given_diagonal: Float[Array, " n"]
    centred_diagonal: Float[Array, " n"]
    labels: Float[Array, "k n"]
    label_means: Float[Array, " k"]
    weights: Float[Array, " n"]  # Zero for padding, and NaN if negative.
    valid: Bool[Array, " n"]

    @property
    def has_teacher(self) -> Bool[Array, " n"]:
        """Whether any other point has a weight, so that this one can be predicted."""
        teaches = self.weights > 0
        return teaches.sum() > teaches


class System(NamedTuple):
    """A solved problem. Under `jit`, the parts that go unused are not computed."""

    factor: Float[Array, "n n"]  # W, for G = WᵀW.
    from_ones: Float[Array, " n"]  # G 1
    diagonal: Float[Array, " n"]  # Of B. It is NaN for a point with no other to learn from.
    coefficients: Float[Array, "k n"]
    bias: Float[Array, " k"]
    weights: Float[Array, " n"]
    valid: Bool[Array, " n"]
    health: Health


def centre(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Labels,
    weights: Shaped[ArrayLike, " n"] | Shaped[ArrayLike, ""] | None,
    valid: Shaped[ArrayLike, " n"] | None,
    points: int | None = _CENTRING_POINTS,
) -> Problem:
    """Check the shapes, clear the padding, and move the feature space's origin to the mean of some `points`, or all."""
    kernel = as_square(kernel, "kernel")
    size, dtype = len(kernel), kernel.dtype
    real = per_point(True if valid is None else valid, size, "valid").astype(bool)
    weights = per_point(1 if weights is None else weights, size, "weights").astype(dtype)
    weights = jnp.where(real, jnp.where(weights < 0, jnp.nan, weights), 0)
    rows = jnp.where(real, label_rows(labels, size).astype(dtype), 0)
    means = lax.stop_gradient(jnp.sum(rows * weights, axis=1) / weights.sum())

    sample = slice(None, None, -(-size // (points or size)))
    is_used = weights[sample] > 0
    shares = weights[sample] / jnp.where(is_used.any(), weights[sample].sum(), 1)
    towards_mean = jnp.where(is_used[:, None] & real, shares[:, None] * kernel[sample], 0).sum(axis=0)
    offsets = towards_mean - jnp.sum(shares * towards_mean[sample]) / 2
    diagonal = jnp.where(real, jnp.diag(kernel), 0)
    # Centring alone would make the kernel singular. A constant gives that direction a typical eigenvalue.
    constant = jnp.where(real, diagonal - 2 * offsets, 0).sum() / real.sum() * jnp.sum(shares**2)
    offsets = lax.stop_gradient(jnp.where(real, offsets - constant / 2, 0))
    centred = kernel - offsets[:, None] - offsets
    return Problem(
        kernel=centred if valid is None else jnp.where(real[:, None] & real, centred, 0),
        offsets=offsets,
        given_diagonal=diagonal,
        centred_diagonal=diagonal - 2 * offsets,
        labels=jnp.where(real, rows - means[:, None], 0),
        label_means=means,
        weights=weights,
        valid=real,
    )


def factorise(problem: Problem, reg: ArrayLike) -> System:
    """Solve the LSSVM for one λ, and keep all that its leave-one-out errors need."""
    ones = problem.valid.astype(problem.kernel.dtype)
    inverse = invert(problem.kernel, _shift(problem, reg), jnp.vstack([problem.labels, ones]))
    from_labels, from_ones = inverse.solutions[:-1], inverse.solutions[-1]
    bias = from_labels.sum(axis=1) / from_ones.sum()
    coefficients = from_labels - bias[:, None] * from_ones
    diagonal = inverse.diagonal - from_ones * (from_ones / from_ones.sum())
    return System(
        factor=inverse.factor,
        from_ones=from_ones,
        diagonal=jnp.where(problem.has_teacher, diagonal, jnp.nan),
        coefficients=coefficients,
        bias=bias + problem.label_means - matmul(coefficients, problem.offsets),
        weights=problem.weights,
        valid=problem.valid,
        health=assess(problem, inverse.diagonal, diagonal),
    )


def assess(problem: Problem, of_g: Float[Array, "*batch n"], of_b: Float[Array, "*batch n"]) -> Health:
    """From the diagonals of G and B. Where one weight dwarfs the others, their difference cancels."""
    is_asked = problem.valid & problem.has_teacher
    cancellation = lax.stop_gradient(jnp.where(is_asked & (of_g != 0), jnp.abs(of_g / of_b), 0).max(axis=-1))
    is_complete = (is_asked == problem.valid).all() & jnp.isfinite(problem.labels).all()
    return Health(
        input_growth=input_growth(problem.given_diagonal, of_g),
        solver_growth=solver_growth(problem.centred_diagonal, of_g) + 4 * cancellation,
        is_complete=jnp.broadcast_to(is_complete, cancellation.shape),
    )


def _shift(problem: Problem, reg: ArrayLike) -> Float[Array, " n"]:
    """λ / s. A weight of zero is the limit of small ones, and Cholesky keeps relative accuracy under such scaling."""
    weights, epsilon = problem.weights, jnp.finfo(problem.kernel.dtype).eps
    reg = jnp.asarray(reg, weights.dtype)
    if reg.ndim:
        raise ValueError(f"`reg` must be one number, not of shape {reg.shape}. `loo_path` takes several.")
    # Even with λ = 0, a point of no weight must be far from the others' reach.
    least = jnp.where(weights > 0, 0, lax.stop_gradient(epsilon * problem.centred_diagonal.max() * weights.max()))
    floor = lax.stop_gradient(epsilon**2 * weights.max())
    return jnp.where(reg < 0, jnp.nan, jnp.where(reg < least, least, reg)) / (weights + floor)
