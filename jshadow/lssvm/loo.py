"""Leave-one-out errors in closed form (Eqs. 4–5). `system.py` defines the matrix B that they come from."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.arguments import Labels, group_numbers, like_labels, per_point, without_offset
from jshadow.lssvm.linalg import gram, invert
from jshadow.lssvm.precision import Health, nan_unless_accurate, solve_with_care, solver_growth
from jshadow.lssvm.system import System, centre, factorise

Errors = Float[Array, " n"] | Float[Array, "n k"]


def loo_errors(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Labels,
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Errors:
    """For each point, the prediction of the model fitted without it, minus its label (Eq. 5).

    The result equals n calls of `fit`, and costs one: eᵢ = −(B y)ᵢ / Bᵢᵢ.

    Args:
        kernel: a positive semi-definite matrix.
        labels: y, of shape (n,) or (n, k). All columns share one factorisation.
        reg: λ of `fit`.
        weights: s of `fit`. A point of weight zero teaches nothing, but still has an error.
        valid: false for points that are only padding. Their errors are zero.

    Returns:
        Errors in the shape of `labels`. Unusable input gives NaN, and outside a transformation also a warning that
        names the cause.

    Raises:
        PrecisionError: if rounding could move an error by 1% of a typical one. Under `jit`, `vmap` or `grad`,
            the result is NaN instead.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 17.0])
        >>> round(float(lssvm.loo_errors(lssvm.linear_kernel(x), y, reg=0.01)[3]))  # The others lead to 7.
        -10
    """
    return solve_with_care(_errors, kernel, labels=without_offset(labels)[0], reg=reg, weights=weights, valid=valid)


def loo_matrix(
    kernel: Shaped[ArrayLike, "n n"],
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Float[Array, "n n"]:
    """The matrix A = −diag(B)⁻¹ B that maps any labels to their leave-one-out errors. Its rows are the aᵢ of Eq. 6.

    Args:
        kernel, reg, weights, valid: as for `loo_errors`.

    Returns:
        A, such that `A @ labels` is `loo_errors`. It fails in the same ways.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 17.0])
        >>> round(float(lssvm.loo_matrix(lssvm.linear_kernel(x), reg=0.01)[3] @ y))
        -10
    """
    return solve_with_care(_matrix, kernel, reg=reg, weights=weights, valid=valid)


def group_errors(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Labels,
    groups: Any,
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Errors:
    """Errors with each point's whole group left out: e_g = −(B_gg)⁻¹ (B y)_g.

    Args:
        groups: an id for each point, as numbers of any size or as strings. An argument of your own `jit` is cut to
            32 bits before it arrives here, so pass small integers there.
        kernel, labels, reg, weights, valid: as for `loo_errors`.

    Returns:
        Errors in the shape of `labels`. They fail as those of `loo_errors` do.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 15.0, 17.0])
        >>> lssvm.group_errors(lssvm.linear_kernel(x), y, ["a", "a", "b", "b"], reg=0.01).round().tolist()
        [10.0, 10.0, -10.0, -10.0]
    """
    labels, groups = without_offset(labels)[0], group_numbers(groups)
    return solve_with_care(_group_errors, kernel, labels=labels, groups=groups, reg=reg, weights=weights, valid=valid)


def system_errors(system: System) -> Float[Array, "k n"]:
    """The leave-one-out errors −(B y)ᵢ / Bᵢᵢ, or NaN where rounding spoils them."""
    return nan_unless_accurate(jnp.where(system.valid, -system.coefficients / system.diagonal, 0), system.health)


def system_matrix(system: System) -> Float[Array, "n n"]:
    """The matrix −Bᵢⱼ / Bᵢᵢ, which maps any labels to their leave-one-out errors."""
    matrix = -_whole_b(system) / nan_unless_accurate(system.diagonal, system.health)[:, None]
    return jnp.where(system.valid[:, None] & system.valid, matrix, 0)


def system_group_errors(system: System, groups: Shaped[Array, " n"]) -> tuple[Float[Array, "k n"], Health]:
    """The errors −(B_gg)⁻¹ (B y)_g of each group g, and how far they can be trusted."""
    together = (groups[:, None] == groups) & system.valid[:, None] & system.valid
    blocks = jnp.where(together, _whole_b(system), 0)
    inverse = invert(blocks, (~system.valid).astype(blocks.dtype), system.coefficients)
    is_answered = (~together & (system.weights > 0)).any(axis=1)
    if jnp.issubdtype(groups.dtype, jnp.floating):  # Beyond this, rounding may have merged whole-numbered ids.
        is_answered &= jnp.abs(groups) < 2 / jnp.finfo(groups.dtype).eps
    is_complete = system.health.is_complete & (is_answered | ~system.valid).all()
    growth = solver_growth(jnp.diag(blocks), jnp.where(is_answered, inverse.diagonal, 0))
    health = system.health._replace(solver_growth=system.health.solver_growth + growth, is_complete=is_complete)
    errors = jnp.where(system.valid, jnp.where(is_answered, -inverse.solutions, jnp.nan), 0)
    return nan_unless_accurate(errors, health), health


def _whole_b(system: System) -> Float[Array, "n n"]:
    from_ones = system.from_ones
    return gram(system.factor, True) - from_ones[:, None] * (from_ones / from_ones.sum())


@jax.jit
def _errors(kernel: Array, labels: Array, reg: Array, weights: Any, valid: Any) -> tuple[Array, Health]:
    system = factorise(centre(kernel, labels, weights, valid), reg)
    return like_labels(system_errors(system), labels), system.health


@jax.jit
def _matrix(kernel: Array, reg: Array, weights: Any, valid: Any) -> tuple[Array, Health]:
    system = factorise(centre(kernel, 0, weights, valid), reg)
    return system_matrix(system), system.health


@jax.jit
def _group_errors(
    kernel: Array, labels: Array, groups: Array, reg: Array, weights: Any, valid: Any
) -> tuple[Array, Health]:
    system = factorise(centre(kernel, labels, weights, valid), reg)
    errors, health = system_group_errors(system, per_point(groups, len(kernel), "groups"))
    return like_labels(errors, labels), health
