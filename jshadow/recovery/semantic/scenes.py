"""Find photos of one scene. They share their annotation errors, so they must not vouch for each other.

Neighbours are approximate. Each tree of a random forest halves the set until its leaves are small, and only the
photos within a leaf are compared, so the time is n log n. A set that fits in one leaf is compared exactly.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.cluster.hierarchy import DisjointSet

from jshadow.io.fingerprints import COPY_PRODUCT, unpack

SAME_SCENE = 0.935  # The least cosine between the signatures of two photos of one scene.
_TREES = 32
_LEAF = 512  # Photos, at most.
_NEIGHBOURS = 4  # The links of a photo within one leaf.

Links = Float[np.ndarray, "_links 3"]  # Two photos' indices, and their likeness.


def find_scenes(
    signatures: Float[np.ndarray, "n width"], fingerprints: Sequence[str] = (), spread: Callable = map
) -> Int[np.ndarray, " n"]:
    """Each photo's scene, numbered from 0 in order of appearance. `spread` is a `map` that may share the trees out.

    Links chain, as the frames of a video do, from the most alike down. No scene grows past half of the set, so a set
    of one scene is cut at its weakest links, and every photo has others to learn from.
    """
    count = len(signatures)
    # Copies have a product of over 100, so they are joined first.
    likenesses = [(signatures, SAME_SCENE), *([(unpack(fingerprints), COPY_PRODUCT)] if fingerprints else [])]
    trees = [(*likeness, seed) for likeness in likenesses for seed in range(_TREES if count > _LEAF else 1)]
    links = np.concatenate(list(spread(lambda tree: _links(*tree), trees)))
    links = links[np.unique(links[:, 0] * count + links[:, 1], return_index=True)[1]]
    scenes = DisjointSet(range(count))
    for one, other in links[np.argsort(-links[:, 2], kind="stable"), :2].astype(int).tolist():
        if scenes.subset_size(one) + scenes.subset_size(other) <= count // 2:
            scenes.merge(one, other)
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(scenes[index], len(numbers)) for index in range(count)])


def _links(points: Float[np.ndarray, "n d"], least_product: float, seed: int) -> Links:
    """From each point to the nearest few of its leaf, where they are alike enough."""
    links = []
    for members in _leaves(points, np.random.default_rng(seed)):
        products = points[members] @ points[members].T
        np.fill_diagonal(products, -np.inf)
        linked = np.flatnonzero(products.max(axis=1) >= least_product)
        rows, columns = np.broadcast_arrays(linked[:, None], np.argsort(-products[linked], axis=1)[:, :_NEIGHBOURS])
        found = np.stack([members[rows], members[columns], products[rows, columns]], axis=-1)
        links.append(found[found[..., 2] >= least_product])
    return np.concatenate(links)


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
