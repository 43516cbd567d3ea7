"""A trained semantic detector, and the scales at which it looks at frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jshadow.errors import UserError
from jshadow.models.dinov2_sizes import PATCH, WIDTH
from jshadow.objects.overlap import Boxes, box_sizes

LAYERS = (9, 12)  # The backbone's blocks whose tokens are used.
FEATURES = len(LAYERS) * WIDTH
OUTPUTS = 5  # The heat; the way to the box's centre (x, y), in box sizes; the log of its width and height in patches.

_BAND_SLACK = 2.5  # By this factor, an object may be too small or too large for a scale and still count there.


class Optics(NamedTuple):
    """How frames are shown to the backbone. Each scale serves one band of object heights."""

    columns: int  # Of a view, in patches.
    rows: int
    object_height: float  # In a view, in pixels, of an object in the middle of a band.
    band: float  # The ratio of a band's largest height to its smallest.

    @property
    def size(self) -> np.ndarray:
        """A view's width and height, in pixels."""
        return PATCH * np.array([self.columns, self.rows])

    def scales(self, low: float, high: float) -> Float[np.ndarray, " scales"]:
        """The fewest scales whose bands cover these heights in a frame."""
        count = max(1, int(np.ceil(np.log(high / low) / np.log(self.band) - 1e-6)))
        return self.object_height / np.geomspace(low, high, 2 * count + 1)[1::2]

    def in_band(self, boxes: Boxes) -> np.ndarray:
        """Which boxes, in a view's patches, are of a height to be found there."""
        ratios = PATCH * box_sizes(boxes)[:, 1] / self.object_height
        return np.abs(np.log(ratios)) <= np.log(self.band**0.5 * _BAND_SLACK)

    def patch_centres(self) -> Float[np.ndarray, "patches 2"]:
        """The (x, y) of each token, in patches."""
        return np.indices((self.rows, self.columns))[::-1].reshape(2, -1).T + 0.5


@dataclass(frozen=True, eq=False)
class SemanticDetector:
    """What `train_detector` returns for the `semantic` representation.

    Attributes:
        optics: the size of a view, and of objects in it.
        coefficients, bias: the linear map from a token to its heat and its box. The heat is 0 at the usual threshold.
        heights: quantiles of the training boxes' heights, in pixels.
        regs: the λ that were chosen for the heat and for the box, relative to the tokens' scatter.
        backbone_digest: of the weights that it was trained with.
        backbone: a folder with those weights. By default they come from the hub.

    Example:
        >>> from jshadow import objects
        >>> objects.SemanticDetector.representation
        'semantic'
    """

    optics: Optics
    coefficients: Float[np.ndarray, "features 5"]
    bias: Float[np.ndarray, "5"]
    heights: Float[np.ndarray, " quantiles"]
    regs: tuple[float, float]
    backbone_digest: str
    backbone: Path | None = None

    representation = title = "semantic"

    def first(self, features: int) -> "SemanticDetector":
        """Refuse: only a boosted detector can be cut short."""
        raise UserError(
            f"cannot use the first {features} features of a semantic model: only HOG's are boosted in turn."
        )

    def describe(self) -> str:
        """The chosen λ of both regressions, for the message after training."""
        return f"semantic, with λ = {self.regs[0]:g} and {self.regs[1]:g}"
