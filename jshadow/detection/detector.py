"""Shadow masks from Python."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jshadow.detection.masking import THRESHOLD, Masking
from jshadow.detection.predictors import Probability, load_predictor, photos_at_once
from jshadow.detection.tiles import MAX_TILE, MIN_TILE, RowReader, default_tile, predict_strips
from jshadow.errors import UserError
from jshadow.io.depth import check_white
from jshadow.io.images import Mask, Photo, PhotoSource, read_photo, resize
from jshadow.models.saved import open_finished


class Detector:
    """Finds the shadows in one photo at a time. Several threads may call it at once.

    Args:
        model: the word "shipped", or the folder of a run.
        backbone: a folder with DINOv2's weights, in place of the hub's.
        tile: predict overlapping tiles of this many pixels a side. Without it, only panoramas are tiled.
        white: the level of white in 16-bit and float files. Without it, each file's own samples decide.

    Example:
        >>> from jshadow.detection import Detector
        >>> Detector()("photo.jpg").shape
        (192, 256)
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "shipped",
        backbone: str | os.PathLike[str] | None = None,
        tile: int | None = None,
        white: float | None = None,
    ) -> None:
        if tile is not None and not MIN_TILE <= tile <= MAX_TILE:
            raise UserError(f"a tile has {MIN_TILE} to {MAX_TILE} pixels a side, not {tile}.")
        self.model, self.tile, self.white = open_finished(model), tile, check_white(white)
        self._predict = load_predictor(self.model, None if backbone is None else Path(backbone))

    def __call__(self, photo: PhotoSource, threshold: float = THRESHOLD) -> Mask:
        """True in shadow, at the size of the upright photo: a path, a PIL image or an RGB array."""
        return Masking(threshold).levels(self.probability(photo)) > 0

    def probability(self, photo: PhotoSource) -> Probability:
        """Each pixel's probability of shadow, as float32."""
        pixels = read_photo(photo, self.white)
        tile = self.tile or default_tile(pixels.shape)
        if tile is None or tile >= max(pixels.shape[:2]):
            return self._whole(pixels)
        probability, done = np.empty(pixels.shape[:2], np.float32), 0
        for strip in self.strips(lambda top, bottom: (pixels[top:bottom], None), pixels.shape, tile):
            probability[done : done + len(strip)] = strip
            done += len(strip)
        return probability

    def strips(self, read_rows: RowReader, shape: tuple[int, ...], tile: int) -> Iterator[Probability]:
        """The probability of a picture that is too large to hold, in strips from the top."""
        return predict_strips(self._whole, read_rows, shape, tile, photos_at_once(tile**2))

    def _whole(self, pixels: Photo) -> Probability:
        return resize(self._predict(pixels), pixels.shape)
