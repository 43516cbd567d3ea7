"""Choose the kernel's scale γ and the regulariser λ by leave-one-out error (section 7.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm.arguments import Labels, as_array, as_square, without_offset
from jshadow.lssvm.kernels import exponential_kernel
from jshadow.lssvm.loo import system_errors
from jshadow.lssvm.system import System, centre, factorise

Grid = Sequence[ArrayLike] | ArrayLike


class Selection(NamedTuple):
    """What `select_parameters` chose.

    Attributes:
        gamma, reg: the best γ and λ. They are NaN if every loss is infinite.
        losses: each pair's sum of squared errors. It is infinite where `loo_errors` would fail.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 7.0])
        >>> lssvm.select_parameters(lssvm.squared_distances(x), y, gammas=[0.125, 16.0]).losses.shape
        (2, 3)
    """

    gamma: Float[Array, ""]
    reg: Float[Array, ""]
    losses: Float[Array, "gammas regs"]


def select_parameters(
    distances: Shaped[ArrayLike, "n n"],
    labels: Labels,
    gammas: Grid,
    regs: Grid = (0.03, 0.3, 3.0),
    weights: Shaped[ArrayLike, " n"] | None = None,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
) -> Selection:
    """The γ and λ with the least sum of squared leave-one-out errors, for the kernel exp(−γ distances).

    Args:
        distances: from `squared_distances` or `chi2_distances`.
        gammas, regs: the values to try. Each pair costs one factorisation.
        labels, weights, valid: as for `loo_errors`.

    Returns:
        A `Selection`.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [8.0], [9.0]]), np.array([0.0, 0.0, 1.0, 1.0])
        >>> float(lssvm.select_parameters(lssvm.squared_distances(x), y, gammas=[0.125, 16.0]).gamma)
        0.125
    """
    return _select(distances, without_offset(labels)[0], as_array(gammas), as_array(regs), weights, valid)


def select_system(
    distances: Shaped[ArrayLike, "n n"],
    labels: Labels,
    gammas: Grid,
    regs: Grid,
    weights: Shaped[ArrayLike, " n"] | None,
    valid: Shaped[ArrayLike, " n"] | None,
) -> tuple[Selection, System]:
    """Also returns the winner's factorisation, so that it need not be repeated."""
    distances = as_square(distances, "distances")
    grid = jnp.meshgrid(*(jnp.asarray(axis, distances.dtype).ravel() for axis in (gammas, regs)), indexing="ij")

    def attempt(gamma: Array, reg: Array) -> tuple[Array, tuple[Array, Array, System]]:
        system = factorise(centre(exponential_kernel(distances, gamma), labels, weights, valid), reg)
        loss = jnp.sum(system_errors(system) ** 2)
        gamma, reg = (jnp.where(jnp.isnan(loss), jnp.nan, value) for value in (gamma, reg))
        return jnp.where(jnp.isnan(loss), jnp.inf, loss), (gamma, reg, system)

    def keep_better(best: tuple, setting: list[Array]) -> tuple[tuple, Array]:
        loss, _ = candidate = attempt(*setting)
        return jax.tree.map(lambda new, old: jnp.where(loss < best[0], new, old), candidate, best), loss

    first = grid[0][0, 0], grid[1][0, 0]
    if grid[0].size == 1:  # Nothing to compare, so no second factor is kept.
        loss, (gamma, reg, system) = attempt(*first)
        return Selection(gamma, reg, loss.reshape(1, 1)), system

    _, shapes = jax.eval_shape(attempt, *first)
    failure = jax.tree.map(lambda like: jnp.full_like(like, True if like.dtype == bool else jnp.nan), shapes)
    start = jnp.asarray(jnp.inf, distances.dtype), failure
    (_, (gamma, reg, system)), losses = lax.scan(keep_better, start, [axis.ravel() for axis in grid])
    return Selection(gamma, reg, losses.reshape(grid[0].shape)), system


@jax.jit
def _select(*arguments: Array | None) -> Selection:
    return select_system(*arguments)[0]  # type: ignore[arg-type]
