"""The semantic method's stages, in order.

    photos ─ describe ─▶ Regions ─ consult ─▶ Evidence ─ propose ─▶ Proposal ─ spend budgets ─▶ masks
             each photo            the set               each photo            the set

Annotation errors are correlated within a scene, so the set is consulted with the photo's whole scene left out.
"""

import numpy as np

from jshadow import devices, hosts
from jshadow.io.outputs import file_digest
from jshadow.labels import label_map
from jshadow.recovery.driver import Driver
from jshadow.recovery.plan import Cause, Plan, Revision, members_of
from jshadow.recovery.semantic import budgets, decision, diagnose
from jshadow.recovery.semantic.budgets import Odds, Proposal
from jshadow.recovery.semantic.consulted import consult_set
from jshadow.recovery.semantic.decision import Rule
from jshadow.recovery.semantic.described import describe_photos
from jshadow.recovery.semantic.diagnose import Fault
from jshadow.recovery.semantic.propose import propose
from jshadow.recovery.semantic.verdicts import Verdict, caution, is_mostly_right, judge, tell, with_disputes
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest

propose_batch = devices.batched(propose, static=["canvas"])


def photo_bytes(settings: Settings) -> int:
    """The device memory that the hungriest stage needs for one photo. A test holds this to the compiler's count."""
    return (36 << 20) + 24 * settings.superpixels**2


def plan(driver: Driver, settings: Settings) -> Plan:
    """The default method: describe the photos, consult the other scenes, and decide each pixel."""
    described = describe_photos(driver, settings)
    consulted = consult_set(driver, described, settings)

    def judge_photo(index: int) -> Verdict:
        return judge(consulted.evidence(index), bool(described.prior(index).is_given), driver.photos.trusted[index])

    verdicts = [Verdict(*fields) for fields in hosts.gather_records(list(map(judge_photo, driver.own)))]
    tell(verdicts, has_prior=settings.prior is not None)

    def finish(index: int, odds: Odds) -> Proposal:
        annotated, (fault, rule, *_) = driver.photos.read(index), verdicts[index]
        if diagnose.can_be_undone(fault):
            levels = budgets.certain(diagnose.undo(fault, annotated.mask))
            return budgets.as_proposal(levels, annotated.mask, annotated.ignored)
        if fault == Fault.UNLABELLED:
            annotated = annotated._replace(ignored=annotated.mask)
        placed = np.asarray(described.placed(index).photo)
        return budgets.at_full_size(
            odds, placed, annotated, spares_thin=rule == Rule.MEND, is_filled=fault != Fault.NONE
        )

    weights = devices.replicate(decision.load_weights())
    rules_key = digest(file_digest(decision.WEIGHTS), budgets.THRESHOLD)
    proposals = driver.keep(
        "Weighing evidence",
        Proposal,
        [digest(key, rules_key) for key in consulted.keys],
        load=consulted.case,
        stage=lambda cases: propose_batch(cases, weights, canvas=described.canvas),
        finish=finish,
    )

    counts = {index: np.array(proposals(index).counts) for index in driver.own}

    def least_confidences(doubt: float) -> tuple[dict[int, int], list[bool]]:
        """For this host's photos; and whether each of all the photos would change."""
        own = {i: 1 if verdicts[i].fault else budgets.least_confidence(counts[i], doubt) for i in driver.own}
        return own, hosts.gather_records([each < budgets.NEVER for each in own.values()])

    mostly_right = is_mostly_right(verdicts, least_confidences(0)[1])
    least, would_change = least_confidences(caution(verdicts, mostly_right))
    verdicts = with_disputes(verdicts, would_change, mostly_right)

    def is_budgeted(index: int) -> bool:
        fault = verdicts[index].fault
        return fault == Fault.NONE or (settings.budgets_bind_all and fault != Fault.UNLABELLED)

    # Budgets are shares of the whole set's pixels: one hurried photo may need far more than its own share.
    own_counts = (
        budgets.only_from(counts[i], least[i]) for i in driver.own if verdicts[i].may_change and is_budgeted(i)
    )
    unmarked, marked = hosts.total(sum(own_counts, np.zeros((2, budgets.NEVER), np.int64)))
    lowest = budgets.lowest_affordable(unmarked, settings.beta), budgets.lowest_affordable(marked, settings.alpha)

    def revise(index: int) -> Revision:
        mask, ignored = described.given(index).unpack()
        before, cause = label_map(mask, ignored) if driver.photos.labelled[index] else None, verdicts[index].cause
        if not verdicts[index].may_change:
            return Revision(before, before, cause=Cause(cause))
        if verdicts[index].fault == Fault.UNLABELLED:
            ignored = np.zeros_like(mask)
        spent = budgets.spend(proposals(index), mask, ignored, least[index], lowest if is_budgeted(index) else (1, 1))
        return spent._replace(before=before, cause=Cause(cause))

    scenes = members_of(consulted.scenes)
    return Plan(revise, lambda i, shape: described.placed(i).upright(shape), scenes, [{"scenes": 1}] * len(scenes))
