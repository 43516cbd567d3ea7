"""A detector's file: safetensors with a checksum, and a JSON header in its metadata."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from jshadow.errors import UserError
from jshadow.io.tensors import Arrays, read_tensors, write_tensors
from jshadow.objects.boosting import LEVELS, WeakClassifiers
from jshadow.objects.detector import Detector
from jshadow.objects.hog import BINS, BLOCK, LENGTH, kind_channels
from jshadow.objects.pyramid import CANVAS, Window
from jshadow.objects.semantic.detector import FEATURES, OUTPUTS, Optics, SemanticDetector

FORMAT = "jshadow-objects"
HOG_VERSION, SEMANTIC_VERSION = 1, 2

_MOST_PATCHES = 128  # Along a view's side. Training makes far fewer.


def save_detector(path: Path | str, detector: Detector | SemanticDetector) -> None:
    """Write a detector to one file, atomically.

    Args:
        path: the file.
        detector: from `train_detector`.

    Example:
        >>> from jshadow.objects import load_detector, save_detector
        >>> save_detector("rings.model", detector)
        >>> load_detector("rings.model").representation
        'fused'
    """
    if isinstance(detector, SemanticDetector):
        version, names = SEMANTIC_VERSION, ["representation", "optics", "regs", "backbone_digest"]
        arrays: dict[str, Any] = {"coefficients": detector.coefficients, "bias": detector.bias}
    else:
        version, names = HOG_VERSION, ["representation", "angle", "signed", "window", "rejection"]
        arrays = {**detector.weak._asdict(), "refinement": detector.refinement}
    header = {"version": version, **{name: getattr(detector, name) for name in names}}
    write_tensors(Path(path), {**arrays, "heights": detector.heights}, {FORMAT: json.dumps(header)})


def load_detector(path: Path | str, backbone: Path | None = None) -> Detector | SemanticDetector:
    """Read a file of `save_detector` or `jshadow objects train`.

    Args:
        path: the file.
        backbone: for a semantic detector, a folder with DINOv2's weights. By default they come from the hub.

    Returns:
        The detector. A damaged file raises `UserError`.

    Example:
        >>> from jshadow.objects import load_detector, save_detector
        >>> save_detector("rings.model", detector)
        >>> load_detector("rings.model").features == detector.features
        True
    """
    if not Path(path).is_file():
        raise UserError(f"{path}: no such model file. `jshadow objects train` makes one.")
    arrays, metadata = read_tensors(Path(path))
    try:
        header = json.loads(metadata[FORMAT])
        if header["version"] not in (HOG_VERSION, SEMANTIC_VERSION):
            raise UserError(
                f"{path}: has format version {header['version']}, and this jshadow reads {HOG_VERSION} and "
                f"{SEMANTIC_VERSION}. Upgrade jshadow, or train again."
            )
        if not all(np.isfinite(array).all() for array in arrays.values()) or arrays["heights"].min() <= 0:
            raise ValueError("it holds values that are out of range")
        return _hog(header, arrays) if header["version"] == HOG_VERSION else _semantic(header, arrays, backbone)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UserError(f"{path}: damaged, or not a model from `jshadow objects train` ({error}).") from error


def _hog(header: dict[str, Any], arrays: Arrays) -> Detector:
    detector = Detector(
        representation=header["representation"],
        angle=float(header["angle"]),
        signed=bool(header["signed"]),
        window=Window(*map(float, header["window"])),
        weak=WeakClassifiers(*(arrays[name] for name in WeakClassifiers._fields)),  # type: ignore[arg-type]
        refinement=arrays["refinement"],
        heights=arrays["heights"],
        rejection=float(header["rejection"]),
    )
    # JAX clamps an index that is out of bounds, so a damaged model would otherwise give quiet nonsense.
    columns, rows = detector.window.cells
    count, channels = detector.features, kind_channels(detector.representation).shape[1]
    shapes = [(count, 2), (count, channels, LENGTH), (count,), (count, LEVELS), (rows * columns * BINS + 1, 4)]
    if (
        not count
        or [part.shape for part in (*detector.weak, detector.refinement)] != shapes
        or max(rows, columns) > CANVAS
    ):
        raise ValueError("its arrays have the wrong shapes")
    positions = np.asarray(detector.weak.positions)
    is_in_window = ((positions >= 0) & (positions + BLOCK <= (rows, columns))).all()
    if not (is_in_window and np.isfinite(detector.angle) and min(detector.window) > 0):
        raise ValueError("it holds values that are out of range")
    return detector


def _semantic(header: dict[str, Any], arrays: Arrays, backbone: Path | None) -> SemanticDetector:
    columns, rows, object_height, band = header["optics"]
    optics = Optics(int(columns), int(rows), float(object_height), float(band))
    if (arrays["coefficients"].shape, arrays["bias"].shape) != ((FEATURES, OUTPUTS), (OUTPUTS,)):
        raise ValueError("its arrays have the wrong shapes")
    if not (min(optics) > 1 and max(optics.columns, optics.rows) <= _MOST_PATCHES and np.isfinite(optics).all()):
        raise ValueError("it holds values that are out of range")
    heat_reg, box_reg = map(float, header["regs"])
    return SemanticDetector(
        optics=optics,
        coefficients=arrays["coefficients"],
        bias=arrays["bias"],
        heights=arrays["heights"],
        regs=(heat_reg, box_reg),
        backbone_digest=str(header["backbone_digest"]),
        backbone=backbone,
    )
