"""Choose the kernel's scale γ and the regulariser λ by leave-one-out error (section 7.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.kernels import exponential_kernel
from jshadow.lssvm.linalg import as_float
from jshadow.lssvm.loo import system_errors
from jshadow.lssvm.model import System, factorise

Grid = Sequence[ArrayLike] | ArrayLike


class Selection(NamedTuple):
    gamma: Float[Array, ""]  # Meaningless, like `reg`, if every loss is infinite.
    reg: Float[Array, ""]
    losses: Float[Array, "gammas regs"]  # Sums of squared errors; infinite where the factorisation failed.


@jax.jit
def select_parameters(
    distances: Shaped[ArrayLike, "n n"],
    labels: Shaped[ArrayLike, " n"],
    gammas: Grid,
    regs: Grid = (0.03, 0.3, 3.0),
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Selection:
    """The γ and λ with the least sum of squared leave-one-out errors, for the kernel exp(−γ distances)."""
    return select_system(distances, labels, gammas, regs, weights, valid)[0]


def select_system(
    distances: Shaped[ArrayLike, "n n"],
    labels: Shaped[ArrayLike, " n"],
    gammas: Grid,
    regs: Grid,
    weights: Shaped[ArrayLike, " n"] | None,
    valid: Shaped[ArrayLike, " n"] | None,
) -> tuple[Selection, System]:
    """Also returns the winner's factorisation, so that it need not be repeated."""
    distances = as_float(distances)
    grid = jnp.meshgrid(*(jnp.asarray(axis, distances.dtype).ravel() for axis in (gammas, regs)), indexing="ij")

    def attempt(gamma: Array, reg: Array) -> tuple[Array, Array, System]:
        return gamma, reg, factorise(exponential_kernel(distances, gamma), labels, reg, weights, valid)

    def loss_of(system: System) -> Array:
        loss = jnp.sum(system_errors(system) ** 2)
        return jnp.where(jnp.isnan(loss), jnp.inf, loss)

    def keep_better(best: tuple[Array, tuple], setting: list[Array]) -> tuple[tuple[Array, tuple], Array]:
        candidate = attempt(*setting)
        loss = loss_of(candidate[2])
        return jax.tree.map(lambda new, old: jnp.where(loss < best[0], new, old), (loss, candidate), best), loss

    if grid[0].size == 1:  # Nothing to compare. If the loss goes unused, it is not even compiled.
        gamma, reg, system = attempt(grid[0][0, 0], grid[1][0, 0])
        return Selection(gamma, reg, loss_of(system).reshape(1, 1)), system

    shapes = jax.eval_shape(attempt, grid[0][0, 0], grid[1][0, 0])
    failure = jax.tree.map(lambda like: jnp.full_like(like, True if like.dtype == bool else jnp.nan), shapes)
    (_, (gamma, reg, system)), losses = lax.scan(
        keep_better, (jnp.asarray(jnp.inf, distances.dtype), failure), [axis.ravel() for axis in grid]
    )
    return Selection(gamma, reg, losses.reshape(grid[0].shape)), system
