"""From a probability to a mask: the threshold, the margin that inpainting wants, and a picture of the result."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import UInt8

from jshadow.detection.predictors import Probability
from jshadow.errors import UserError
from jshadow.io.images import Mask, Photo

THRESHOLD = 0.5
TINT = np.array([255, 0, 160])
MAX_MARGIN = 1000  # Pixels, of growing and of feathering each.


@dataclass(frozen=True)
class Masking:
    """Shadow is where the probability exceeds `threshold`, and up to `grow` pixels around that.

    Over `feather` further pixels the mask fades out, so that feathering never uncovers any shadow.
    """

    threshold: float = THRESHOLD
    grow: int = 0
    feather: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise UserError(f"the threshold must lie between 0 and 1, not at {self.threshold}.")
        if not (0 <= self.grow <= MAX_MARGIN and 0 <= self.feather <= MAX_MARGIN):
            raise UserError(f"grow and feather take 0 to {MAX_MARGIN} pixels, not {self.grow} and {self.feather}.")

    @property
    def margin(self) -> int:
        """How far a pixel's probability reaches."""
        return self.grow + self.feather

    def levels(self, probability: Probability) -> UInt8[np.ndarray, "height width"]:
        """255 in shadow, 0 outside, and greys in the feathered rim."""
        is_shadow = probability > self.threshold
        if not (self.margin and is_shadow.any()):
            return is_shadow * np.uint8(255)
        distance = cv2.distanceTransform((~is_shadow).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        if not self.feather:
            return (distance <= self.grow) * np.uint8(255)
        cover = (self.margin + 1 - distance) / (self.feather + 1)
        return cv2.convertScaleAbs(cover.clip(0, 1), alpha=255)


PLAIN_MASKS = Masking()


def overlay(photo: Photo, mask: Mask) -> Photo:
    """The photo with its shadows tinted."""
    tinted = cv2.transform(photo, np.column_stack([0.6 * np.eye(3), 0.4 * TINT]))
    return cv2.copyTo(photo, (~mask).view(np.uint8), tinted)
