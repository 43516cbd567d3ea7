"""The one reader of masks. It works out which pixels mean shadow, and refuses to guess between classes."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, Shaped, UInt8
from PIL import Image, ImageColor

from jshadow.data.images import open_image, resize, upright, write_png
from jshadow.errors import UserError

Mask = Bool[np.ndarray, "height width"]

THRESHOLD = 125  # Of 255, as in the SBU authors' evaluation script.
_FEW_LEVELS = 16  # More than this many is a soft or lossy mask, not a map of classes.
_NEAR_BLACK, _NEAR_WHITE = 32, 224


def read_mask(path: Path, shadow_value: str | None = None, ignore_value: str | None = None) -> Mask:
    """True where the mask marks shadow. A value is a grey level, a palette index or a colour (`#800000`)."""
    image = _open_mask(path)
    if shadow_value is not None:
        return _has_value(image, shadow_value, path)
    pixels = _visible_pixels(image)
    if ignore_value is not None:
        pixels = pixels.copy()
        pixels[_has_value(image, ignore_value, path)] = 0
    levels = _levels(pixels)
    classes, threshold = _classes(levels)
    mask = levels > threshold
    if pixels.ndim == 3 and len(colours := _colours(pixels, levels, mask)) > 1:
        classes = colours
    if len(classes) > 1:
        if image.mode.startswith(("P", "I")):
            classes = [str(index) for index in np.unique(np.asarray(image))[:_FEW_LEVELS]]
        raise UserError(
            f"{path}: holds several classes (values {', '.join(classes)}). Name the shadow's with --shadow-value."
        )
    return mask


def read_prediction(path: Path) -> Mask:
    """A mask, or a probability map cut at the authors' threshold: its greys are doubt, not classes."""
    pixels = _visible_pixels(_open_mask(path))
    levels = _levels(pixels)
    top = levels.max()
    is_binary = (top == 1 or pixels.ndim == 3) and not np.any((levels > 0) & (levels < top))
    return levels > (0 if is_binary else THRESHOLD)


def read_value(path: Path, value: str) -> Mask:
    """True where the mask holds exactly `value`."""
    return _has_value(_open_mask(path), value, path)


def write_mask(path: Path, mask: Mask) -> None:
    write_png(path, mask * np.uint8(255))


