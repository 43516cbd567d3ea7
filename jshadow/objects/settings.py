"""What can be chosen in training an object detector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from jshadow.errors import UserError
from jshadow.objects.hog import KINDS, Representation

MAX_SAMPLES = 30_000
MAX_FEATURES = 5000


@dataclass(frozen=True)
class Settings:
    """The settings of `train_detector`.

    Attributes:
        representation: `gray`, `rgb` or `intrinsic` HOG, all three `fused`, or a backbone's `semantic` tokens.
        features: how many weak classifiers HOG's detector has.
        samples: distorted copies to learn from: by default 3,000 of the objects for HOG, and 256 of the frames for
            `semantic`.
        angle: the camera's invariant angle θ in degrees, for HOG. By default it is estimated from the frames.
        signed: whether HOG's bins span 360° or 180°. By default that is chosen from the objects.
        shadow_share: the share of the copies that get a simulated shadow.
        seed: of every random choice.
        backbone: a folder with DINOv2's weights, for `semantic`. By default they come from the hub.

    Example:
        >>> from jshadow.objects import Settings
        >>> Settings("semantic").shadow_share
        0.6
    """

    representation: Representation | Literal["semantic"] = "fused"
    features: int = 200
    samples: int | None = None
    angle: float | None = None
    signed: bool | None = None
    shadow_share: float = 0.6
    seed: int = 0
    backbone: Path | None = None

    def __post_init__(self) -> None:
        if self.representation not in (*KINDS, "semantic"):
            raise UserError(f"the representation is {', '.join(KINDS)} or semantic, not {self.representation!r}.")
        if self.angle is not None and not np.isfinite(self.angle):
            raise UserError(f"the angle must be a number of degrees, not {self.angle}.")
        for name, low, high in (("features", 1, MAX_FEATURES), ("samples", 10, MAX_SAMPLES), ("shadow_share", 0, 1)):
            if getattr(self, name) is not None and not low <= getattr(self, name) <= high:
                raise UserError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")


DEFAULTS = Settings()
