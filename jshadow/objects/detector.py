"""A trained detector, and its file."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jshadow.data.tensors import read_tensors, write_tensors
from jshadow.errors import UserError
from jshadow.objects.boosting import LEVELS, WeakClassifiers
from jshadow.objects.cascade import Cascade, build_cascade
from jshadow.objects.hog import BINS, BLOCK, KINDS, LENGTH, Representation, kind_channels
from jshadow.objects.pyramid import CANVAS, Window

FORMAT = "jshadow-objects"
VERSION = 1

_SIZE_BANDWIDTH = 0.15  # Of the density of log heights.
_SIZE_FLOOR = 0.01
_SIZE_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Detector:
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
        return build_cascade(self.weak, self.rejection)

    @property
    def features(self) -> int:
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

    def size_prior(self, heights: Float[np.ndarray, " boxes"]) -> Float[np.ndarray, " boxes"]:
        """Added to H(x): near 0 for heights like those in training, down to −9.2 for any other."""

        def density(at: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
            return np.exp(-0.5 * (np.log(at[:, None] / self.heights) / _SIZE_BANDWIDTH) ** 2).mean(axis=1)

        return _SIZE_WEIGHT * np.log(density(heights) / density(self.heights).max() + _SIZE_FLOOR)


def smallest_height(heights: Float[np.ndarray, " quantiles"]) -> float:
    """Where scanning starts by default: a little below all but the smallest training boxes."""
    return float(np.quantile(heights, 0.05)) / 1.25


def save_detector(path: Path | str, detector: Detector) -> None:
    arrays = {**detector.weak._asdict(), "refinement": detector.refinement, "heights": detector.heights}
    names = ("representation", "angle", "signed", "window", "rejection")
    header = {"version": VERSION, **{name: getattr(detector, name) for name in names}}
    write_tensors(Path(path), arrays, {FORMAT: json.dumps(header)})


def load_detector(path: Path | str) -> Detector:
    if not Path(path).is_file():
        raise UserError(f"{path}: no such model file. `jshadow objects train` makes one.")
    arrays, metadata = read_tensors(Path(path))
    try:
        header = json.loads(metadata[FORMAT])
        if header["version"] != VERSION:
            raise UserError(
                f"{path}: has format version {header['version']}, and this jshadow reads {VERSION}. "
                "Upgrade jshadow, or train again."
            )
        detector = Detector(
            header["representation"],
            float(header["angle"]),
            bool(header["signed"]),
            Window(*map(float, header["window"])),
            WeakClassifiers(*(arrays[name] for name in WeakClassifiers._fields)),  # type: ignore[arg-type]
            arrays["refinement"],
            arrays["heights"],
            float(header["rejection"]),
        )
        _check(detector)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UserError(f"{path}: damaged, or not a model from `jshadow objects train` ({error}).") from error
    return detector


def _check(detector: Detector) -> None:
    """JAX clamps an index that is out of bounds, so a damaged model would otherwise give quiet nonsense."""
    columns, rows = detector.window.cells
    count, channels = detector.features, kind_channels(detector.representation).shape[1]
    arrays = (*detector.weak, detector.refinement)
    shapes = [(count, 2), (count, channels, LENGTH), (count,), (count, LEVELS), (rows * columns * BINS + 1, 4)]
    if not count or [array.shape for array in arrays] != shapes or max(rows, columns) > CANVAS:
        raise ValueError("its arrays have the wrong shapes")
    positions, heights = np.asarray(detector.weak.positions), detector.heights
    if not (
        all(np.isfinite(array).all() for array in (*arrays, heights, detector.angle))
        and min(*detector.window, heights.min()) > 0
        and ((positions >= 0) & (positions + BLOCK <= (rows, columns))).all()
    ):
        raise ValueError("it holds values that are out of range")
