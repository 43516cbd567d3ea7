"""Label recovery for one cluster (section 4), from its features to its labels."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from jshadow.lssvm.kernels import chi2_distances
from jshadow.lssvm.loo import system_matrix
from jshadow.lssvm.search import PATIENCE, flip_budgets, search
from jshadow.lssvm.selection import Grid, select_system

Distance = Callable[[Array], Array]

SCALES = (1.0, 2.0, 4.0)  # γ times the cluster's mean distance.
REGS = (0.3,)


class Cluster(NamedTuple):
    features: Shaped[ArrayLike, "n d"]
    labels: Shaped[ArrayLike, " n"]
    weights: Shaped[ArrayLike, " n"] | None = None
    valid: Shaped[ArrayLike, " n"] | None = None
    frozen: Shaped[ArrayLike, " n"] | None = None


class ClusterRecovery(NamedTuple):
    """`Recovery`, with the γ and λ that were chosen."""

    labels: Shaped[Array | np.ndarray, " n"]
    objective: Float[ArrayLike, ""]
    ok: Bool[ArrayLike, ""]
    initial_objective: Float[ArrayLike, ""]
    held_back: Bool[Array | np.ndarray, " n"]
    gamma: Float[ArrayLike, ""]
    reg: Float[ArrayLike, ""]


def recover_cluster(
    features: Shaped[ArrayLike, "n d"],
    labels: Shaped[ArrayLike, " n"],
    alpha: ArrayLike = 0.99,
    beta: ArrayLike = 0.95,
    *,
    scales: Grid = SCALES,
    regs: Grid = REGS,
    distance: Distance = chi2_distances,
    weights: Shaped[ArrayLike, " n"] | None = None,
    valid: Shaped[ArrayLike, " n"] | None = None,
    frozen: Shaped[ArrayLike, " n"] | None = None,
) -> ClusterRecovery:
    """Distances, the choice of γ and λ, and Eq. 6, for one cluster. Unusable input gives `ok` false."""
    budgets = flip_budgets(alpha, beta, np.shape(labels)[0])
    return _solve_one(Cluster(features, labels, weights, valid, frozen), budgets, scales, regs, distance)


def scaled_distances(
    features: Shaped[ArrayLike, "n d"], valid: Shaped[ArrayLike, " n"] | None, scales: Grid, distance: Distance
) -> tuple[Float[Array, "n n"], Float[Array, "..."]]:
    """A cluster's distances, and each scale as a γ: over their mean, so that one grid suits any features."""
    real = jnp.ones(len(jnp.asarray(features)), bool) if valid is None else jnp.asarray(valid, bool)
    distances = distance(jnp.where(real[:, None], features, 0))
    share = (real / real.sum()).astype(distances.dtype)
    mean = jnp.sum(share * jnp.sum(distances * share, axis=1))
    return distances, jnp.asarray(scales, distances.dtype) / jnp.where(mean > 0, mean, 1)


def solve_cluster(
    cluster: Cluster, budgets: Int[Array, "2 counts"], scales: Grid, regs: Grid, distance: Distance
) -> ClusterRecovery:
    features, labels, weights, valid, frozen = cluster
    distances, gammas = scaled_distances(features, valid, scales, distance)
    selection, system = select_system(distances, labels, gammas, regs, weights, valid)
    recovery = search(system_matrix(system), labels, budgets, valid, frozen, PATIENCE)
    return ClusterRecovery(**recovery._asdict(), gamma=selection.gamma, reg=selection.reg)


_solve_one = jax.jit(solve_cluster, static_argnames="distance")
