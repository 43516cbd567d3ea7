"""Find photos of one scene. They share their annotation errors, so they must not vouch for each other.

Neighbours are approximate. Each tree of a random forest halves the set until its leaves are small, and only the
photos within a leaf are compared, so the time is n log n. A set that fits in one leaf is compared exactly.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jshadow import hosts
from jshadow.io.fingerprints import COPY_PRODUCT, unpack

_TREES = 32
_LEAF = 512  # Photos, at most.


def find_scenes(
    signatures: Float[np.ndarray, "n width"], fingerprints: Sequence[str], least_cosine: float
) -> Int[np.ndarray, " n"]:
    """Each photo's scene, numbered from 0 in order of appearance. Links chain, as the frames of a video do."""
    count = len(signatures)
    likenesses = [(signatures, least_cosine), (unpack(fingerprints), COPY_PRODUCT)]
    trees = [(*likeness, seed) for likeness in likenesses for seed in range(_TREES if count > _LEAF else 1)]
    first, second = np.concatenate(hosts.shared_map(lambda tree: _links(*tree), trees), axis=1)
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _links(points: Float[np.ndarray, "n d"], least_product: float, seed: int) -> Int[np.ndarray, "2 links"]:
    """Pairs that join up the like points of each leaf: at most one for each point, however many are alike."""
    links = [np.empty((2, 0), int)]
    for members in _leaves(points, np.random.default_rng(seed)):
        leaf = points[members]
        are_alike = leaf @ leaf.T >= least_product
        linked = np.flatnonzero(are_alike.sum(axis=1) > 1)
        if len(linked):
            _, groups = connected_components(sparse.csr_array(are_alike[np.ix_(linked, linked)]), directed=False)
            _, firsts = np.unique(groups, return_index=True)
            links.append(members[np.stack([linked, linked[firsts[groups]]])])
    return np.concatenate(links, axis=1)


def _leaves(points: Float[np.ndarray, "n d"], random: np.random.Generator) -> Iterator[Int[np.ndarray, " _members"]]:
    """Split at the median along one direction a level, so that all projections are a single matrix product."""
    depth = ((len(points) - 1) // _LEAF).bit_length()
    # The difference of two points leans towards the directions in which the set is spread out.
    one, other = random.integers(len(points), size=(2, depth))
    parts = [np.arange(len(points))]
    for projection in (points[one] - points[other]) @ points.T:
        ordered = (part[np.argpartition(projection[part], len(part) // 2)] for part in parts)
        parts = [half for part in ordered for half in np.split(part, [len(part) // 2])]
    return iter(parts)
