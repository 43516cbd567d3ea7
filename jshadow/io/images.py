"""Photos as 8-bit RGB arrays, and the turning, resizing and writing of images."""

import os
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, Shaped, UInt8
from PIL import Image, PngImagePlugin

from jshadow.errors import UserError, note
from jshadow.io import decoding
from jshadow.io.decoding import Picture, decode, from_pillow
from jshadow.io.depth import find_white, to_eight_bits
from jshadow.io.outputs import atomic_path

Photo = UInt8[np.ndarray, "height width 3"]
Mask = Bool[np.ndarray, "height width"]
Size = tuple[int, int]  # Height and width.
PhotoSource = str | os.PathLike[str] | Image.Image | np.ndarray

_SAMPLES_FOR_WHITE = 200_000
_PNG_HEADER_BYTES = 33
_JPEG_SIDE = 65_500  # libjpeg's limit.
# OpenCV's code for the flip of each EXIF orientation. From 5 on, the picture is transposed first.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


def read_photo(source: PhotoSource, white: float | None = None) -> Photo:
    """8-bit RGB, upright by its EXIF tag. An array is grey, RGB or RGBA: uint8, uint16, or float in [0, 1]."""
    if isinstance(source, str | os.PathLike):
        return read_turned_photo(Path(source), white)[0]
    picture = from_pillow(source) if isinstance(source, Image.Image) else _from_array(np.asarray(source))
    is_fraction = isinstance(source, np.ndarray) and source.dtype.kind == "f"
    return turn(as_rgb(picture, 1 if is_fraction else white), picture.orientation)


def read_turned_photo(path: Path, white: float | None = None) -> tuple[Photo, int]:
    """The upright photo, and the EXIF orientation that made it so."""
    picture = decode(path)
    try:
        return turn(as_rgb(picture, white), picture.orientation), picture.orientation
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def check_photo(path: Path, white: float | None = None) -> tuple[Size, int]:
    """The size and the orientation of `read_turned_photo`, and its errors."""
    if decoding.is_whole_jpeg(path):
        shape, orientation = decoding.read_header(path)
        return turned_shape(shape, orientation), orientation
    photo, orientation = read_turned_photo(path, white)
    return photo.shape[:2], orientation


def as_rgb(picture: Picture, white: float | None = None) -> Photo:
    """`white` is for samples of more than 8 bits. Without it the file's stated depth decides, or else its samples."""
    if picture.palette is not None:
        return picture.palette.take(picture.samples, axis=0)
    pixels, stated = picture.samples, picture.bits and 2**picture.bits - 1
    if pixels.dtype != np.uint8:
        pixels = np.where(pixels == picture.no_data, 0, pixels) if picture.no_data else pixels
        step = 1 + int(np.sqrt(pixels.size / _SAMPLES_FOR_WHITE))
        pixels = to_eight_bits(pixels, white or stated or find_white(pixels[::step, ::step]))
    elif stated:
        pixels = to_eight_bits(pixels, stated)
    return np.ascontiguousarray(pixels) if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _from_array(pixels: Shaped[np.ndarray, "..."]) -> Picture:
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4))):
        raise UserError(f"a photo has shape (height, width) or (height, width, 1, 3 or 4), not {pixels.shape}.")
    if pixels.shape[0] * pixels.shape[1] > decoding.MAX_PIXELS:
        raise UserError(f"larger than the limit of {decoding.MAX_PIXELS // 10**6} megapixels.")
    if pixels.dtype != np.uint8:
        low, high, white = pixels.min(), pixels.max(), 1 if pixels.dtype.kind in "fb" else 65535
        if not 0 <= low <= high <= white:
            raise UserError(f"{pixels.dtype} pixels must lie in [0, {white}], but span [{low}, {high}].")
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] > 1 else pixels[..., 0]
    return Picture(pixels * np.uint8(255) if pixels.dtype == bool else pixels)


