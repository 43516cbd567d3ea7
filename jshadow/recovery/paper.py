"""The paper's method (sections 3, 4 and 7.3): Eq. 6 over the superpixels of each cluster of photos."""

from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Array, Float

from jshadow.clustering.pgp import LARGEST
from jshadow.data.datasets import Annotated
from jshadow.errors import UserError
from jshadow.lssvm import chi2_distances, select_parameters, stream_clusters
from jshadow.lssvm.clusters import REGS, SCALES, bucket_size, scaled_distances, stack_padded
from jshadow.recovery.collection import Collection, Members, Plan, Revision, share_out
from jshadow.recovery.features import RegionFeatures
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import Arrays, digest
from jshadow.regions.canvas import restore

MOST_REGIONS = 15_360  # In one cluster: what fits in 6 GiB. More superpixels a photo make smaller clusters.
_TRIAL_CLUSTERS, _TRIAL_REGIONS = 32, 2048  # The kernel's scale is chosen on this much of the set.
_REGIONS_AT_ONCE = 1_000_000  # Whose features are in memory together.


def plan(photos: Collection, settings: Settings) -> Plan:
    clusters = photos.cluster(min(LARGEST, MOST_REGIONS // settings.superpixels))
    features = RegionFeatures(photos, settings.superpixels, settings.seed)
    known = photos.each("Describing regions", lambda index: features.table(index)["known"])
    solved = dict(photos.track(_solve(features, clusters, settings), "Solving clusters", len(clusters)))
    results = [solved[number] for number in range(len(clusters))]

    outcomes: dict[int, tuple[np.ndarray, ...]] = {}
    for members, result in zip(clusters, results, strict=True):
        ends = np.cumsum([known[index].sum() for index in members])[:-1]
        columns = (np.split(result[name], ends) for name in ("flips", "held_back"))
        outcomes.update(zip(members.tolist(), zip(*columns, strict=True), strict=True))

    def revise(index: int, annotated: Annotated) -> Revision:
        regions = restore(features.regions(index), annotated.mask.shape)
        flips, held_back = np.zeros((2, len(known[index])), np.int8)
        flips[known[index]], held_back[known[index]] = outcomes[index]
        change = flips[regions]
        return Revision(np.where(change == 0, annotated.mask, change > 0), held_back.astype(bool)[regions])

    figures = ("regions", "gamma", "initial_objective", "objective")
    return Plan(revise, clusters, [{name: result[name].item() for name in figures} for result in results])


def _solve(features: RegionFeatures, clusters: list[Members], settings: Settings) -> Iterator[tuple[int, Arrays]]:
    """Each cluster's number and result: from the store if it is there, and into the store if not."""
    photos = features.photos
    keys = [
        digest(features.key, members.tolist(), [photos.trusted[i] for i in members], settings.alpha, settings.beta)
        for members in clusters
    ]
    scale = photos.store.fetch("scales", features.key, lambda: _choose_scale(features, clusters))["scale"]
    # Like sizes go together, to share batches.
    shares = share_out(sorted(range(len(clusters)), key=lambda number: len(clusters[number])))
    count = -(-len(photos) * settings.superpixels // _REGIONS_AT_ONCE)
    for group in (group for share in shares for group in np.array_split(np.array(share, int), count)):
        problems = {}
        for number in group.tolist():
            if (stored := photos.store.load("solutions", keys[number])) is not None:
                yield number, stored
            else:
                problems[number] = _gather(features, clusters[number])
        if not problems:
            continue
        histograms, labels, frozen = zip(*problems.values(), strict=True)
        stream = stream_clusters(histograms, labels, settings.alpha, settings.beta, scales=scale, frozen=frozen)
        for row, found in stream:
            number = list(problems)[row]
            if not found.ok and len(labels[row]) > 1:
                names = ", ".join(photos.examples[index].name for index in clusters[number])
                raise UserError(f"The factorisation failed for the cluster of {names}. No masks were written.")
            figures = np.nan_to_num([found.gamma, found.initial_objective, found.objective])
            result = {
                "flips": found.labels.astype(np.int8) - labels[row].astype(np.int8),
                "held_back": found.held_back,
                "regions": np.array(len(labels[row])),
                **dict(zip(("gamma", "initial_objective", "objective"), figures, strict=True)),
            }
            photos.store.save("solutions", keys[number], result)
            yield number, result


def _choose_scale(features: RegionFeatures, clusters: list[Members]) -> Arrays:
    """The one scale with the least leave-one-out error on the noisy labels."""
    trials = clusters[:: -(-len(clusters) // _TRIAL_CLUSTERS)]
    size = min(_TRIAL_REGIONS, bucket_size(len(features.photos) * features.superpixels))
    losses = np.zeros(len(SCALES))
    for members in features.photos.track(trials, "Choosing the kernel", len(trials)):
        # The first photos whole: a random draw would thin out each region's neighbours, and favour a wide kernel.
        *columns, frozen = (column[:size] for column in _gather(features, members))
        if len(frozen) > 1:
            losses += _trial_losses(*(stack_padded([c], [0], size)[0] for c in (*columns, np.ones_like(frozen))))
    return {"scale": np.array([SCALES[np.argmin(losses)]])}


@jax.jit
def _trial_losses(histograms: Array, labels: Array, valid: Array) -> Float[Array, " scales"]:
    distances, gammas = scaled_distances(histograms, valid, SCALES, chi2_distances)
    return select_parameters(distances, labels, gammas, REGS, valid=valid).losses[:, 0]


def _gather(features: RegionFeatures, members: Members) -> tuple[np.ndarray, ...]:
    """The features, labels and frozen flags of a cluster's regions, less those to be ignored."""
    rows = []
    for index in members.tolist():
        table = features.table(index)
        # Where the annotator drew an outline through a region, flipping all of it spoils more than it mends.
        frozen = table["cut"] | features.photos.trusted[index]
        rows.append([column[table["known"]] for column in (table["features"], table["labels"], frozen)])
    return tuple(np.concatenate(column) for column in zip(*rows, strict=True))
