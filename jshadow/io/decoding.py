"""The one decoder of image files. It gives a file's samples as they are stored, for photos and masks alike."""

import io
import math
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from jshadow.errors import UserError, note, require
from jshadow.io.reading import plain_file, reading

MAX_PIXELS = 150_000_000
MAX_SAMPLES = 8 * MAX_PIXELS  # Of all bands.
# A PNG's text key or a TIFF's description: the file's levels are 255ths, however small they all are.
PROBABILITY_TAG = "jshadow:probability"

# Pillow's names. Its other plugins stay unused: one of them would run Ghostscript.
_FORMATS = {
    "JPEG": (".jfif", ".jpe", ".jpeg", ".jpg", ".mpo"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "HEIF": (".heic", ".heif", ".hif"),
    "AVIF": (".avif",),
    "JPEG2000": (".j2k", ".jp2"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".pbm", ".pgm", ".pnm", ".ppm"),
    "TGA": (".tga",),
}
IMAGE_SUFFIXES = frozenset(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
MASK_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
_LOSSY = frozenset(["AVIF", "HEIF", "JPEG", "MPO"])
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_CODESTREAM = b"\xff\x4f\xff\x51"  # JPEG 2000's starts with the picture's size.
_JPEG_2000_STARTS = (b"\0\0\0\x0cjP  ", _CODESTREAM)
_ARRAY_START = b"\x93NUMPY"
_JPEG_END = b"\xff\xd9"
_NOT_JPEG = re.compile(rb"\xff+[^\x00\xc4\xd0-\xd7\xda\xdb\xdd\xff]")  # A marker that has no place among the scans.


class Picture(NamedTuple):
    """An image as its file stores it, before anything is converted."""

    samples: Shaped[np.ndarray, "height width *rgb"]  # Of any type and range. With a palette, its indices.
    alpha: Shaped[np.ndarray, "height width"] | None = None
    palette: UInt8[np.ndarray, "256 3"] | None = None
    orientation: int = 1  # The EXIF tag, which is not applied yet.
    bits: int | None = None  # Of a sample, where the file says that it has fewer than its type.
    no_data: float | None = None
    is_lossy: bool = False
    is_probability: bool = False


def decode(path: Path) -> Picture:
    """Read an image or a NumPy array, whose format is told by the file's content."""
    with _opened(path) as file:
        start = file.peek()
        if start.startswith(_TIFF_STARTS):
            return _decode_tiff(file, path)
        if start.startswith(_JPEG_2000_STARTS):
            return _decode_jpeg_2000(file, path)
        if start.startswith(_ARRAY_START):
            return _decode_array(path)
        return _decode_with_pillow(file, path)


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The height and width as stored, and the EXIF orientation, without decoding."""
    with _opened(path) as file:
        start = file.peek()
        if start.startswith(_TIFF_STARTS):
            import tifffile  # Only here, since it loads imagecodecs.

            page = tifffile.TiffFile(file).pages.first
            return (page.imagelength, page.imagewidth), _valid_orientation(page.tags.valueof("Orientation"))
        if start.startswith(_JPEG_2000_STARTS):
            return _jpeg_2000_header(file)[:2], 1
        if start.startswith(_ARRAY_START):
            return _open_array(path).shape[:2], 1
        image = _open_with_pillow(file)
        return (image.height, image.width), _orientation(image)


def is_whole_jpeg(path: Path) -> bool:
    """Whether it is a JPEG that decodes. At an eighth of its size and in grey, that takes half as long to learn."""
    with _opened(path) as file:
        if not file.peek().startswith(b"\xff\xd8"):
            return False
        content = file.read()
        check_size(*Image.open(file, formats=["JPEG"]).size[::-1])
        reduced = cv2.IMREAD_REDUCED_GRAYSCALE_8 | cv2.IMREAD_IGNORE_ORIENTATION
        return content.endswith(_JPEG_END) and cv2.imdecode(np.frombuffer(content, np.uint8), reduced) is not None


def from_pillow(image: Image.Image) -> Picture:
    """Load an opened image, keeping its depth, palette and alpha."""
    image.load()
    picture = Picture(np.empty(0), orientation=_orientation(image), is_lossy=image.format in _LOSSY)
    if image.mode == "P":
        entries = image.crop((0, 0, 256, 1))  # It keeps the palette and its transparency.
        entries.putdata(range(256))
        colours, indices = np.asarray(entries.convert("RGBA"))[0], np.asarray(image)
        alpha = cv2.LUT(indices, colours[:, 3].copy()) if image.has_transparency_data else None
        return picture._replace(samples=indices, alpha=alpha, palette=colours[:, :3])
    if image.mode.startswith(("I", "F")) or (image.mode in ("L", "RGB") and not image.has_transparency_data):
        return picture._replace(samples=np.asarray(image))
    if image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"))
        return picture._replace(samples=cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), alpha=cv2.extractChannel(rgba, 3))
    return picture._replace(samples=np.asarray(image.convert("L" if image.mode == "1" else "RGB")))


def check_size(height: int, width: int) -> tuple[int, int]:
    """The size, if a picture may have it."""
    if min(height, width) < 1:
        raise ValueError(f"its size, {width}×{height}, holds no pixel")
    if height * width > MAX_PIXELS:
        raise ValueError(f"its size, {width}×{height}, is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return height, width


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    with reading(path, "cannot be read ({})"), plain_file(path).open("rb") as file:
        try:
            yield file
        except Image.DecompressionBombError as error:
            raise UserError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from error
        except UnidentifiedImageError as error:
            raise UserError(f"{path}: not a readable image. Save it as JPEG, PNG, TIFF, WebP or BMP.") from error


def _open_with_pillow(file: io.BufferedReader) -> ImageFile.ImageFile:
    if is_heif := file.peek()[4:8] == b"ftyp" and not file.peek()[8:].startswith(b"avi"):
        require("pi_heif", "pi-heif", f"{file.name}: HEIC photos").register_heif_opener()
    return Image.open(file, formats=[name for name in _FORMATS if name != "HEIF" or is_heif])


def _decode_with_pillow(file: io.BufferedReader, path: Path) -> Picture:
    image = _open_with_pillow(file)
    check_size(image.height, image.width)
    if image.format != "MPO" and getattr(image, "is_animated", False):  # A camera's further frames are previews.
        note(f"{path}: holds several pictures, of which the first is read.")
    is_deep_colour = image.format == "PNG" and image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args)
    pixels_start = file.tell()
    if (image.format, image.mode) == ("JPEG", "RGB") and (content := path.read_bytes()).endswith(_JPEG_END):
        # The same pixels as Pillow's, whose copying holds the GIL for a tenth of all that recovery does.
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is not None:
            return Picture(pixels, orientation=_orientation(image), is_lossy=True)
    try:
        picture = from_pillow(image)
    except OSError:
        is_jpeg = image.format in ("JPEG", "MPO")
        if not is_jpeg or (completed := _without_end_marker(path.read_bytes(), pixels_start)) is None:
            raise
        picture = completed
    if is_deep_colour:  # Pillow keeps only the high byte, which is blank in masks and in photos of 8 to 14 bits.
        samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        picture = picture._replace(samples=np.asarray(samples)[..., 2::-1])
    is_lossy_webp = image.format == "WEBP" and b"VP8L" not in path.read_bytes()
    return picture._replace(is_lossy=picture.is_lossy or is_lossy_webp, is_probability=PROBABILITY_TAG in image.info)


def _without_end_marker(content: bytes, pixels_start: int) -> Picture | None:
    """The JPEG, if its marker is all that it lacks: then it does not matter what is put before the marker."""
    if trailer := _NOT_JPEG.search(content, pixels_start):  # Phones append a video or a depth map.
        content = content[: trailer.start()]
    first, second = (
        from_pillow(Image.open(io.BytesIO(content + filler * 64 + _JPEG_END), formats=["JPEG"]))
        for filler in (b"\x00", b"\xaa")
    )
    return first if np.array_equal(first.samples, second.samples) else None


def _orientation(image: Image.Image) -> int:
    try:
        # The PNG plugin's own method would decode the pixels, to look behind them.
        return _valid_orientation(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    except (SyntaxError, ValueError):  # Not EXIF at all, so no viewer turns the photo either.
        return 1


def _valid_orientation(value: object) -> int:
    return next((number for number in range(1, 9) if value in (number, str(number), bytes([number]))), 1)


def _jpeg_2000_header(file: io.BufferedReader) -> tuple[int, int, int, int]:
    """The height, the width, the number of bands and their bits."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        right, bottom, left, top, bands, depth = struct.unpack_from(">8x4I16xHB", content, content.find(_CODESTREAM))
    return bottom - top, right - left, bands, (depth & 0x7F) + 1


def _decode_jpeg_2000(file: io.BufferedReader, path: Path) -> Picture:
    """Pillow refuses the bands that GDAL writes, and keeps only the high byte of deep colours."""
    height, width, bands, bits = _jpeg_2000_header(file)
    _check_bands(math.prod(check_size(height, width)) * bands)
    samples = require("imagecodecs", "imagecodecs", f"{path}: JPEG 2000 files").jpeg2k_decode(file.read())
    samples, alpha = _split_bands(samples, bands in (2, 4), path) if samples.ndim == 3 else (samples, None)
    return Picture(samples, alpha, bits=stated_bits(bits))


def stated_bits(bits: int) -> int | None:
    """A file's depth, if it shows where white is. Sentinel-2's files state 15 bits, and do not fill them."""
    return bits if 1 < bits < 15 and bits != 8 else None


def _check_bands(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise ValueError(f"its bands hold more than the limit of {MAX_SAMPLES // 10**6} million samples")


def _open_array(path: Path) -> Any:
    stored = np.load(path, mmap_mode="r", allow_pickle=False)
    samples = stored.squeeze() if stored.ndim > 2 else stored  # Networks leave axes of length 1.
    if samples.dtype.kind not in "buif" or not (samples.ndim == 2 or samples.shape[2:] == (3,)):
        raise ValueError(f"a mask is an array of numbers of shape (height, width), not {stored.dtype} {stored.shape}")
    check_size(*samples.shape[:2])
    return samples


def _decode_array(path: Path) -> Picture:
    samples = _open_array(path)
    native = np.float32 if samples.dtype == np.float16 else samples.dtype.newbyteorder("=")
    return Picture(samples * np.uint8(255) if samples.dtype == bool else np.array(samples, native, order="C"))


def _decode_tiff(file: io.BufferedReader, path: Path) -> Picture:
    import tifffile

    tiff = tifffile.TiffFile(file)
    page, series = tiff.pages.first, tiff.series[0]
    check_size(page.imagelength, page.imagewidth)
    if page.is_reduced:
        raise ValueError("it starts with a preview, as a camera's raw file does: develop it first")
    if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
        file.seek(0)
        return _decode_with_pillow(file, path)  # It converts palettes, CMYK and the like.
    # Bands may be stored as pages: by ImageJ, or from an array that was saved without its meaning.
    are_pages_bands = series.axes == "CYX" or (series.axes == "QYX" and min(series.shape) > 2)
    source = series if are_pages_bands else page
    _check_bands(source.size)
    pictures = [each for each in tiff.series if not each.keyframe.is_mask]  # GDAL marks missing data in such a page.
    if not are_pages_bands and (len(series) > 1 or len(pictures) > 1):
        note(f"{path}: holds several pictures, of which the first is read.")
    if any(_is_cut_short(each, tiff.filehandle.size) for each in (series if are_pages_bands else [page])):
        raise ValueError("it ends before all its pixels")
    samples = source.asarray()
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    if samples.ndim > 3 or samples.dtype.kind not in "uif":
        raise ValueError(f"{samples.dtype} samples of shape {samples.shape} are no picture")
    alpha = None
    if samples.ndim == 3:
        band_axis = int(np.argmin(samples.shape)) if source.axes == "QYX" else source.axes.index("Y") - 1
        has_alpha = bool(page.extrasamples) and page.extrasamples[-1] != tifffile.EXTRASAMPLE.UNSPECIFIED
        samples, alpha = _split_bands(np.moveaxis(samples, band_axis, -1), has_alpha, path)
    no_data = page.tags.valueof("GDAL_NODATA")
    return Picture(
        samples,
        alpha,
        orientation=_valid_orientation(page.tags.valueof("Orientation")),
        bits=stated_bits(page.bitspersample),
        no_data=None if no_data is None else float(no_data),
        is_lossy=page.compression == tifffile.COMPRESSION.JPEG,
        is_probability=page.description == PROBABILITY_TAG,
    )


def _is_cut_short(page: Any, file_size: int) -> bool:
    """tifffile fills in what is missing with zeros. Some writers overstate a plain last strip, which is no loss."""
    if page is None or page.keyframe is None:
        return True
    counts = np.array(page.databytecounts, np.int64)
    present = np.clip(file_size - np.array(page.dataoffsets, np.int64), 0, counts).sum()
    is_plain = page.keyframe.compression == 1 and not page.keyframe.is_tiled  # 1 is none.
    return bool(present < counts.sum() and not (is_plain and present >= page.keyframe.nbytes))


def _split_bands(
    bands: Shaped[np.ndarray, "height width bands"], has_alpha: bool, path: Path
) -> tuple[Shaped[np.ndarray, "height width *rgb"], Shaped[np.ndarray, "height width"] | None]:
    count = visible_bands(bands.shape[2] - has_alpha, path)
    return bands[..., :3] if count == 3 else bands[..., 0], bands[..., -1] if has_alpha else None


def visible_bands(count: int, path: Path) -> int:
    """How many of a file's first bands make the picture: three or one."""
    if count not in (1, 3):
        used = "the first three are read as red, green and blue" if count > 3 else "the first is read as grey"
        note(f"{path}: has {count} bands, of which {used}.")
    return 3 if count >= 3 else 1
