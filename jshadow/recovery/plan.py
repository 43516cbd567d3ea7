"""What either method hands back."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt8

from jshadow.io.images import Photo
from jshadow.labels import LabelMap

Members = Int[np.ndarray, " _members"]  # Indices of photos.


class Cause(StrEnum):
    """What is the matter with a mask as a whole."""

    NONE = ""
    INVERTED = "inverted"
    MIRRORED = "mirrored"
    UPSIDE_DOWN = "upside down"
    ROTATED = "rotated"
    EMPTY = "empty"  # The annotator skipped the photo.
    ANOTHER_PHOTOS = "another photo's"  # Such a mask is left as it is, for a person to look at first.
    UNLABELLED = "unlabelled"


class Revision(NamedTuple):
    """What a method makes of one photo, at the photo's own size. `None` marks what it has no opinion on."""

    before: LabelMap | None
    after: LabelMap | None  # Its `VOID` pixels need not be those of `before`, if the mask was turned back.
    held_back: np.ndarray | None = None  # True at the pixels that would have changed too, but for a budget.
    probability: UInt8[np.ndarray, "height width"] | None = None  # Of shadow, in 255ths.
    cause: Cause = Cause.NONE
    error_before: float | None = None  # The estimated share of wrong pixels among the labelled ones.
    error_after: float | None = None


class Plan(NamedTuple):
    """What a method has worked out, ready to apply to each of this host's photos."""

    revise: Callable[[int], Revision]
    preview: Callable[[int, tuple[int, int]], Photo]  # A photo at that height and width, without decoding it again.
    clusters: list[Members]  # Of all hosts' photos. The semantic method's clusters are its scenes.
    details: list[dict[str, float]]  # Each cluster's figures, for the summary.
    abstention: str = ""  # If the method could not judge the set, why not, as a sentence. It then changes no mask.


def members_of(groups: Int[np.ndarray, " photos"]) -> list[Members]:
    """The photos of each group, for groups that are numbered from 0 without gaps."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
