"""The SBU benchmark's pixel scores. Counts are pooled over a whole set before any rate is taken."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool


class Counts(NamedTuple):
    shadow: int
    missed_shadow: int
    non_shadow: int
    false_shadow: int

    def scores(self) -> dict[str, float | None]:
        """Rates in per cent. A class with no pixels has no rate, and the BER is then the other class's."""
        shadow_error = 100 * self.missed_shadow / self.shadow if self.shadow else None
        non_shadow_error = 100 * self.false_shadow / self.non_shadow if self.non_shadow else None
        errors = [error for error in (shadow_error, non_shadow_error) if error is not None]
        pixels = self.shadow + self.non_shadow
        return {
            "ber": sum(errors) / len(errors) if errors else None,
            "shadow_error": shadow_error,
            "non_shadow_error": non_shadow_error,
            "accuracy": 100 - 100 * (self.missed_shadow + self.false_shadow) / pixels if pixels else None,
        }


def count_pixels(
    truth: Bool[np.ndarray, " *pixels"],
    prediction: Bool[np.ndarray, " *pixels"],
    ignored: Bool[np.ndarray, " *pixels"] | None = None,
) -> Counts:
    if ignored is not None and np.count_nonzero(ignored):
        truth, prediction = truth[~ignored], prediction[~ignored]
    shadow, predicted, found = (int(np.count_nonzero(m)) for m in (truth, prediction, truth & prediction))
    return Counts(shadow, shadow - found, truth.size - shadow, predicted - found)


def pool(counts: Iterable[Counts]) -> Counts:
    return Counts(*(sum(column) for column in zip(*counts, strict=True)))
