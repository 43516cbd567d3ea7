"""Label recovery for one cluster (section 4), from its features to its labels."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from jshadow.lssvm.arguments import as_array, is_traced
from jshadow.lssvm.kernels import chi2_distances
from jshadow.lssvm.loo import system_matrix
from jshadow.lssvm.search import PATIENCE, flip_budgets, search, why_unsearchable
from jshadow.lssvm.selection import Grid, select_system

Distance = Callable[[Array], Array]

SCALES = (1.0, 2.0, 4.0)  # γ times the cluster's mean distance.
REGS = (0.3,)


class Cluster(NamedTuple):
    """The arguments of `recover_cluster` that have a row for each point."""

    features: Shaped[ArrayLike, "n d"]
    labels: Shaped[ArrayLike, " n"]
    weights: Shaped[ArrayLike, " n"] | None = None
    valid: Shaped[ArrayLike, " n"] | None = None
    frozen: Shaped[ArrayLike, " n"] | None = None


class ClusterRecovery(NamedTuple):
    """What `recover_cluster` returns: the fields of `Recovery`, and the `gamma` and `reg` that were chosen.

    Example:
        >>> histograms, labels = np.array([[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5), np.array([0] * 5 + [1] * 4 + [0])
        >>> round(float(lssvm.recover_cluster(histograms, labels).reg), 1)
        0.3
    """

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
    """Mend one cluster's binary labels: its distances, the choice of γ and λ, and `recover_labels`, in one call.

    Args:
        features: one row a point; histograms for the default `distance`.
        labels, alpha, beta, valid, frozen: as for `recover_labels`.
        scales: the γ to try, times the cluster's mean distance.
        regs: the λ to try.
        distance: `chi2_distances`, or `squared_distances` for an RBF kernel.
        weights: s of `fit`.

    Returns:
        A `ClusterRecovery`.

    Raises:
        ValueError: with the cause, if the input is unusable. Under `jit` or `vmap`, `ok` is false instead.

    Example:
        >>> histograms = np.array([[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5)
        >>> lssvm.recover_cluster(histograms, np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 0]), beta=0.8).labels.tolist()
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """
    cluster = Cluster(*map(as_array, (features, labels, weights, valid, frozen)))
    if cluster.features.ndim != 2 or cluster.labels.shape != cluster.features.shape[:1]:  # type: ignore[union-attr]
        raise ValueError(
            f"Expected n × d features and n labels, not shapes {np.shape(features)} and {np.shape(labels)}."
        )
    result = _solve_one(cluster, flip_budgets(alpha, beta, np.shape(labels)[0]), scales, regs, distance)
    if not is_traced(result) and not result.ok:
        raise ValueError(_why_unusable(cluster, alpha, beta, distance))
    return result


def _why_unusable(cluster: Cluster, alpha: ArrayLike, beta: ArrayLike, distance: Distance) -> str:
    size = np.shape(cluster.labels)[0]
    real = np.broadcast_to(True if cluster.valid is None else np.asarray(cluster.valid, bool), size)
    features, labels = np.asarray(cluster.features)[real], np.asarray(cluster.labels)[real]
    weights = np.broadcast_to(1 if cluster.weights is None else cluster.weights, size)[real]
    if cause := why_unsearchable(labels, alpha, beta):
        return cause
    if not np.isfinite(features).all():
        return "`features` holds NaN or infinity."
    if distance is chi2_distances and (features < 0).any():
        return "`features` has negative values, so they are no histograms. Pass `distance=squared_distances`."
    if not (np.isfinite(weights) & (weights >= 0)).all() or np.count_nonzero(weights) < 2:
        return "`weights` must be finite and not negative, and at least two points need a positive one."
    return "The kernel could not be factorised accurately with any of `scales` and `regs`. Raise `regs`."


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
    """Choose γ and λ for one cluster, and search its labels with the chosen factorisation."""
    features, labels, weights, valid, frozen = cluster
    distances, gammas = scaled_distances(features, valid, scales, distance)
    selection, system = select_system(distances, labels, gammas, regs, weights, valid)
    recovery = search(system_matrix(system), labels, budgets, valid, frozen, PATIENCE)
    return ClusterRecovery(**recovery._asdict(), gamma=selection.gamma, reg=selection.reg)


_solve_one = jax.jit(solve_cluster, static_argnames="distance")
