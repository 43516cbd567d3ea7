"""One distance between photos, from the GIST's L2 distance and the two histograms' earth mover's distances."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist

from jshadow.clustering.descriptors import GIST_SIZE

_PHOTOS_FOR_PCA = 1000
_PAIRS_AT_ONCE = 1 << 21
_FEWEST_BANDS = 16  # Enough for hosts to share.

Mapper = Callable[[Callable[[Any], np.ndarray], Sequence[Any]], Iterable[np.ndarray]]


class Graph(NamedTuple):
    """Undirected edges, shortest first."""

    ends: Int[np.ndarray, "edges 2"]
    lengths: Float[np.ndarray, " edges"]


def three_distances(some: Float[np.ndarray, "m 572"], others: Float[np.ndarray, "n 572"]) -> Float[np.ndarray, "3 m n"]:
    """L2 of the GIST, then the EMDs of a and b, which in one dimension are L1 between cumulative sums."""
    x, y = some[:, :GIST_SIZE], others[:, :GIST_SIZE]
    squares = np.einsum("ij,ij->i", x, x)[:, None] + np.einsum("ij,ij->i", y, y) - 2 * x @ y.T
    halves = zip(*(np.split(photos[:, GIST_SIZE:], 2, axis=1) for photos in (some, others)), strict=True)
    return np.stack([np.sqrt(squares.clip(0)), *(cdist(p.cumsum(1), q.cumsum(1), "cityblock") for p, q in halves)])


def principal_mix(descriptors: Float[np.ndarray, "n 572"]) -> Float[np.ndarray, "3"]:
    """The weights that project the three standardised distances on their first principal component."""
    sample = descriptors[:: -(-len(descriptors) // _PHOTOS_FOR_PCA)]
    pairs = three_distances(sample, sample)[:, *np.triu_indices(len(sample), 1)]
    spread = np.where(pairs.std(axis=1) > 1e-6, pairs.std(axis=1), np.inf)
    component = np.linalg.eigh(np.cov(pairs / spread[:, None], bias=True))[1][:, -1]
    # A component's sign is arbitrary, but unlike photos must be far apart.
    return np.copysign(1, component.sum()) * component / spread


def mixed_distances(
    some: Float[np.ndarray, "m 572"], others: Float[np.ndarray, "n 572"], mix: Float[np.ndarray, "3"]
) -> Float[np.ndarray, "m n"]:
    """The sum of the three distances between photos, weighted by `mix`."""
    return np.einsum("k,kmn->mn", mix, three_distances(some, others))


def neighbour_graph(
    descriptors: Float[np.ndarray, "n 572"], mix: Float[np.ndarray, "3"], neighbours: int, map_bands: Mapper = map
) -> Graph:
    """Link each photo to its nearest, a band of rows at a time, so that memory is linear in n."""
    count = len(descriptors)
    neighbours = min(neighbours, count - 1)

    def edges_from(rows: Int[np.ndarray, " rows"]) -> Float[np.ndarray, "edges 3"]:
        distances = mixed_distances(descriptors[rows], descriptors, mix)
        distances[np.arange(len(rows)), rows] = np.inf
        nearest = np.argpartition(distances, neighbours - 1, axis=1)[:, :neighbours]
        lengths = np.take_along_axis(distances, nearest, axis=1)
        return np.column_stack([rows.repeat(neighbours), nearest.ravel(), lengths.ravel()])

    bands = np.array_split(np.arange(count), max(min(count, _FEWEST_BANDS), -(-(count**2) // _PAIRS_AT_ONCE)))
    edges = np.concatenate(list(map_bands(edges_from, bands)))
    pairs, first = np.unique(np.sort(edges[:, :2].astype(int), axis=1), axis=0, return_index=True)
    kept = edges[first, 2]
    order = np.argsort(kept, kind="stable")
    return Graph(pairs[order], kept[order])
