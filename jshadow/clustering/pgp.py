"""Parametric Graph Partitioning (Yu et al., 2013), with the paper's repair of cluster sizes."""

import numpy as np
from jaxtyping import Float, Int
from scipy.cluster.hierarchy import DisjointSet

from jshadow.clustering.distances import Graph, Mapper, mixed_distances, neighbour_graph, principal_mix
from jshadow.clustering.weibull import critical_length

SMALLEST, LARGEST = 10, 60
_CUTS = 8


def cluster_photos(
    descriptors: Float[np.ndarray, "n 572"], smallest: int = SMALLEST, largest: int = LARGEST, map_bands: Mapper = map
) -> list[Int[np.ndarray, " _members"]]:
    """Clusters of `smallest` to `largest` photos. Too few photos for two clusters make one.

    `map_bands` runs the comparison of all pairs, which is most of the work on a large set.
    """
    if largest < 2 * smallest - 1:
        raise ValueError(f"Some counts of photos cannot be cut into clusters of {smallest} to {largest}.")
    everything = np.arange(len(descriptors))
    if len(descriptors) < max(2 * smallest, 3) and len(descriptors) <= largest:
        return [everything]
    descriptors = np.asarray(descriptors, np.float64)
    mix = principal_mix(descriptors)
    finished: list[np.ndarray] = []
    waiting = [everything]
    while waiting:
        members = waiting.pop()
        # With `smallest` neighbours each, the closest outsider of any small cluster is in the graph.
        graph = neighbour_graph(descriptors[members], mix, smallest, map_bands if members is everything else map)
        for part in _split(graph, descriptors[members], mix, smallest, must_split=len(members) > largest):
            (waiting if len(part) > largest else finished).append(members[part])
    return sorted(finished, key=lambda members: members[0])


def _split(
    graph: Graph, descriptors: Float[np.ndarray, "n 572"], mix: Float[np.ndarray, "3"], smallest: int, must_split: bool
) -> list[Int[np.ndarray, " _members"]]:
    lengths = graph.lengths
    for _ in range(_CUTS):
        cut = critical_length(lengths)
        parts = _cut_and_merge(graph, len(descriptors), cut, smallest)
        # Peeling slivers off a large set would take cubic time.
        if not must_split or max(map(len, parts)) <= 0.9 * len(descriptors):
            return parts
        lengths = lengths[lengths <= cut]
    # The graph will not come apart, as with identical photos: halve it between two far-apart photos.
    one = mixed_distances(descriptors[:1], descriptors, mix)[0].argmax()
    from_one = mixed_distances(descriptors[[one]], descriptors, mix)[0]
    from_other = mixed_distances(descriptors[[from_one.argmax()]], descriptors, mix)[0]
    return [np.sort(half) for half in np.array_split(np.argsort(from_one - from_other, kind="stable"), 2)]


def _cut_and_merge(graph: Graph, count: int, cut: float, smallest: int) -> list[Int[np.ndarray, " _members"]]:
    """Components of the edges up to `cut`, each small one then joined to the cluster with its closest photo."""
    parts = DisjointSet(range(count))
    edges = graph.ends.tolist()
    for one, other in edges[: np.searchsorted(graph.lengths, cut, side="right")]:
        parts.merge(one, other)
    # The smallest go first. In order of distance alone, the first large cluster would swallow all the rest.
    for size in range(1, smallest):
        edges = [(one, other) for one, other in edges if not parts.connected(one, other)]
        for one, other in edges:
            if min(parts.subset_size(one), parts.subset_size(other)) <= size:
                parts.merge(one, other)
    return [np.array(sorted(part)) for part in parts.subsets()]
