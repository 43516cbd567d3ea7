"""What either method hands back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt8

from jshadow.data.masks import Mask
from jshadow.recovery.placing import Placed

DISPUTED, UNLABELLED = "disputed", "unlabelled"  # The causes that are no fault of a mask.

Members = Int[np.ndarray, " _members"]  # Indices of photos.


class Revision(NamedTuple):
    """One photo's masks, at its own size."""

    before: Mask
    after: Mask
    held_back: Mask  # Pixels that would have changed too, but for a budget.
    ignored: Mask
    probability: UInt8[np.ndarray, "height width"] | None = None  # Of shadow, in 255ths, if the method has one.


class Plan(NamedTuple):
    """What a method has worked out, ready to apply to each of this host's photos."""

    revise: Callable[[int], Revision]
    placed: Callable[[int], Placed]
    clusters: list[Members]  # Of all hosts' photos. The semantic method's clusters are its scenes.
    details: list[dict[str, float]]  # Each cluster's figures, for the summary.
    causes: Sequence[str] = ()  # For each photo, what is the matter with its mask, or "". Empty if no method looked.


def unchanged(mask: Mask, ignored: Mask) -> Revision:
    """The revision that leaves a mask as it is."""
    return Revision(before=mask, after=mask, held_back=np.zeros_like(mask), ignored=ignored)


def members_of(groups: Int[np.ndarray, " photos"]) -> list[Members]:
    """The photos of each group, for groups that are numbered from 0 without gaps."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
