"""One picture of a mask before and after a change. Browsers draw it, and `review` reads it back.

It is a PNG with a palette: red is added shadow, green is kept, blue is removed, and the rest is black.
"""

import io
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from jshadow.errors import UserError
from jshadow.io.decoding import decode
from jshadow.io.images import Mask

_BEFORE, _AFTER, _IGNORED = 1, 2, 4  # The bits of a palette index.
_PALETTE = bytes([0, 0, 0, 0, 0, 255, 255, 0, 0, 0, 255, 0]).ljust(3 * 256, b"\0")


class Changes(NamedTuple):
    """A mask before and after recovery."""

    before: Mask
    after: Mask
    ignored: Mask | None = None


def encode_changes(changes: Changes) -> bytes:
    """Both masks as one PNG, whose palette shows what was added and removed."""
    indices = changes.after * np.uint8(_AFTER) | changes.before
    if changes.ignored is not None:
        indices |= changes.ignored * np.uint8(_IGNORED)
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(file, "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()


def read_changes(path: Path) -> Changes:
    """Read a file that `encode_changes` made."""
    picture = decode(path)
    if picture.palette is None or picture.palette.tobytes() != _PALETTE:
        raise UserError(f"{path}: is not as `jshadow recover` wrote it. Delete it, and run that command again.")
    return Changes(*((picture.samples & bit) > 0 for bit in (_BEFORE, _AFTER, _IGNORED)))
