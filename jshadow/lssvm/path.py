"""Leave-one-out errors for many λ from one eigendecomposition.

With R = diag(√s) and R K R = Q diag(e) Qᵀ, the matrix G of `system.py` is R Q diag(1 / (e + λ)) Qᵀ R.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.arguments import Labels, like_labels, without_offset
from jshadow.lssvm.linalg import matmul
from jshadow.lssvm.loo import system_errors
from jshadow.lssvm.precision import Health, nan_unless_accurate, solve_with_care
from jshadow.lssvm.selection import Grid
from jshadow.lssvm.system import Problem, assess, centre, factorise

_EIGENSOLVING = 8.0  # LAPACK's error in an eigenvalue, in roundoffs of the largest, found by comparing with float64.


def loo_path(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Labels,
    regs: Grid,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Float[Array, "regs n"] | Float[Array, "regs n k"]:
    """`loo_errors` for each λ in `regs`, from one eigendecomposition.

    On a CPU that costs as much as 10 to 20 calls of `loo_errors`, whatever the number of λ. A derivative costs one such
    call for each λ.

    Args:
        regs: the values of λ.
        kernel, labels, weights, valid: as for `loo_errors`.

    Returns:
        Errors of shape (len(regs), n) or (len(regs), n, k). Those of a λ too small for the kernel's precision are NaN,
        with a warning. If that holds for every λ, the call fails as `loo_errors` does.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 7.0])
        >>> errors = lssvm.loo_path(lssvm.linear_kernel(x), y, regs=[0.01, 1.0, 100.0])
        >>> int((errors**2).sum(axis=1).argmin())  # Labels without noise want the least λ.
        0
    """
    labels = without_offset(labels)[0]
    return solve_with_care(_path, kernel, looks_ahead=True, labels=labels, reg=regs, weights=weights, valid=valid)


@jax.jit
def _path(kernel: Array, labels: Array, reg: Array, weights: Any, valid: Any) -> tuple[Array, Health]:
    if reg.ndim != 1 or not reg.size:
        raise ValueError(f"`regs` must be a list of numbers, not of shape {reg.shape}.")
    problem = centre(kernel, labels, weights, valid, points=None)
    regs = reg.astype(problem.kernel.dtype)
    errors, health = _spectral_errors(*lax.stop_gradient((problem, regs)), is_weighted=weights is not None)
    errors = nan_unless_accurate(_with_derivative(errors, problem, regs), health)
    return like_labels(errors.swapaxes(0, 1), labels), health


def _spectral_errors(
    problem: Problem, regs: Float[Array, " regs"], is_weighted: bool
) -> tuple[Float[Array, "regs k n"], Health]:
    roots = jnp.sqrt(problem.weights)
    values, vectors = jnp.linalg.eigh(roots[:, None] * problem.kernel * roots, symmetrize_input=False)
    is_definite = (regs >= 0) & (regs + values[0] > 0)
    gains = jnp.where(is_definite[:, None], 1 / (values + regs[:, None]), jnp.nan)

    # These are all for (R K R + λ)⁻¹, and so lack the outer factors R of G.
    def solve(targets: Array) -> Array:
        return matmul(gains[:, None] * matmul(targets, vectors), vectors.T)

    targets = jnp.vstack([problem.labels, jnp.ones_like(roots)]) * roots
    rough = solve(targets)
    # An eigensolver is some ten times less accurate than Cholesky. One step of refinement makes that up.
    solutions = rough + solve(targets - matmul(rough * roots, problem.kernel) * roots - regs[:, None, None] * rough)
    from_labels, from_ones = solutions[:, :-1], solutions[:, -1]
    total = matmul(from_ones, roots)[:, None]
    bias = matmul(from_labels, roots) / total
    coefficients = from_labels - bias[..., None] * from_ones[:, None]
    squares = (vectors**2).T
    of_g = matmul(gains, squares)
    of_b = of_g - from_ones**2 / total

    errors = -coefficients / (roots * of_b)[:, None]
    if is_weighted:  # Dividing by a small weight would magnify rounding, so there the residual is taken directly.
        residuals = matmul(coefficients * roots, problem.kernel) + bias[..., None] - problem.labels
        is_light = problem.weights * problem.centred_diagonal <= regs[:, None, None] / len(roots)
        is_light &= problem.weights < problem.weights.max() / 100
        errors = jnp.where(is_light, residuals / (regs[:, None] * of_b)[:, None], errors)
    errors = jnp.where(problem.valid, jnp.where(problem.has_teacher, errors, jnp.nan), 0)

    is_asked = problem.has_teacher & (problem.weights > 0)
    health = assess(problem, problem.weights * of_g, problem.weights * of_b)
    # Unlike Cholesky, an eigensolver spreads the rounding of the largest eigenvalue over all points.
    spread = _EIGENSOLVING * values[-1] * jnp.max(matmul(gains**2, squares) / of_b, axis=1, where=is_asked, initial=0)
    return errors, health._replace(solver_growth=health.solver_growth + spread)


@jax.custom_jvp
def _with_derivative(errors: Float[Array, "regs k n"], problem: Problem, regs: Float[Array, " regs"]) -> Array:
    """The errors, with Cholesky's derivative. That of `eigh` is infinite where two eigenvalues meet."""
    return errors


@_with_derivative.defjvp
def _derivative(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    def one_by_one(problem: Problem, regs: Array) -> Array:
        return lax.map(jax.checkpoint(lambda reg: system_errors(factorise(problem, reg))), regs)

    return _with_derivative(*primals), jax.jvp(one_by_one, primals[1:], tangents[1:])[1]
