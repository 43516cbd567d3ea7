"""The one reader of photos, and the listing, resizing and writing of images."""

import os
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from jshadow.data.outputs import atomic_path
from jshadow.errors import UserError

Photo = UInt8[np.ndarray, "height width 3"]
PhotoSource = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
IMAGE_SUFFIXES = frozenset(
    [".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"]
)
# Listed although they cannot be read, so that they are reported rather than skipped in silence.
_PHONE_SUFFIXES = frozenset([".heic", ".heif"])


def find_images(folder: Path) -> list[Path]:
    """Every image below `folder`, sorted. Hidden files and other kinds of file are passed over."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder.")
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in IMAGE_SUFFIXES | _PHONE_SUFFIXES)


def open_image(path: Path) -> Image.Image:
    """Decode a file as it is stored, without turning it upright."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            image.getexif()  # A TIFF's tags are read from the open file.
            return image
    except Image.DecompressionBombError as error:
        raise UserError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise UserError(f"{path}: not a readable image. Save it as JPEG, PNG, TIFF, WebP or BMP.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error}).") from error


def exif_orientation(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def upright(image: Image.Image) -> Image.Image:
    return image if exif_orientation(image) == 1 else ImageOps.exif_transpose(image)


def read_photo(source: PhotoSource) -> Photo:
    """8-bit RGB, upright by its EXIF tag. An array is grey, RGB or RGBA: uint8, uint16, or float in [0, 1]."""
    if isinstance(source, str | os.PathLike):
        image = open_image(Path(source))
        try:
            return read_photo(image)
        except UserError as error:
            raise UserError(f"{source}: {error}") from error
    if isinstance(source, Image.Image):
        image = upright(source)
        # Pillow would clip deep greys to 255 instead of scaling them.
        keep = image.mode in ("RGB", "F") or image.mode.startswith("I")
        source = np.asarray(image if keep else image.convert("RGBA"))
    return _as_rgb(np.asarray(source))


def _as_rgb(pixels: Shaped[np.ndarray, "..."]) -> Photo:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise UserError(f"a photo has shape (height, width) or (height, width, 1, 3 or 4), not {pixels.shape}.")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise UserError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels.")
    if pixels.dtype != np.uint8:
        low, high = pixels.min(), pixels.max()
        is_deep = pixels.dtype.itemsize == 2 or high > 255
        white = 1 if pixels.dtype.kind in "fb" else 65535 if is_deep else 255
        if not 0 <= low <= high <= white:
            raise UserError(f"{pixels.dtype} pixels must lie in [0, {white}], but span [{low}, {high}].")
        pixels = (pixels * np.float32(255 / white)).round().astype(np.uint8)
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] > 1 else pixels.repeat(3, axis=2))


def fit_within(shape: tuple[int, ...], longest: int) -> tuple[int, int]:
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
    shrinks = height * width < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def write_png(path: Path, pixels: UInt8[np.ndarray, "height width *rgb"]) -> None:
    # OpenCV's run-length default is several times faster than Pillow on masks.
    _write_encoded(path, ".png", pixels)


def write_jpeg(path: Path, pixels: UInt8[np.ndarray, "height width *rgb"], quality: int = 85) -> None:
    _write_encoded(path, ".jpg", pixels, cv2.IMWRITE_JPEG_QUALITY, quality)


def _write_encoded(path: Path, suffix: str, pixels: UInt8[np.ndarray, "..."], *options: int) -> None:
    _, encoded = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels, options)
    with atomic_path(path) as partial:
        partial.write_bytes(encoded.tobytes())
