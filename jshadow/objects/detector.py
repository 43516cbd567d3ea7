"""A trained detector of boosted HOG features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from jshadow.errors import UserError
from jshadow.objects.boosting import WeakClassifiers
from jshadow.objects.cascade import Cascade, build_cascade
from jshadow.objects.hog import KINDS, Representation
from jshadow.objects.pyramid import Window

_SIZE_BANDWIDTH = 0.15  # Of the density of log heights.
_SIZE_FLOOR = 0.01
_SIZE_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Detector:
    """What `train_detector` returns for the paper's representations: H(x) of Eq. 6, and what scanning needs.

    Example:
        >>> detector.first(5).features
        5
    """

    representation: Representation
    angle: float  # θ of Eq. 4, in degrees.
    signed: bool
    window: Window
    weak: WeakClassifiers
    refinement: Float[np.ndarray, "inputs 4"]
    heights: Float[np.ndarray, " quantiles"]  # Of the training boxes, in pixels.
    rejection: float  # A window is dropped once its running sum is below this.

    @cached_property
    def cascade(self) -> Cascade:
        """The weak classifiers in stages, as the scan uses them."""
        return build_cascade(self.weak, self.rejection)

    @property
    def features(self) -> int:
        """The number of weak classifiers."""
        return len(self.weak.offsets)

    def first(self, features: int) -> "Detector":
        """The detector that stops after this many features."""
        if not 1 <= features <= self.features:
            raise UserError(f"cannot use {features} features of a model that has {self.features}.")
        return replace(self, weak=WeakClassifiers(*(array[:features] for array in self.weak)))

    def kind_counts(self) -> dict[str, int]:
        """How many features are G-HOG, RGB-HOG and II-HOG."""
        kinds = KINDS[self.representation]
        return {kind: int(self.weak.weights[:, list(used)].any(axis=(1, 2)).sum()) for kind, used in kinds.items()}

    @property
    def title(self) -> str:
        """A short name for tables and plots."""
        return f"{self.representation}, {self.features} features"

    def describe(self) -> str:
        """How many features are of each kind, for the message after training."""
        counts = self.kind_counts()
        camera = f", at an angle of {self.angle:g}°" if counts.get("intrinsic") else ""
        return "features " + ", ".join(f"{count} {kind}" for kind, count in counts.items()) + camera

    def size_prior(self, heights: Float[np.ndarray, " boxes"]) -> Float[np.ndarray, " boxes"]:
        """Added to H(x): near 0 for heights like those in training, down to −9.2 for any other."""

        def density(at: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
            return np.exp(-0.5 * (np.log(at[:, None] / self.heights) / _SIZE_BANDWIDTH) ** 2).mean(axis=1)

        return _SIZE_WEIGHT * np.log(density(heights) / density(self.heights).max() + _SIZE_FLOOR)
