"""The limits `alpha` and `beta`. They hold for the whole set, whose surest flips are made first."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jshadow.labels import LIT, SHADOW
from jshadow.recovery.plan import Revision

_LEVELS = 256


class Flips(NamedTuple):
    """A mask's pixels by the confidence with which they are to be flipped, in 255ths. At 0 are those that stay."""

    additions: Int[np.ndarray, " levels"]
    removals: Int[np.ndarray, " levels"]


def count_flips(revision: Revision) -> Flips:
    """A photo that had no mask spends nothing."""
    if revision.before is None:
        return Flips(*np.zeros((2, _LEVELS), int))
    confidence = _confidence(revision)
    return Flips(*(np.bincount(confidence[revision.before == label], minlength=_LEVELS) for label in (LIT, SHADOW)))


def lowest_affordable(counts: Int[np.ndarray, " levels"], share_kept: float) -> int:
    """The lowest confidence down to which all flips fit the budget, given the pixels at each confidence."""
    at_or_above = np.pad(counts[::-1].cumsum()[::-1], (0, 1))
    return max(1, int(np.argmax(at_or_above <= (1 - share_kept) * counts.sum())))


def held_back(revision: Revision, to_add: int, to_remove: int) -> np.ndarray:
    """Where the revision's flips have less than the confidence that is affordable."""
    confidence = _confidence(revision)
    return (confidence > 0) & (confidence < np.where(revision.before == SHADOW, to_remove, to_add))


def _confidence(revision: Revision) -> np.ndarray:
    before, after, probability = (np.asarray(each) for each in (revision.before, revision.after, revision.probability))
    return np.maximum(np.where(before == SHADOW, 255 - probability, probability), 1) * (before != after)
