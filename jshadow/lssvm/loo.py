"""Leave-one-out errors in closed form (Eqs. 4–5), through B = G − G 1 1ᵀ G / (1ᵀ G 1).

This equals the paper's form, which squares the kernel's condition number and so fails in float32.
Points where `valid` is false are padding: they teach nothing, and their errors are zero.
A failed factorisation, or nothing left to learn from, gives NaN.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.linalg import invert, whole
from jshadow.lssvm.model import System, factorise, fit_system, per_point


@jax.jit
def loo_errors(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Shaped[ArrayLike, " n"],
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Float[Array, " n"]:
    """The prediction for point i of the model fitted without it, minus label i: −(B y)ᵢ / Bᵢᵢ (Eq. 5)."""
    return system_errors(factorise(kernel, labels, reg, weights, valid))


@jax.jit
def loo_matrix(
    kernel: Shaped[ArrayLike, "n n"],
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Float[Array, "n n"]:
    """A = −diag(B)⁻¹ B, whose rows are the aᵢ of Eq. 6: `A @ labels` is `loo_errors`."""
    return system_matrix(factorise(kernel, labels=0, reg=reg, weights=weights, valid=valid))


@jax.jit
def group_errors(
    kernel: Shaped[ArrayLike, "n n"],
    labels: Shaped[ArrayLike, " n"],
    groups: Shaped[ArrayLike, " n"],
    reg: ArrayLike,
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Float[Array, " n"]:
    """As `loo_errors`, but leaving out all points that share a value of `groups`: −(B_gg)⁻¹ (B y)_g."""
    system = factorise(kernel, labels, reg, weights, valid)
    model, from_ones = fit_system(system)
    groups = per_point(groups, len(from_ones), "groups")
    together = (groups[:, None] == groups) & system.valid[:, None] & system.valid
    blocks = jnp.where(together, whole(system.inverse) - _bias_term(from_ones), 0)
    errors = -invert(blocks, (~system.valid).astype(blocks.dtype), model.coefficients[None]).solutions[0]
    has_teacher = (~together & (system.weights > 0)).any(axis=1)
    return jnp.where(system.valid, jnp.where(has_teacher, errors, jnp.nan), 0)


def system_errors(system: System) -> Float[Array, " n"]:
    model, from_ones = fit_system(system)
    return jnp.where(system.valid, -model.coefficients / _diagonal(system, from_ones), 0)


def system_matrix(system: System) -> Float[Array, "n n"]:
    _, from_ones = fit_system(system)
    matrix = (_bias_term(from_ones) - whole(system.inverse)) / _diagonal(system, from_ones)[:, None]
    return jnp.where(system.valid[:, None] & system.valid, matrix, 0)


def _bias_term(from_ones: Float[Array, " n"]) -> Float[Array, "n n"]:
    return from_ones[:, None] * (from_ones / from_ones.sum())


def _diagonal(system: System, from_ones: Float[Array, " n"]) -> Float[Array, " n"]:
    teaches = system.weights > 0
    diagonal = system.inverse.diagonal - from_ones * (from_ones / from_ones.sum())
    return jnp.where(teaches.sum() > teaches, diagonal, jnp.nan)
