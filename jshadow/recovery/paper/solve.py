"""Eq. 6 over the regions of each cluster."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int8

from jshadow import lssvm
from jshadow.errors import UserError
from jshadow.lssvm.clusters import REGS, SCALES, Cluster, scaled_distances
from jshadow.lssvm.scheduling import bucket_size, pad
from jshadow.recovery.columns import Column, derive, listed
from jshadow.recovery.driver import Driver
from jshadow.recovery.paper.describe import Table
from jshadow.recovery.plan import Members
from jshadow.recovery.settings import Settings

_TRIAL_CLUSTERS, _TRIAL_REGIONS = 32, 2048  # The kernel's scale is chosen on this much of the set.


class Kernel(NamedTuple):
    """The stored scale of γ, which all clusters share."""

    scale: Float[np.ndarray, "1"]


class Solution(NamedTuple):
    """A row for each photo of a cluster, and a column for each of its regions."""

    flips: Int8[np.ndarray, "photos regions"]  # 1 to add a region, and −1 to remove it.
    held_back: Bool[np.ndarray, "photos regions"]
    ok: np.ndarray
    regions: np.ndarray
    gamma: np.ndarray
    initial_objective: np.ndarray
    objective: np.ndarray


def solve_clusters(
    driver: Driver, tables: Column[Table], clusters: list[Members], settings: Settings
) -> list[Solution]:
    """Search the labels of every cluster."""
    most = settings.superpixels
    kernel = driver.once(Kernel, _choose_kernel, tables, [members.tolist() for members in clusters], most).value
    held = derive(_freeze_trusted, tables, listed(driver.photos.trusted))
    options = {"scale": kernel.scale, "alpha": settings.alpha, "beta": settings.beta, "most_regions": most}
    solutions = driver.map_groups("Solving clusters", (Table, Solution), _solve, held, clusters, **options)
    for members, solution in zip(clusters, solutions, strict=True):
        if not solution.ok:
            names = ", ".join(driver.photos.names[index] for index in members)
            raise UserError(f"The factorisation failed for the cluster of {names}. No masks were written.")
    return solutions


def _freeze_trusted(table: Table, is_trusted: bool) -> Table:
    return table._replace(cut=table.cut | is_trusted)


def _solve(
    clusters: list[list[Table]], scale: Float[np.ndarray, "1"], alpha: float, beta: float, most_regions: int
) -> Iterator[tuple[int, Solution]]:
    """Each cluster's place and solution, as its batch ends."""
    problems = [_problem(tables) for tables in clusters]
    results = lssvm.stream_clusters(
        [problem.features for problem in problems],
        [problem.labels for problem in problems],
        alpha,
        beta,
        scales=scale,
        frozen=[np.asarray(problem.frozen) for problem in problems],
    )
    for row, found in results:
        yield row, _solution(found, np.asarray(problems[row].labels), clusters[row], most_regions)


def _problem(tables: list[Table]) -> Cluster:
    """A cluster's regions, less the void ones."""
    # Where the annotator drew an outline through a region, flipping all of it spoils more than it mends.
    rows = [[column[table.known] for column in (table.features, table.labels, table.cut)] for table in tables]
    features, labels, frozen = (np.concatenate(column) for column in zip(*rows, strict=True))
    return Cluster(features, labels, valid=np.ones(len(labels), bool), frozen=frozen)


def _solution(found: lssvm.ClusterRecovery, labels: np.ndarray, tables: list[Table], most_regions: int) -> Solution:
    known = np.stack([np.pad(table.known, (0, most_regions - len(table.known))) for table in tables])
    flips, held_back = np.zeros(known.shape, np.int8), np.zeros(known.shape, bool)
    flips[known], held_back[known] = found.labels.astype(np.int8) - labels.astype(np.int8), found.held_back
    figures = np.nan_to_num([found.gamma, found.initial_objective, found.objective])
    return Solution(flips, held_back, np.array(found.ok or len(labels) <= 1), np.array(len(labels)), *figures)


def _choose_kernel(driver: Driver, tables: Column[Table], clusters: list[list[int]], most_regions: int) -> Kernel:
    """The one scale with the least leave-one-out error on the noisy labels."""
    size = min(_TRIAL_REGIONS, bucket_size(len(driver.everything) * most_regions))
    trials = [np.array(members) for members in clusters[:: -(-len(clusters) // _TRIAL_CLUSTERS)]]

    def losses(members: list[Table]) -> Float[np.ndarray, " scales"]:
        # The first photos whole: a random draw would thin out each region's neighbours, and favour a wide kernel.
        trial = jax.tree.map(lambda column: column[:size], _problem(members))
        return np.asarray(trial_losses(pad(trial, size))) if len(trial.labels) > 1 else np.zeros(len(SCALES))

    found = driver.spread(losses, driver.collect_groups(Table, tables, trials), "Choosing the kernel")
    return Kernel(np.array([SCALES[np.argmin(np.sum(found, axis=0))]]))


@jax.jit
def trial_losses(cluster: Cluster) -> Float[Array, " scales"]:
    """One cluster's leave-one-out loss at each scale of γ."""
    distances, gammas = scaled_distances(cluster.features, cluster.valid, SCALES, lssvm.chi2_distances)
    return lssvm.select_parameters(distances, cluster.labels, gammas, REGS, valid=cluster.valid).losses[:, 0]
