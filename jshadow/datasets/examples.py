"""One photo and its mask."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jshadow.datasets.mask_sets import mask_layer
from jshadow.formats.drawings.shapes import Drawing
from jshadow.formats.masks.convention import PLAIN, Convention
from jshadow.formats.masks.layer import Layer
from jshadow.io.alignment import fit_mask, mask_turn
from jshadow.io.images import Mask, Photo, read_turned_photo, turn


class Annotated(NamedTuple):
    """A photo and its mask in memory, upright and of one size."""

    photo: Photo
    mask: Mask
    ignored: Mask
    was_resized: bool


@dataclass(frozen=True)
class Example:
    """Where a photo and its mask are, and how to read the mask."""

    name: str  # The photo's path below its folder, without the extension.
    photo: Path
    mask: Path | None  # None for an unlabelled photo, which is read with every pixel ignored.
    convention: Convention = PLAIN
    drawing: Drawing | None = None  # If there is one, `mask` only names it.

    @property
    def files(self) -> list[Path]:
        """The files that the example is read from."""
        return [self.photo, self.drawing.file] if self.drawing else [self.photo, *filter(None, [self.mask])]

    def read(self) -> tuple[Photo, Mask]:
        """The upright photo, and its mask at the same size and orientation."""
        return self.read_all()[:2]

    def read_all(self) -> Annotated:
        """The photo, its mask, and the pixels that have no label."""
        if self.mask is None:
            photo = read_turned_photo(self.photo)[0]
            return Annotated(photo, np.zeros(photo.shape[:2], bool), np.ones(photo.shape[:2], bool), was_resized=False)
        return self.lay(self.layer())[0]

    def layer(self) -> Layer:
        """The mask's stored values, before they are read as shadow or not."""
        return mask_layer(Path(str(self.mask)), self.drawing, self.photo)

    def lay(self, layer: Layer) -> tuple[Annotated, int]:
        """`read_all`, given the decoded mask; and the EXIF orientation by which that was turned."""
        (photo, orientation), path = read_turned_photo(self.photo), Path(str(self.mask))
        mask, ignored = self.convention.read(layer)
        way = mask_turn(path, mask, photo.shape, orientation, lambda: photo)
        mask, ignored = turn(mask, way), turn(ignored, way)
        if mask.shape == photo.shape[:2]:
            return Annotated(photo, mask, ignored, was_resized=False), way
        mask, ignored = fit_mask(mask, photo.shape, path), fit_mask(ignored, photo.shape, path)
        return Annotated(photo, mask & ~ignored, ignored, was_resized=True), way
