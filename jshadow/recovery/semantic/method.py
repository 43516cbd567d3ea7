"""The semantic method's stages, in order.

    photos ─ describe ─▶ Regions ─ consult ─▶ Evidence ─ propose ─▶ Proposal ─ spend budgets ─▶ masks
             each photo            the set               each photo            the set

Annotation errors are correlated within a scene, so the set is consulted with the photo's whole scene left out.
"""

from typing import NamedTuple

import numpy as np

from jshadow import devices, hosts
from jshadow.data.outputs import file_digest
from jshadow.errors import note
from jshadow.recovery.driver import Driver
from jshadow.recovery.plan import Plan, Revision, members_of, unchanged
from jshadow.recovery.semantic import budgets, decision, diagnose
from jshadow.recovery.semantic.budgets import Odds, Proposal
from jshadow.recovery.semantic.consulted import Consulted, consult_set
from jshadow.recovery.semantic.decision import Rule
from jshadow.recovery.semantic.described import Described, describe_photos
from jshadow.recovery.semantic.diagnose import Fault
from jshadow.recovery.semantic.propose import propose
from jshadow.recovery.semantic.signs import Signs
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest

propose_batch = devices.batched(propose, static=["canvas"])

# The decision was fitted on shadows. It is not asked about a set whose median mask falls short of these `Signs`.
_LEAST_DARKNESS, _LEAST_COHERENCE = 0.15, 0.7
_RELIABLE_ENOUGH_TO_FILL = 0.4


class Verdict(NamedTuple):
    """What the set says of one photo, in brief."""

    fault: int
    rule: int
    has_prior: bool
    may_change: bool
    is_understood: bool  # Whether the set's masks are of a kind that the evidence predicts.


def photo_bytes(settings: Settings) -> int:
    """The device memory that the hungriest stage needs for one photo. A test holds this to the compiler's count."""
    return (24 << 20) + 24 * settings.superpixels**2


def plan(driver: Driver, settings: Settings) -> Plan:
    described = describe_photos(driver, settings)
    consulted = consult_set(driver, described, settings)
    own_verdicts = [_judge(driver, described, consulted, index) for index in driver.own]
    verdicts = [Verdict(*fields) for fields in hosts.gather_records(own_verdicts)]
    _tell(verdicts, settings)

    def finish(index: int, odds: Odds) -> Proposal:
        annotated, (fault, rule, *_) = driver.photos.read(index), verdicts[index]
        if diagnose.can_be_undone(fault):
            levels = budgets.certain(diagnose.undo(fault, annotated.mask))
            return budgets.as_proposal(levels, annotated.mask, annotated.ignored, is_forced=True)
        if fault == Fault.UNLABELLED:
            annotated = annotated._replace(ignored=annotated.mask)
        placed = np.asarray(described.placed(index).photo)
        return budgets.at_full_size(
            odds, placed, annotated, spares_thin=rule == Rule.MEND, is_filled=fault != Fault.NONE
        )

    weights = devices.replicate(decision.load_weights())
    rules_key = digest(file_digest(decision.WEIGHTS), budgets.THRESHOLD, budgets.WORTHWHILE)
    proposals = driver.keep(
        "Weighing evidence",
        Proposal,
        [digest(key, rules_key) for key in consulted.keys],
        load=consulted.case,
        stage=lambda cases: propose_batch(cases, weights, canvas=described.canvas),
        finish=finish,
    )

    def is_budgeted(index: int) -> bool:
        fault = verdicts[index].fault
        return fault == Fault.NONE or (settings.budgets_bind_all and fault != Fault.UNLABELLED)

    # Budgets are shares of the whole set's pixels: one hurried photo may need far more than its own share.
    own_counts = (proposals(i).counts for i in driver.own if verdicts[i].may_change and is_budgeted(i))
    unmarked, marked = hosts.total(sum(own_counts, np.zeros((2, budgets.MIDDLE + 1), np.int64)))
    lowest = budgets.lowest_affordable(unmarked, settings.beta), budgets.lowest_affordable(marked, settings.alpha)

    def revise(index: int) -> Revision:
        mask, ignored = described.given(index).unpack()
        if not verdicts[index].may_change:
            return unchanged(mask, ignored)
        if verdicts[index].fault == Fault.UNLABELLED:
            ignored = np.zeros_like(mask)
        return budgets.spend(proposals(index), mask, ignored, *(lowest if is_budgeted(index) else (1, 1)))

    scenes = members_of(consulted.scenes)
    causes = [Fault(verdict.fault).cause for verdict in verdicts]
    return Plan(revise, described.placed, scenes, [{"scenes": 1}] * len(scenes), causes)


def _judge(driver: Driver, described: Described, consulted: Consulted, index: int) -> Verdict:
    evidence = consulted.evidence(index)
    fault, rule, usual = int(evidence.fault), int(evidence.rule), Signs(*np.asarray(evidence.usual))  # type: ignore[arg-type]
    is_understood = bool(usual.darkness >= _LEAST_DARKNESS and usual.coherence >= _LEAST_COHERENCE)  # type: ignore[operator]
    is_predictable = bool(np.asarray(evidence.reliability) >= _RELIABLE_ENOUGH_TO_FILL) or rule == Rule.FILL_WITH_PRIOR
    is_mendable = is_predictable or diagnose.can_be_undone(fault) if fault != Fault.NONE else is_understood
    may_change = is_mendable and not driver.photos.trusted[index]
    return Verdict(fault, rule, bool(described.prior(index).is_given), may_change, is_understood)


def _tell(verdicts: list[Verdict], settings: Settings) -> None:
    if not verdicts[0].is_understood:
        note(
            "The masks are left as they are: the photos' colours do not explain them. They may be empty, very thin, "
            "or of something other than shadows."
        )
    if settings.prior is None:
        return
    if seen := sum(not verdict.has_prior for verdict in verdicts):
        note(f"The prior does not count on {seen} photo(s), since it was trained on them.")
    if seen < len(verdicts) and all(verdict.rule < Rule.MEND_WITH_PRIOR for verdict in verdicts):
        note("The prior does not count, since it does not predict these masks.")
