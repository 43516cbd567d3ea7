"""One photo and its mask."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np

from jshadow.datasets.mask_set import MaskSource, read_source
from jshadow.formats.annotation import Annotation, Labelled, Original
from jshadow.formats.masks import PLAIN, Encoding
from jshadow.io.alignment import check_aspect, labels_turn, resize_labels
from jshadow.io.decoding import read_header
from jshadow.io.images import Mask, Photo, read_photo, read_turned_photo, turn, turn_back, turned_shape
from jshadow.io.outputs import file_digest
from jshadow.labels import SHADOW, LabelMap


@dataclass(frozen=True)
class Example:
    """Where a photo and its mask are, and how to read them."""

    name: str  # The photo's path below its folder, without the extension.
    photo: Path
    mask: Path | None  # The file that holds it. None for an unlabelled photo.
    encoding: Encoding = PLAIN
    annotation: Annotation | None = None  # What that file says of the photo, if it is a tool's export.
    white: float | None = None  # Of a photo of more than 8 bits, if the user has given it.

    @classmethod
    def of(cls, name: str, photo: Path, source: MaskSource, encoding: Encoding, white: float | None) -> "Example":
        """From an entry of a `MaskSet`."""
        if isinstance(source, Annotation):
            return cls(name, photo, source.file, encoding, source, white)
        return cls(name, photo, source, encoding, None, white)

    @property
    def photos_folder(self) -> Path:
        """The folder below which the photo has its name."""
        return self.photo.parents[self.name.count("/")]

    @property
    def files(self) -> list[Path]:
        """The files that the example is read from."""
        return [self.photo, self.mask] if self.mask else [self.photo]

    def load(self) -> tuple[Photo, LabelMap | None]:
        """The upright photo, and its labels at the same size and orientation."""
        photo, orientation = read_turned_photo(self.photo, self.white)
        return photo, self._aligned(photo.shape, orientation, lambda: photo)[0] if self.mask else None

    def labels(self) -> LabelMap | None:
        """The labels of `load`. The photo is decoded only if nothing else shows which way up they were drawn."""
        return self._aligned_by_header()[0] if self.mask else None

    def read(self) -> tuple[Photo, Mask]:
        """The upright photo, and where it has shadow."""
        photo, labels = self.load()
        return photo, np.zeros(photo.shape[:2], bool) if labels is None else labels == SHADOW

    def as_drawn(self) -> LabelMap:
        """The given labels, at their own size and the way up that they were drawn."""
        return read_source(self._source, self.encoding, self.photo)

    def mask_digest(self) -> str | None:
        """It changes whenever the given labels do, and not with another photo's in the same file."""
        if self.mask is None:
            return None
        content = self.as_drawn().tobytes() if self.annotation else f"{file_digest(self.mask)}{self.encoding}".encode()
        return hashlib.sha256(content).hexdigest()

    def labelled(self, labels: Callable[[], LabelMap]) -> Labelled:
        """For an export of new labels, which have the upright photo's size."""

        def revised() -> LabelMap:
            (before, drawn, way), after = self._aligned_by_header(), labels()
            changed = (before != after).view(np.uint8)
            changed, after = (resize_labels(turn_back(each, way), drawn.shape) for each in (changed, after))
            return np.where(changed, after, drawn)

        original = Original(self._source, self.encoding, revised) if self.mask else None
        return Labelled(self.name + self.photo.suffix, self.photo, labels, self.white, original)

    @property
    def _source(self) -> MaskSource:
        return self.annotation or cast(Path, self.mask)

    def _aligned_by_header(self) -> tuple[LabelMap, LabelMap, int]:
        shape, orientation = read_header(self.photo)
        photo = cache(lambda: read_photo(self.photo, self.white))
        return self._aligned(turned_shape(shape, orientation), orientation, photo)

    def _aligned(
        self, shape: tuple[int, ...], orientation: int, photo: Callable[[], Photo]
    ) -> tuple[LabelMap, LabelMap, int]:
        """The labels on the photo, those as drawn, and the EXIF orientation between the two."""
        drawn = self.as_drawn()
        way = labels_turn(self._source, drawn, shape, orientation, photo)
        check_aspect(turned_shape(drawn.shape, way), shape, self._source)
        return resize_labels(turn(drawn, way), shape), drawn, way
