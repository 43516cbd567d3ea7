"""Find photos of one scene. They share their annotation errors, so they must not vouch for each other."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from jshadow.data.fingerprints import are_copies, unpack
from jshadow.recovery.store import Arrays

SAME_SCENE = 0.9  # The cosine between two photos' signatures.
_ROWS_AT_ONCE = 512


def signature(photo: Arrays, width: int) -> Float[np.ndarray, " width"]:
    """The mean of the backbone's last layer, at unit length."""
    mean = photo["patches"][..., -width:].mean(axis=(0, 1), dtype=np.float32) * photo["scales"][-width:]
    return mean / (np.linalg.norm(mean) + 1e-12)


def scene_groups(signatures: Float[np.ndarray, "n width"], fingerprints: Sequence[str]) -> Int[np.ndarray, " n"]:
    """A group number for each photo: that of its group's first photo."""
    groups, signs = np.arange(len(signatures)), unpack(fingerprints)
    for start in range(0, len(signatures), _ROWS_AT_ONCE):
        rows, earlier = slice(start, start + _ROWS_AT_ONCE), slice(start + _ROWS_AT_ONCE)
        band = (signatures[rows] @ signatures[earlier].T > SAME_SCENE) | are_copies(signs[rows], signs[earlier])
        for index, is_linked in enumerate(band, start):
            if len(linked := np.unique(groups[: index + 1][is_linked[: index + 1]])) > 1:
                groups[: index + 1][np.isin(groups[: index + 1], linked)] = linked[0]
    return groups