def same_aspect(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one could be a resized copy of the other, allowing a pixel of rounding."""
    (height, width), (other_height, other_width) = shape[:2], other[:2]
    return abs(height * other_width - width * other_height) <= max(height, width, other_height, other_width)


def fit_mask(mask: Mask, shape: tuple[int, ...], path: Path, keep_thin: bool = False) -> Mask:
    """The mask at the size of its photo, provided that resizing does not distort it."""
    if not same_aspect(mask.shape, shape):
        raise UserError(
            f"{path}: is {mask.shape[1]}×{mask.shape[0]}, another shape than its photo's {shape[1]}×{shape[0]}."
        )
    return resize(mask * np.uint8(255), shape) > (0 if keep_thin else 127)


def _open_mask(path: Path) -> Image.Image:
    image = open_image(path)
    # Of 16-bit colour Pillow keeps the high byte, in which values of 0/1 or 0/255 are all black.
    if image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF") and not image.convert("RGB").getbbox():
        deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if deep is not None and deep.dtype == np.uint16 and deep.any():
            return Image.fromarray(deep[..., ::-1].astype(np.uint8))
    return upright(image)


def _has_value(image: Image.Image, value: str, path: Path) -> Mask:
    if value.isdecimal() and len(image.getbands()) == 1:
        return np.asarray(image.convert("L") if image.mode == "1" else image) == int(value)
    try:
        colour = (int(value),) * 3 if value.isdecimal() else ImageColor.getrgb(value)[:3]
    except ValueError as error:
        raise UserError(f"{path}: '{value}' is neither a whole number nor a colour like #800000.") from error
    return (np.asarray(image.convert("RGB")) == colour).all(axis=2)


def _visible_pixels(image: Image.Image) -> UInt8[np.ndarray, "height width *rgb"]:
    """8-bit grey or RGB in which the background is black."""
    if image.mode == "L" and not image.has_transparency_data:
        return np.asarray(image)
    if image.mode == "F" or image.mode.startswith("I"):
        deep = np.nan_to_num(np.asarray(image)).clip(0)
        values = np.union1d(deep, 0)
        if image.mode != "F" and len(values) <= _FEW_LEVELS and values[-1] > 255:
            return np.searchsorted(values, deep).astype(np.uint8)  # Class numbers, which scaling could merge.
        scale = 255 if image.mode == "F" and values[-1] <= 1 else 1 if values[-1] <= 255 else 255 / 65535
        return np.ceil(deep * np.float32(scale)).clip(0, 255).astype(np.uint8)
    rgba = np.asarray(image.convert("RGBA"))
    rgb, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() == alpha.max():
        return rgb if alpha.max() else alpha
    if np.ptp(rgb[alpha > alpha.max() // 2], axis=0).max() < _NEAR_BLACK:  # One paint on a clear layer.
        return np.ascontiguousarray(alpha)
    return cv2.multiply(rgb, cv2.merge([alpha] * 3), scale=1 / 255)


def _levels(pixels: UInt8[np.ndarray, "height width *rgb"]) -> UInt8[np.ndarray, "height width"]:
    """The brightest channel, so that dark red counts as much as grey."""
    return pixels if pixels.ndim == 2 else np.maximum.reduce(cv2.split(pixels))


def _classes(levels: UInt8[np.ndarray, "height width"]) -> tuple[list[str], int]:
    """The levels that mark something, as opposed to edges and noise, and the threshold below them."""
    counts = np.array(Image.fromarray(levels).histogram())
    marked = np.flatnonzero(counts[1:]) + 1
    if len(marked) > _FEW_LEVELS:
        middle = counts[_NEAR_BLACK:_NEAR_WHITE]
        peaks = np.convolve(middle, np.ones(5), "same")
        is_plateau = peaks.max() > max(middle.sum() / 2, levels.size / 200)
        marked = np.array([_NEAR_BLACK + middle.argmax()] * int(is_plateau) + [255] * int(marked[-1] >= _NEAR_WHITE))
    elif len(marked) > 1 and marked[-1] >= _NEAR_BLACK:
        # Small numbers beside white are class 1 beside a void label, unless they are stray compression noise.
        fills = np.array([level for level in marked[:-1] if _fills_an_area(levels == level)], int)
        marked = np.append(fills[fills < marked[-1] - 8], marked[-1])
        if not counts[0] and len(marked) == 2 and marked[0] < _NEAR_BLACK and marked[1] >= _NEAR_WHITE:
            marked = marked[1:]  # An off-black background.
    is_white = not len(marked) or marked[-1] >= _NEAR_WHITE
    return [str(level) for level in marked], THRESHOLD if is_white else int(marked[-1]) // 2


def _colours(pixels: UInt8[np.ndarray, "height width 3"], levels: UInt8[np.ndarray, "..."], mask: Mask) -> list[str]:
    """One sample of each hue that is painted, since red and green can share a level."""
    hues = sum((pixels[..., channel] > levels // 2) * np.uint8(1 << channel) for channel in range(3)) * mask
    areas = (hues == hue for hue in np.flatnonzero(np.bincount(hues.ravel())) if hue)
    return ["#" + np.median(pixels[area], 0).astype(np.uint8).tobytes().hex() for area in areas if _fills_an_area(area)]


def _fills_an_area(pixels: Shaped[np.ndarray, "height width"]) -> bool:
    return bool(cv2.erode(pixels.view(np.uint8), np.ones((4, 4), np.uint8), borderValue=(0,)).any())
