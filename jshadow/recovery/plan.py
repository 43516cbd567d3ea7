"""What either method hands back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jshadow.data.masks import Mask
from jshadow.recovery.placing import Placed

Members = Int[np.ndarray, " _members"]  # Indices of photos.


class Revision(NamedTuple):
    """One photo's masks, at its own size."""

    before: Mask
    after: Mask
    held_back: Mask  # Pixels that would have changed too, but for a budget.
    ignored: Mask


class Plan(NamedTuple):
    """What a method has worked out, ready to apply to each of this host's photos."""

    revise: Callable[[int], Revision]
    placed: Callable[[int], Placed]
    clusters: list[Members]  # Of all hosts' photos. The semantic method's clusters are its scenes.
    details: list[dict[str, float]]  # Each cluster's figures, for the summary.


def members_of(groups: Int[np.ndarray, " photos"]) -> list[Members]:
    """The photos of each group, for groups that are numbered from 0 without gaps."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
