"""Whether the evidence is good enough to overrule a person: for the set, and for each photo."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jshadow.errors import note
from jshadow.recovery.semantic import diagnose
from jshadow.recovery.semantic.consult import Evidence
from jshadow.recovery.semantic.decision import Rule
from jshadow.recovery.semantic.diagnose import Fault
from jshadow.recovery.semantic.signs import Signs

_LEAST_COHERENCE = 0.7  # Of the median mask, in a set that the decision is asked about.
_RELIABLE_ENOUGH_TO_FILL = 0.4
# Where a mask and the evidence have little in common, either may be wrong. In a set that is mostly right, it is
# more often the evidence.
_MOSTLY_RIGHT = 0.5  # The share of masks that need no change.
_LEAST_AGREEMENT, _LEAST_AGREEMENT_IF_MOSTLY_RIGHT = 0.4, 0.7
_CAUTION_IF_MOSTLY_RIGHT, _CAUTION_FOR_ONE_PHOTO = 0.75, 0.7  # Log-odds.


class Verdict(NamedTuple):
    """How one photo's mask is to be treated."""

    fault: int
    rule: int
    agreement: float  # Of the mask with the best of its evidence.
    has_prior: bool
    is_understood: bool  # Whether the set's masks are like those that the decision was fitted on.
    may_change: bool
    is_disputed: bool = False

    @property
    def cause(self) -> str:
        """Why the mask needs a look, in words, or the empty string."""
        return Fault(self.fault).cause


def judge(evidence: Evidence, has_prior: bool, is_trusted: bool) -> Verdict:
    """Decide from the evidence whether a mask may change, and by which rule."""
    fault, rule = int(np.asarray(evidence.fault)), int(np.asarray(evidence.rule))
    own, usual = (
        dict(zip(Signs._fields, np.asarray(signs).tolist(), strict=True)) for signs in (evidence.own, evidence.usual)
    )
    is_understood = usual["darkness"] >= diagnose.LEAST_DARKNESS and usual["coherence"] >= _LEAST_COHERENCE
    if fault == Fault.NONE:
        is_mendable = is_understood
    else:
        is_predictable = np.asarray(evidence.reliability) >= _RELIABLE_ENOUGH_TO_FILL or rule == Rule.FILL_WITH_PRIOR
        is_mendable = bool(is_predictable) or diagnose.can_be_undone(fault)
    if rule == Rule.MEND_WITH_PRIOR:
        agreement = own["prior_agreement"]
    else:  # Where other photos predict nothing, the decision rests on the photo's own colours.
        agreement = own["agreement" if np.asarray(evidence.reliability) > 0 else "coherence"]
    return Verdict(fault, rule, agreement, has_prior, is_understood, is_mendable and not is_trusted)


def is_mostly_right(verdicts: Sequence[Verdict], would_change: Sequence[bool]) -> bool:
    """Whether so few sound masks would change that the set looks carefully labelled."""
    sound = [change for verdict, change in zip(verdicts, would_change, strict=True) if verdict.fault == Fault.NONE]
    return sum(sound) < (1 - _MOSTLY_RIGHT) * len(sound)


def caution(verdicts: Sequence[Verdict], mostly_right: bool) -> float:
    """The log-odds that a flip must have to spare. Few photos say little about how careful their annotator is."""
    return _CAUTION_IF_MOSTLY_RIGHT * mostly_right + _CAUTION_FOR_ONE_PHOTO / len(verdicts) ** 0.5


def with_disputes(verdicts: Sequence[Verdict], would_change: Sequence[bool], mostly_right: bool) -> list[Verdict]:
    """A disputed mask is left as it is, and listed for a person to look at."""

    def is_disputed(verdict: Verdict) -> bool:
        if mostly_right:
            return verdict.agreement < _LEAST_AGREEMENT_IF_MOSTLY_RIGHT
        return verdict.agreement < _LEAST_AGREEMENT and verdict.rule == Rule.MEND  # A prior is there to disagree.

    return [
        verdict._replace(may_change=False, is_disputed=True)
        if change and verdict.may_change and verdict.fault == Fault.NONE and is_disputed(verdict)
        else verdict
        for verdict, change in zip(verdicts, would_change, strict=True)
    ]


def tell(verdicts: Sequence[Verdict], has_prior: bool) -> None:
    """Tell the user what holds for the set as a whole."""
    if not verdicts[0].is_understood:
        note(
            "The masks are left as they are: the photos' colours do not explain them. They may be empty, very thin, "
            "or of something other than shadows."
        )
    if has_prior and (seen := sum(not verdict.has_prior for verdict in verdicts)):
        note(f"The prior does not count on {seen} photo(s), since it was trained on them.")
    if any(verdict.has_prior for verdict in verdicts) and all(each.rule < Rule.MEND_WITH_PRIOR for each in verdicts):
        note("The prior does not count, since it does not predict these masks.")
