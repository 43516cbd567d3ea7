"""Label maps as a workspace's files: masks for people and programs, exact copies, and pictures of changes."""

import io
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from jshadow.errors import UserError
from jshadow.formats.masks import Encoding, MaskValues, infer_labels
from jshadow.formats.masks.raw import read_raw, runs
from jshadow.formats.masks.values import colour_of
from jshadow.io.alignment import check_aspect, resize_labels
from jshadow.io.decoding import decode
from jshadow.labels import SHADOW, VOID, LabelMap

# The picture of changes has a palette: red is added shadow, green is kept, blue is removed, and the rest is black.
BEFORE, AFTER, UNLABELLED = 1, 2, 4  # The bits of its indices.
_CHANGES_PALETTE = bytes([0, 0, 0, 0, 0, 255, 255, 0, 0, 0, 255, 0] * 2).ljust(3 * 256, b"\0")


def read_mask(path: Path, encoding: Encoding, shape: tuple[int, ...]) -> LabelMap:
    """A mask at its photo's `shape`. Only if a paint program has brought in other values is their meaning inferred."""
    raw, own = read_raw(path), {colour_of(value) for value, _ in encoding.classes}
    if raw.alpha is None and all(tuple(colour) in own for colour in raw.colours_of(np.unique(runs(raw.codes())[0]))):
        labels = encoding.decode(raw)
    else:
        try:
            labels = infer_labels(path, MaskValues(ignore=encoding.void_value))
        except UserError as error:
            values = ", ".join(value for value, _ in encoding.classes)
            raise UserError(
                f"{path}: holds other values than {values}, whose meaning is unclear. Repaint it."
            ) from error
    check_aspect(labels.shape, shape, path)
    return resize_labels(labels, shape)


def read_copy(path: Path) -> LabelMap | None:
    """An exact copy of a label map, as `encode_png` wrote it, or None if there is none."""
    return decode(path).samples if path.exists() else None


def encode_changes(before: LabelMap, after: LabelMap) -> bytes:
    """Both masks as one PNG, which browsers draw."""
    bits = np.zeros((2, 256), np.uint8)
    bits[0, SHADOW], bits[0, VOID], bits[1, SHADOW] = BEFORE, UNLABELLED, AFTER
    image, file = Image.fromarray(cv2.bitwise_or(cv2.LUT(before, bits[0]), cv2.LUT(after, bits[1]))), io.BytesIO()
    image.putpalette(_CHANGES_PALETTE)
    image.save(file, "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()
