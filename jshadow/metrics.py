"""The SBU benchmark's pixel scores. Counts are pooled over a whole set before any rate is taken."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

BOOTSTRAP_DRAWS = 2000


class Counts(NamedTuple):
    """The pixels of each class, and how many of them were predicted wrongly."""

    shadow: int
    missed_shadow: int
    non_shadow: int
    false_shadow: int

    def scores(self) -> dict[str, float | None]:
        """Rates in per cent. A class with no pixels has no rate, and the BER is then the other class's."""
        shadow_error = 100 * self.missed_shadow / self.shadow if self.shadow else None
        non_shadow_error = 100 * self.false_shadow / self.non_shadow if self.non_shadow else None
        errors = [error for error in (shadow_error, non_shadow_error) if error is not None]
        pixels, wrong = self.shadow + self.non_shadow, self.missed_shadow + self.false_shadow
        found = self.shadow - self.missed_shadow
        return {
            "ber": sum(errors) / len(errors) if errors else None,
            "shadow_error": shadow_error,
            "non_shadow_error": non_shadow_error,
            "accuracy": 100 - 100 * wrong / pixels if pixels else None,
            "iou": 100 * found / (found + wrong) if found + wrong else None,
            "f1": 200 * found / (2 * found + wrong) if found + wrong else None,
        }


def count_pixels(
    truth: Bool[np.ndarray, " *pixels"],
    prediction: Bool[np.ndarray, " *pixels"],
    ignored: Bool[np.ndarray, " *pixels"] | None = None,
) -> Counts:
    """Compare a predicted mask with the true one, outside the ignored pixels."""
    if ignored is not None and np.count_nonzero(ignored):
        truth, prediction = truth[~ignored], prediction[~ignored]
    shadow, predicted, found = (int(np.count_nonzero(m)) for m in (truth, prediction, truth & prediction))
    return Counts(shadow, shadow - found, truth.size - shadow, predicted - found)


def pool(counts: Iterable[Counts]) -> Counts:
    """The counts of many images, as if they were one."""
    return Counts(*(sum(column) for column in zip(*counts, strict=True)))


class Comparison(NamedTuple):
    """One score of two models, and the 95% interval of their difference. None where the score is undefined."""

    first: float | None
    second: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None


def compare(first: Sequence[Counts], second: Sequence[Counts], seed: int = 0) -> dict[str, Comparison]:
    """The pooled scores of two models, whose counts are of the same photos in the same order.

    The interval is a paired percentile bootstrap: both are scored on the same photos, drawn with replacement.
    One photo gives no interval.
    """
    counts, random = np.array([first, second], np.int64), np.random.default_rng(seed)
    draws = []
    for _ in range(BOOTSTRAP_DRAWS):
        totals = counts[:, random.integers(len(first), size=len(first))].sum(axis=1)
        draws.append([list(Counts(*total).scores().values()) for total in totals.tolist()])
    drawn = np.array(draws, float)  # None becomes NaN.
    differences = drawn[:, 0] - drawn[:, 1]

    comparisons = {}
    ours, theirs = pool(first).scores(), pool(second).scores()
    for name, column in zip(ours, differences.T, strict=True):
        own, other = ours[name], theirs[name]
        if own is None or other is None:
            comparisons[name] = Comparison(own, other)
        else:
            interval = np.nanpercentile(column, [2.5, 97.5]).tolist() if len(first) > 1 else []
            comparisons[name] = Comparison(own, other, own - other, *interval)
    return comparisons
