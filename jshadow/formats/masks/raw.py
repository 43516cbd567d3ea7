"""A mask's pixels, whatever form its file has."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8

from jshadow.formats.masks.values import NOISE
from jshadow.io.decoding import decode
from jshadow.io.depth import OVERSHOOT, to_eight_bits
from jshadow.io.images import turn


class RawMask(NamedTuple):
    """The values of a mask or stroke file, before they are given a meaning."""

    pixels: Shaped[np.ndarray, "height width *rgb"]  # Levels of any type, 8-bit colours, or a palette's indices.
    alpha: UInt8[np.ndarray, "height width"] | None = None  # None if it is the same everywhere, and not 0.
    palette: UInt8[np.ndarray, "256 3"] | None = None
    is_lossy: bool = False
    is_probability: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    def without_palette(self) -> "RawMask":
        """The same mask, with levels or colours in place of indices."""
        if self.palette is None:
            return self
        return self._replace(pixels=_grey_if_possible(self.palette.take(self.pixels, axis=0), 0), palette=None)

    def codes(self) -> Shaped[np.ndarray, "height width"]:
        """One number for each pixel. `colours_of` undoes this."""
        if self.pixels.ndim == 2:
            return self.pixels
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]

    def colours_of(self, codes: Shaped[np.ndarray, " n"]) -> Shaped[np.ndarray, "n 3"]:
        """The red, green and blue of each coded pixel value."""
        if self.palette is not None:
            return self.palette[codes]
        if self.pixels.ndim == 3:
            return np.ascontiguousarray(codes, np.uint32).view(np.uint8).reshape(-1, 4)[:, :3]
        return np.broadcast_to(codes[:, None], (len(codes), 3))


def read_raw(path: Path) -> RawMask:
    """The file's pixels, upright by its own EXIF tag."""
    picture = decode(path)
    pixels, alpha = picture.samples, picture.alpha
    if alpha is not None:
        alpha = as_colours(alpha)
    if alpha is not None and 0 < alpha.min() == alpha.max():
        alpha = None
    if pixels.ndim == 3:
        pixels = _grey_if_possible(pixels, NOISE * picture.is_lossy)
    if pixels.ndim == 3:
        pixels = as_colours(pixels)
    if pixels.dtype.kind == "f" and (is_missing := np.isnan(pixels)).any():
        pixels, alpha = np.where(is_missing, 0, pixels), ~is_missing * (np.uint8(255) if alpha is None else alpha)
    alpha = None if alpha is None else turn(np.ascontiguousarray(alpha), picture.orientation)
    pixels = turn(np.ascontiguousarray(pixels), picture.orientation)
    return RawMask(pixels, alpha, picture.palette, picture.is_lossy, picture.is_probability)


def as_colours(samples: Shaped[np.ndarray, "..."]) -> UInt8[np.ndarray, "..."]:
    """Deep colours in 8 bits. Unlike in a photo, the brightest pixel counts, since a mark may be small."""
    if samples.dtype == np.uint8:
        return samples
    high = float(np.nan_to_num(samples, posinf=0).max())
    if samples.dtype.kind == "f":
        return to_eight_bits(samples, 1 if high <= OVERSHOOT else max(high, 255))
    is_stretched = high % 257 == 0 and not (samples[::8, ::8] % np.uint16(257)).any()
    return to_eight_bits(samples, 65535 if is_stretched else 2 ** max(int(high).bit_length(), 8) - 1)


def runs(codes: Shaped[np.ndarray, "..."]) -> tuple[Shaped[np.ndarray, " runs"], Shaped[np.ndarray, " runs"]]:
    """The value and the length of each run of equal codes. A mask has few, so they are quick to sort and classify."""
    row = codes.ravel()
    is_bound = np.empty(len(row) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(row[1:], row[:-1], out=is_bound[1:-1])
    bounds = np.flatnonzero(is_bound)
    return row[bounds[:-1]], bounds[1:] - bounds[:-1]


def _grey_if_possible(pixels: Shaped[np.ndarray, "height width 3"], tint: int) -> Shaped[np.ndarray, "..."]:
    red, green, blue = cv2.split(pixels) if pixels.dtype == np.uint8 else np.moveaxis(pixels, 2, 0)
    if tint and pixels.dtype == np.uint8:
        is_grey = max(cv2.absdiff(red, green).max(), cv2.absdiff(blue, green).max()) <= tint
    else:
        is_grey = np.array_equal(red, green) and np.array_equal(blue, green)
    return green if is_grey else pixels
