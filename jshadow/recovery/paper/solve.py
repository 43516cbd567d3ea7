"""Eq. 6 over the regions of each cluster. Hosts take the clusters in turn, and fetch the tables that they lack."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int8

from jshadow import hosts, lssvm
from jshadow.errors import UserError
from jshadow.lssvm.clusters import REGS, SCALES, Cluster, scaled_distances
from jshadow.lssvm.scheduling import bucket_size, pad
from jshadow.recovery.driver import Driver, Photos
from jshadow.recovery.paper.describe import Described, Table
from jshadow.recovery.plan import Members
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest

_TRIAL_CLUSTERS, _TRIAL_REGIONS = 32, 2048  # The kernel's scale is chosen on this much of the set.
_REGIONS_AT_ONCE = 1_000_000  # Whose features are in memory together.


class Kernel(NamedTuple):
    """The stored scale of γ, which all clusters share."""

    scale: Float[np.ndarray, "1"]


class Solution(NamedTuple):
    """A row for each photo of a cluster, and a column for each of its regions."""

    flips: Int8[np.ndarray, "photos regions"]  # 1 to add a region, and −1 to remove it.
    held_back: Bool[np.ndarray, "photos regions"]
    regions: np.ndarray
    gamma: np.ndarray
    initial_objective: np.ndarray
    objective: np.ndarray


def solve_clusters(driver: Driver, described: Described, clusters: list[Members], settings: Settings) -> list[Solution]:
    """Search the labels of every cluster whose solution is not stored yet."""
    trusted = np.array(driver.photos.trusted)
    keys = [
        digest(described.key, members.tolist(), trusted[members].tolist(), settings.alpha, settings.beta)
        for members in clusters
    ]
    kernel_key = digest(described.key, [members.tolist() for members in clusters])
    kernel = driver.keep_for_set(Kernel, kernel_key, lambda: _choose_kernel(driver, described, clusters, settings))
    # Like sizes go together, to share batches; and dealing them out in this order gives the hosts equal work.
    by_size = sorted(range(len(clusters)), key=lambda number: len(clusters[number]))
    own = hosts.share(by_size)
    own_missing = [number for number in own if not driver.store.holds(Solution, keys[number])]
    missing = {number for numbers in hosts.gather_records([own_missing]) for number in numbers}

    def solve_missing() -> Iterator[int]:
        rounds = -(-len(driver.everything) * settings.superpixels // _REGIONS_AT_ONCE)
        for numbers in np.array_split([number for number in by_size if number in missing], rounds):
            tables = _fetch_tables(driver, described, [clusters[number] for number in numbers])
            to_solve = {number: clusters[number] for number in numbers if number in own_missing}
            for number, solution in _solve(driver.photos, to_solve, tables, kernel, settings):
                driver.store.save(keys[number], solution)
                yield number

    if missing:
        list(driver.track(solve_missing(), "Solving clusters", len(own_missing)))
    solved = hosts.merge({number: [*map(np.array, driver.store.load(Solution, keys[number]))] for number in own})
    return [Solution(*solved[number]) for number in range(len(clusters))]


def _solve(
    photos: Photos, clusters: dict[int, Members], tables: dict[int, Table], kernel: Kernel, settings: Settings
) -> Iterator[tuple[int, Solution]]:
    """Each cluster's number and solution, as its batch ends."""
    problems = [_problem(tables, members, photos.trusted) for members in clusters.values()]
    results = lssvm.stream_clusters(
        [problem.features for problem in problems],
        [problem.labels for problem in problems],
        settings.alpha,
        settings.beta,
        scales=kernel.scale,
        frozen=[np.asarray(problem.frozen) for problem in problems],
    )
    for row, found in results:
        number, labels = list(clusters)[row], np.asarray(problems[row].labels)
        if not found.ok and len(labels) > 1:
            names = ", ".join(photos.names[index] for index in clusters[number])
            raise UserError(f"The factorisation failed for the cluster of {names}. No masks were written.")
        yield number, _solution(found, labels, [tables[index] for index in clusters[number]], settings.superpixels)


def _fetch_tables(driver: Driver, described: Described, clusters: Sequence[Members]) -> dict[int, Table]:
    """The tables of these clusters' photos, from whichever hosts own them."""
    wanted = [index for members in clusters for index in members.tolist() if index in driver.own]
    # Copies, since each memory map holds a file open.
    merged = hosts.merge({index: [*map(np.array, described.tables(index))] for index in wanted})
    return {index: Table(*columns) for index, columns in merged.items()}


def _problem(tables: dict[int, Table], members: Members, trusted: Sequence[bool]) -> Cluster:
    """A cluster's regions, less those to be ignored."""
    rows = []
    for index in members.tolist():
        table = tables[index]
        # Where the annotator drew an outline through a region, flipping all of it spoils more than it mends.
        frozen = table.cut | trusted[index]
        rows.append([column[table.known] for column in (table.features, table.labels, frozen)])
    features, labels, frozen = (np.concatenate(column) for column in zip(*rows, strict=True))
    return Cluster(features, labels, valid=np.ones(len(labels), bool), frozen=frozen)


def _solution(found: lssvm.ClusterRecovery, labels: np.ndarray, tables: list[Table], most_regions: int) -> Solution:
    known = np.stack([np.pad(table.known, (0, most_regions - len(table.known))) for table in tables])
    flips, held_back = np.zeros(known.shape, np.int8), np.zeros(known.shape, bool)
    flips[known], held_back[known] = found.labels.astype(np.int8) - labels.astype(np.int8), found.held_back
    figures = np.nan_to_num([found.gamma, found.initial_objective, found.objective])
    return Solution(flips, held_back, np.array(len(labels)), *figures)


def _choose_kernel(driver: Driver, described: Described, clusters: list[Members], settings: Settings) -> Kernel:
    """The one scale with the least leave-one-out error on the noisy labels."""
    size = min(_TRIAL_REGIONS, bucket_size(len(driver.everything) * settings.superpixels))
    trials = clusters[:: -(-len(clusters) // _TRIAL_CLUSTERS)]
    tables, nobody = _fetch_tables(driver, described, trials), [False] * len(driver.everything)

    def losses(members: Members) -> Float[np.ndarray, " scales"]:
        # The first photos whole: a random draw would thin out each region's neighbours, and favour a wide kernel.
        trial = jax.tree.map(lambda column: column[:size], _problem(tables, members, nobody))
        return np.asarray(trial_losses(pad(trial, size))) if len(trial.labels) > 1 else np.zeros(len(SCALES))

    own = hosts.share(trials)
    found = hosts.gather([losses(members) for members in driver.track(own, "Choosing the kernel", len(own))])
    return Kernel(np.array([SCALES[np.argmin(np.sum(found, axis=0))]]))


@jax.jit
def trial_losses(cluster: Cluster) -> Float[Array, " scales"]:
    """One cluster's leave-one-out loss at each scale of γ."""
    distances, gammas = scaled_distances(cluster.features, cluster.valid, SCALES, lssvm.chi2_distances)
    return lssvm.select_parameters(distances, cluster.labels, gammas, REGS, valid=cluster.valid).losses[:, 0]