def turn(pixels: Shaped[np.ndarray, "height width *rgb"], orientation: int) -> Shaped[np.ndarray, "..."]:
    """The pixels as a viewer shows them, given their EXIF orientation."""
    if orientation != 1 and pixels.dtype != np.uint8:  # OpenCV lacks some types, but it can move their bytes.
        raw = np.ascontiguousarray(pixels).view(np.uint8).reshape(*pixels.shape[:2], -1)
        shape = turned_shape(pixels.shape, orientation)
        return turn(raw, orientation).reshape(*shape, -1).view(pixels.dtype).reshape(*shape, *pixels.shape[2:])
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels


def turn_back(pixels: Shaped[np.ndarray, "height width *rgb"], orientation: int) -> Shaped[np.ndarray, "..."]:
    """Undo `turn` for that EXIF orientation."""
    return turn(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def turned_shape(shape: tuple[int, ...], orientation: int) -> Size:
    """The height and width after `turn`."""
    return (shape[1], shape[0]) if orientation >= 5 else (shape[0], shape[1])


def fit_within(shape: tuple[int, ...], longest: int) -> Size:
    """The height and width of `shape`, scaled so that the longer is `longest`."""
    scale = longest / max(shape[:2])
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def resize(pixels: Shaped[np.ndarray, "..."], shape: tuple[int, ...]) -> Shaped[np.ndarray, "..."]:
    """Resize to (height, width): by area to shrink, bilinearly to enlarge. A boolean mask stays one."""
    height, width = shape[:2]
    if pixels.shape[:2] == (height, width):
        return pixels
    if pixels.dtype == bool:
        return resize(pixels * np.uint8(255), shape) > 127
    if pixels.ndim == 3 and pixels.shape[2] > 4:  # OpenCV averages at most four channels.
        return np.dstack([resize(pixels[..., :3], shape), resize(pixels[..., 3:], shape)])
    shrinks = height * width < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def stretch(pixels: Shaped[np.ndarray, "..."], shape: tuple[int, ...]) -> Shaped[np.ndarray, "..."]:
    """`resize` to other proportions. One side may shrink while the other grows, and OpenCV then averages neither."""
    shrunk = resize(pixels, (min(shape[0], pixels.shape[0]), min(shape[1], pixels.shape[1])))
    return resize(shrunk, shape)


def encode_png(pixels: UInt8[np.ndarray, "height width *rgb"]) -> bytes:
    """The content of a PNG file, from grey or RGB pixels."""
    # OpenCV's run-length default is several times faster than Pillow on masks.
    return _encode(".png", pixels)


def encode_jpeg(pixels: UInt8[np.ndarray, "height width *rgb"], quality: int) -> bytes:
    """The content of a JPEG file, from grey or RGB pixels."""
    return _encode(".jpg", pixels, cv2.IMWRITE_JPEG_QUALITY, quality)


def write_png(path: Path, pixels: UInt8[np.ndarray, "height width *rgb"]) -> None:
    """Write a PNG file atomically."""
    with atomic_path(path) as partial:
        partial.write_bytes(encode_png(pixels))


def write_probability(path: Path, levels: UInt8[np.ndarray, "height width"]) -> None:
    """A PNG with a tag, without which a map of zeros and ones would pass for a mask."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        content = encode_png(levels)
        file.write(content[:_PNG_HEADER_BYTES])
        PngImagePlugin.putchunk(file, b"tEXt", f"{decoding.PROBABILITY_TAG}\x00255".encode())
        file.write(content[_PNG_HEADER_BYTES:])


def write_jpeg(path: Path, pixels: UInt8[np.ndarray, "height width *rgb"], quality: int = 85) -> None:
    """Write a JPEG file atomically. A picture too large for the format is reduced, with a note."""
    if max(pixels.shape) > _JPEG_SIDE:
        note(f"A JPEG has at most {_JPEG_SIDE:,} pixels a side, so larger pictures are drawn at that size.")
        pixels = resize(pixels, fit_within(pixels.shape, _JPEG_SIDE))
    with atomic_path(path) as partial:
        partial.write_bytes(encode_jpeg(pixels, quality))


def _encode(suffix: str, pixels: UInt8[np.ndarray, "..."], *options: int) -> bytes:
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    is_encoded, encoded = cv2.imencode(suffix, stored, options)
    if not is_encoded:
        raise OSError(f"{pixels.shape[1]}×{pixels.shape[0]} pixels are more than the format's encoder takes")
    return encoded.tobytes()
