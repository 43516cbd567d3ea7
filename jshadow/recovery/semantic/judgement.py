"""What the surveys of all photos say together: whether the set can be judged, and what state each mask is in."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jshadow.recovery.plan import Cause
from jshadow.recovery.semantic.mixture import TURNS, Shares, State, fit_shares, possible, state_posterior
from jshadow.recovery.semantic.refiner import set_statistics
from jshadow.recovery.semantic.stages import Context, Survey
from jshadow.recovery.semantic.statistics import r_squared

LEAST_R_SQUARED = 0.15  # Of the masks, as other scenes or the prior predict them, in a set that is judged.
SURE = 0.95  # The chance of a fault from which a mask is turned back or filled.
_ROUNDING = 1e-4  # Of one photo's tally, with a wide margin.
_ABSTENTION = (
    "Other photos explain only {:.0%} of what a mask marks. The photos may be too few or too unlike each other, "
    "or their masks all empty, all full or very thin."
)
_CAUSES = {
    **{state: Cause[state.name] for state in (State.INVERTED, *TURNS, State.ANOTHER_PHOTOS)},
    State.SKIPPED: Cause.EMPTY,
}


class Judgement(NamedTuple):
    """Of a binary set."""

    abstention: str
    context: Context
    shares: Shares  # Of the states, among the masks that are not trusted.
    causes: list[Cause]


def judge(surveys: Sequence[Survey], trusted: Sequence[bool]) -> Judgement:
    """Trusted masks have taught the scores, but say nothing of how careful the other annotators were."""
    log_likelihoods, embeddings, score_tallies, prior_tallies, is_empty, is_labelled, _ = map(
        np.stack, zip(*surveys, strict=True)
    )
    # In float64, or a long sum's rounding would pass for the variance of masks that are all full.
    explained = max(
        float(_r_squared(tallies[:, 0].mean(axis=0, dtype=float), _ROUNDING))
        for tallies in (score_tallies, prior_tallies)
    )
    abstention = _ABSTENTION.format(explained) if explained < LEAST_R_SQUARED else ""

    is_judged = is_labelled & ~np.array(trusted)
    # With no mask to judge, the context serves only to fill photos in, and the trusted masks must give it.
    speaks = is_judged if is_judged.any() else is_labelled
    embedding = embeddings[speaks].sum(axis=0) / np.float32(max(1, speaks.sum()))
    context = Context(embedding, np.asarray(_statistics(score_tallies[speaks].sum(axis=0), is_labelled.sum())))

    log_likelihoods = possible(log_likelihoods, is_empty)[:, 0]
    shares = fit_shares(log_likelihoods[is_judged])
    causes = [
        _cause(chances) if judged and not abstention else Cause.NONE
        for chances, judged in zip(state_posterior(log_likelihoods, shares), is_judged, strict=True)
    ]
    return Judgement(abstention, context, shares, causes)


_r_squared, _statistics = jax.jit(r_squared), jax.jit(jax.vmap(set_statistics, (0, None)))


def _cause(chances: Shares) -> Cause:
    """A mask that is probably not its photo's is only listed, unless one way of putting it right is sure."""
    state = State(int(chances.argmax()))
    if state in _CAUSES and chances[state] >= SURE:
        return _CAUSES[state]
    return Cause.ANOTHER_PHOTOS if chances[State.INVERTED : State.SKIPPED].sum() > 0.5 else Cause.NONE
