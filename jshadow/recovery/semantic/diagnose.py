"""Which masks are wrong as a whole, and why. Judged by the set's median photo, which such masks cannot sway."""

from enum import IntEnum

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jshadow.recovery.semantic.signs import Signs, typical

# Correlations, as `Signs` has them. Only where the usual mask reaches these two can an odd one be called wrong.
_USUAL_AGREEMENT, _USUAL_COHERENCE = 0.7, 0.85
_SUSPECT_AGREEMENT = 0.55
_UNRELATED_AGREEMENT, _UNRELATED_COHERENCE = 0.4, 0.6
_OPPOSITE_AGREEMENT = -0.5
_RESTORED_AGREEMENT, _RESTORED_GAIN = 0.7, 0.4  # For a mask that is turned back.
LEAST_DARKNESS = 0.15  # Of a shadow, in log lightness.
_LEAST_THICKNESS = 0.5  # Regions cannot resolve thinner marks, so they cannot judge them.
_SOLID, _UNRELATED_AGREEMENT_WITH_THIN_MARKS = 0.85, 0.25  # Thin marks lower the agreement of a right mask too.
_SKIPPED_SURE_SHARE = 0.05  # An empty mask on a photo with this much sure shadow was skipped,
_MOST_SKIPPED = 0.2  # unless more of the set than this is empty: then it holds photos without shadow.


class Fault(IntEnum):
    """The ways in which a mask can be wrong as a whole."""

    NONE = 0
    UNLABELLED = 1
    EMPTY = 2
    ANOTHER_PHOTOS = 3
    INVERTED = 4
    MIRRORED = 5
    UPSIDE_DOWN = 6
    ROTATED = 7

    @property
    def cause(self) -> str:
        """The fault in words, for the report."""
        return "" if self is Fault.NONE else self.name.lower().replace("_", " ").replace("photos", "photo's")


TURNS = (Fault.MIRRORED, Fault.UPSIDE_DOWN, Fault.ROTATED)
_FLIPPED_AXES = {Fault.MIRRORED: (1,), Fault.UPSIDE_DOWN: (0,), Fault.ROTATED: (0, 1)}


def can_be_undone(fault: int) -> bool:
    """Whether the right mask is the given one, inverted or turned."""
    return fault >= Fault.INVERTED


def undo(fault: int, mask: Shaped[np.ndarray, "height width"], is_transposed: bool = False) -> np.ndarray:
    """The mask as it was before this fault."""
    if fault == Fault.INVERTED:
        return ~mask
    return np.ascontiguousarray(np.flip(mask, tuple(axis ^ is_transposed for axis in _FLIPPED_AXES[Fault(fault)])))


def find_suspects(signs: Signs, may_change: Bool[np.ndarray, " photos"]) -> Bool[np.ndarray, " photos"]:
    """The masks that agree little with other photos, in a set whose masks usually agree well."""
    is_marked = np.asarray(signs.marked) > 0
    usual = typical(signs, is_marked)
    if usual.agreement < _USUAL_AGREEMENT or usual.coherence < _USUAL_COHERENCE:  # type: ignore[operator]
        return np.zeros_like(may_change)
    return may_change & (np.asarray(signs.agreement) < _SUSPECT_AGREEMENT)


def find_faults(
    signs: Signs, suspects: Bool[np.ndarray, " photos"], turned: Float[np.ndarray, "photos turns"], empty_share: float
) -> Int[np.ndarray, " photos"]:
    """`turned` is each suspect's agreement once each of the `TURNS` is undone."""
    each = Signs(*map(np.asarray, signs))._asdict()
    marked, agreement, coherence = each["marked"], each["agreement"], each["coherence"]
    is_unlike_shadow = (coherence < _USUAL_COHERENCE) | (each["darkness"] < LEAST_DARKNESS)
    is_turned = is_unlike_shadow & (turned.max(axis=1) >= np.maximum(_RESTORED_AGREEMENT, agreement + _RESTORED_GAIN))
    bar = np.where(each["thickness"] >= _SOLID, _UNRELATED_AGREEMENT, _UNRELATED_AGREEMENT_WITH_THIN_MARKS)
    is_unrelated = (agreement < bar) & (coherence < _UNRELATED_COHERENCE)
    conditions = {
        Fault.EMPTY: (marked == 0) & (each["sure"] >= _SKIPPED_SURE_SHARE) & (empty_share <= _MOST_SKIPPED),
        **{fault: is_turned & (turned.argmax(axis=1) == column) for column, fault in enumerate(TURNS)},
        Fault.INVERTED: (agreement <= _OPPOSITE_AGREEMENT) | ((agreement < -0.1) & (marked > 0.9)),
        Fault.ANOTHER_PHOTOS: is_unrelated & (each["thickness"] >= _LEAST_THICKNESS) & (marked > 0.01),
    }
    return np.select([suspects & condition for condition in conditions.values()], list(conditions), Fault.NONE)
