"""Make clusters of pixels into connected regions."""

import numpy as np
from jaxtyping import Float, Int, Integer, UInt16
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from skimage.measure import label


def connect(
    clusters: Int[np.ndarray, "rows columns"], lab: Float[np.ndarray, "3 rows columns"], count: int
) -> UInt16[np.ndarray, "rows columns"]:
    """Keep the `count` largest connected pieces, and join every other piece to the neighbour most like it."""
    pieces, total = label(clusters, background=-1, return_num=True, connectivity=1)
    if total <= count:
        return (pieces - 1).astype(np.uint16)
    flat = pieces.ravel().astype(np.intp)
    areas = np.bincount(flat)
    colours = np.stack([np.bincount(flat, plane.ravel()) for plane in lab]) / np.maximum(areas, 1)

    (first, second), _ = touching(pieces)
    costs = 1 + np.square(colours[:, first] - colours[:, second]).sum(axis=0)
    # Node 0 is no piece. Tied cheaply to each kept piece, it makes a spanning tree keep those apart.
    kept = np.argsort(-areas, kind="stable")[:count]
    ties = np.stack([np.zeros_like(kept), kept])
    edges = np.hstack([(first, second), ties]).astype(np.int32)  # SciPy's spanning tree takes 32-bit indices.
    graph = sparse.csr_array((np.append(costs, np.full(count, 0.5)), tuple(edges)), shape=(total + 1, total + 1))
    _, regions = connected_components(minimum_spanning_tree(graph)[1:, 1:], directed=False)
    return np.pad(regions, (1, 0)).astype(np.uint16)[flat].reshape(pieces.shape)


def touching(
    pieces: Integer[np.ndarray, "rows columns"],
) -> tuple[Int[np.ndarray, "2 pairs"], Int[np.ndarray, " pairs"]]:
    """Each pair of neighbouring pieces once, the lower number first, and the length of their border."""
    size = int(pieces.max()) + 1
    codes = []
    for one, other in ((pieces[:, 1:], pieces[:, :-1]), (pieces[1:], pieces[:-1])):
        differs = one != other
        one, other = one[differs].astype(np.int64), other[differs]
        codes.append(np.minimum(one, other) * size + np.maximum(one, other))
    pairs, lengths = np.unique(np.concatenate(codes), return_counts=True)
    return np.stack(np.divmod(pairs, size)), lengths
