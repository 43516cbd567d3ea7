"""One pass over files whose meaning only all of them together can show."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from jshadow.errors import UserError

Decision = TypeVar("Decision")
Results = TypeVar("Results")

_SAMPLE = 5  # Files from which the guess is made.


def settle(
    items: Sequence,
    attempt: Callable[[Sequence, Decision], Results],
    decide: Callable[[Results], Decision],
    guess: Decision,
) -> tuple[Decision, Results]:
    """What all the items decide, and the results of `attempt` under that.

    Decoding takes most of the time, so the files are counted and used in one pass, on a guess from a few of them.
    Only if the whole set then decides otherwise is the pass repeated.
    """
    if len(items) > 4 * _SAMPLE:
        with suppress(UserError):
            guess = decide(attempt(items[:: len(items) // _SAMPLE][:_SAMPLE], guess))
    results = attempt(items, guess)
    decision = decide(results)
    return decision, results if decision == guess else attempt(items, decision)
