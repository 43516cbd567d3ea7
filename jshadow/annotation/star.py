"""Geodesic star-convex segmentation (Gulshan et al., 2010) of a graph, as one minimum cut."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, dijkstra, maximum_flow

_TOTAL_CAPACITY = 1 << 26  # SciPy's flows are 32-bit integers.


def geodesic_parents(
    edges: Int[np.ndarray, "2 edges"], lengths: Float[np.ndarray, " edges"], centres: Bool[np.ndarray, " nodes"]
) -> Int[np.ndarray, " nodes"]:
    """Each node's next step on its shortest path to a star centre; negative at the centres."""
    graph = sparse.csr_array((lengths, tuple(edges)), shape=(len(centres),) * 2)
    return dijkstra(graph, directed=False, indices=np.flatnonzero(centres), min_only=True, return_predecessors=True)[1]


def star_cut(
    gains: Float[np.ndarray, " nodes"],
    edges: Int[np.ndarray, "2 edges"],
    bonds: Float[np.ndarray, " edges"],
    parents: Int[np.ndarray, " nodes"],
    inside: Bool[np.ndarray, " nodes"],
    outside: Bool[np.ndarray, " nodes"],
) -> Bool[np.ndarray, " nodes"]:
    """The nodes that maximise Σ gains − Σ bonds cut, such that each one's parent is among them.

    They include `inside`, whose nodes must have no parent, and exclude `outside`.
    """
    count = len(gains)
    nodes, source, sink = np.arange(count), np.full(count, count), np.full(count, count + 1)
    unit = _TOTAL_CAPACITY / (np.abs(gains).sum() + bonds.sum() + 1e-9)
    unbreakable, children = 2 * _TOTAL_CAPACITY, np.flatnonzero(parents >= 0)
    arcs = [
        (source, nodes, np.where(inside, unbreakable, unit * gains.clip(0))),
        (nodes, sink, np.where(outside, unbreakable, unit * -gains.clip(None, 0))),
        (edges[0], edges[1], unit * bonds),
        (edges[1], edges[0], unit * bonds),
        (children, parents[children], np.full(len(children), unbreakable)),
    ]
    tails, heads, capacities = map(np.concatenate, zip(*arcs, strict=True))
    graph = sparse.csr_array((capacities.round().astype(np.int32), (tails, heads)), shape=(count + 2,) * 2)
    spare = graph - maximum_flow(graph, count, count + 1).flow
    return np.isin(nodes, breadth_first_order(spare > 0, count, return_predecessors=False))
