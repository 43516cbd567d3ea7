"""Masks as COLMAP reads them: `a.jpg.png`, black where it is to find no features."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from jshadow.formats.annotation import ClassNames, Files, Labelled
from jshadow.io.decoding import read_header
from jshadow.io.images import turn_back, write_png


def write(items: Sequence[Labelled], classes: ClassNames) -> Files:
    """A file for each photo."""
    return [(f"{item.name}.png", partial(_write_mask, item, classes)) for item in items]


def _write_mask(item: Labelled, classes: ClassNames, path: Path) -> None:
    orientation = read_header(item.photo)[1] if item.photo else 1  # COLMAP ignores the photo's EXIF rotation.
    write_png(path, turn_back(np.isin(item.labels(), list(classes), invert=True) * np.uint8(255), orientation))
