"""One photo's revision: the mask put right as a whole, and then pixel by pixel."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped, UInt8

from jshadow.labels import SHADOW, VOID, LabelMap
from jshadow.recovery.driver import Labelled
from jshadow.recovery.plan import Cause, Revision
from jshadow.recovery.semantic import budgets, decision
from jshadow.recovery.semantic.canvas import Marks, Pixels
from jshadow.recovery.semantic.decision import Limits, Posterior
from jshadow.recovery.semantic.mixture import TURNS, Shares, State, possible, state_posterior
from jshadow.recovery.semantic.stages import Refined

_AXES = {Cause[state.name]: axes for state, axes in TURNS.items()}


class Proposal(NamedTuple):
    """A revision before any budget, and the posterior that it rests on, if it has one."""

    revision: Revision
    posterior: Posterior | None = None


def restore_marks(marks: Marks, cause: Cause) -> Marks:
    """What the refiner is shown. Another photo's mask is hidden, so that the estimate of its errors is unswayed."""
    shares, known = (_turn(np.asarray(planes), cause) for planes in marks)
    if cause == Cause.INVERTED:
        return Marks(known - np.minimum(shares, known), known)
    return Marks(shares * (cause != Cause.ANOTHER_PHOTOS), known)


def as_given(pair: Labelled) -> Proposal:
    """For a set that was not judged."""
    labels = pair[1]
    if labels is None:
        return Proposal(Revision(None, None, cause=Cause.UNLABELLED))
    return Proposal(Revision(labels, labels, probability=_certain(labels)))


def propose(
    pair: Labelled,
    on_canvas: Pixels,
    refined: Refined,
    cause: Cause,
    is_trusted: bool,
    *,
    shares: Shares,
    limits: Limits,
) -> Proposal:
    """Decide a photo's labels, in a set whose masks' states have these shares."""
    photo, given = pair
    if is_trusted and given is not None:
        return Proposal(as_given(pair).revision._replace(error_before=0.0, error_after=0.0))

    def posterior(labels: LabelMap, noisy: float) -> Posterior:
        return decision.posterior(np.asarray(refined.log_odds)[0], np.asarray(on_canvas), photo, labels, noisy)

    blank = np.zeros(photo.shape[:2], np.uint8)
    if given is None or cause == Cause.EMPTY:
        found = posterior(blank, 1)
        after = decision.fill(found, blank if given is None else given)
        return _proposal(given, after, found, Cause.UNLABELLED if given is None else cause)
    if cause == Cause.ANOTHER_PHOTOS:
        return _left_alone(given, posterior(blank, 1), cause)

    restored = _turn(given, cause)
    if cause == Cause.INVERTED:
        restored = np.where(given == VOID, given, SHADOW - given)
    is_empty = np.array(SHADOW not in restored)
    chances = state_posterior(possible(np.asarray(refined.log_likelihoods)[0], is_empty), shares)
    found = posterior(restored, chances[State.NOISY] + chances[State.SKIPPED])
    if is_empty and cause == Cause.NONE:
        return _left_alone(given, found, cause)
    return _proposal(given, restored if is_empty else decision.mend(found, restored, limits), found, cause)


def settle(proposal: Proposal, affordable: tuple[int, int] | None) -> Revision:
    """Give up the flips that the budgets cannot afford, and estimate the errors before and after."""
    revision, found = proposal
    before, after = revision.before, revision.after
    if found is None or after is None:
        return revision
    if affordable and before is not None:
        held = budgets.held_back(revision, *affordable)
        after = np.where(held, before, after)
        # What a budget holds, it holds in training too.
        probability = np.where(held, _certain(before), np.asarray(revision.probability))
        revision = revision._replace(after=after, held_back=held, probability=probability)
    error_after = found.expected_error(after)
    error_before = error_after if after is before else None if before is None else found.expected_error(before)
    return revision._replace(error_before=error_before, error_after=error_after)


def _proposal(given: LabelMap | None, after: LabelMap, found: Posterior, cause: Cause) -> Proposal:
    return Proposal(Revision(given, after, probability=found.levels() * (after != VOID), cause=cause), found)


def _left_alone(given: LabelMap, found: Posterior, cause: Cause) -> Proposal:
    """A suspicion goes into the estimate, but neither into the mask nor into what `train` learns from."""
    return Proposal(Revision(given, given, probability=_certain(given), cause=cause), found)


def _certain(labels: LabelMap) -> UInt8[np.ndarray, "height width"]:
    return (labels == SHADOW) * np.uint8(255)


def _turn(planes: Shaped[np.ndarray, "*planes height width"], cause: Cause) -> np.ndarray:
    return np.ascontiguousarray(np.flip(planes, _AXES[cause])) if cause in _AXES else planes
