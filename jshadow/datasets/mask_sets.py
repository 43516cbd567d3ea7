"""Where a set's masks are: a folder of images, an annotation tool's export, or the output of `recover`."""

from pathlib import Path
from typing import NamedTuple

from jshadow.data.recovered import recovery_around
from jshadow.datasets.finding import find_drawings, photo_name
from jshadow.datasets.pairing import Folder
from jshadow.errors import UserError
from jshadow.formats.drawings.shapes import IGNORED_LEVEL, SHADOW_LEVEL, Drawing
from jshadow.formats.masks.deciding import MaskValues
from jshadow.formats.masks.layer import Layer, read_layer
from jshadow.io.decoding import MASK_SUFFIXES, read_header
from jshadow.io.images import turned_shape


class MaskSet(NamedTuple):
    """The masks of a dataset, whether they are images or drawings."""

    folder: Folder
    values: MaskValues  # For the layers.
    drawings: dict[Path, Drawing]  # Empty for masks that are images.


def open_masks(source: Path, photos: Path | None, values: MaskValues) -> MaskSet:
    """Find the masks in a folder of images, a labelling tool's export or a recovery folder."""
    if recovery := recovery_around(source):
        return MaskSet(Folder(recovery.masks), values._replace(ignore=values.ignore or recovery.ignore_value), {})
    drawings = find_drawings(source, photos, values)
    if drawings is None:
        return MaskSet(Folder(source, MASK_SUFFIXES), values, {})
    ignore = str(IGNORED_LEVEL) if any(drawing.ignored for drawing in drawings.values()) else None
    files = [(photo_name(drawing), path) for path, drawing in drawings.items()]
    return MaskSet(Folder(source, files=files), MaskValues(str(SHADOW_LEVEL), ignore, True), drawings)


def mask_layer(mask: Path, drawing: Drawing | None, photo: Path | None) -> Layer:
    """The stored values of a mask file, or those of the drawing that stands for it."""
    if drawing is None:
        return read_layer(mask)
    if drawing.size is None and photo is None:
        raise UserError(f"{drawing.file}: does not state its photo's size. Give the photos with --images.")
    return drawing.layer(drawing.size or turned_shape(*read_header(Path(str(photo)))))
