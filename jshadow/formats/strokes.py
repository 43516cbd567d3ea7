"""Stroke images from a paint program: white for shadow and red for the rest, on a clear layer or over the photo."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from jshadow.errors import UserError
from jshadow.formats.masks.infer import AmbiguousMasks
from jshadow.formats.masks.inventory import Histograms, Inventory
from jshadow.formats.masks.raw import RawMask, as_colours, read_raw
from jshadow.formats.masks.values import NEAR_BLACK, colour_of, has_colour, is_grey, parse_values
from jshadow.io.alignment import check_aspect, turn_needed
from jshadow.io.decoding import Picture
from jshadow.io.images import Mask, Photo, as_rgb, resize, turn

_SAME_COLOUR = 40  # A pixel this close to the photo's, or to a paint, is that, saved again.
_LEAST_PALE = 180  # In every channel. Cream and ivory count as white.
_SPECK = 9  # Pixels. Smaller marks in a lossy file or over a photo are its highlights, moved a little.


class Paints(NamedTuple):
    """The colours of a set of stroke images."""

    shadow: tuple[str, ...] = ("255",)
    other: tuple[str, ...] = ()  # Besides bright reds.
    least_alpha: int = 128


USUAL = Paints()


def infer_paints(histograms: Histograms, shadow_value: str | None = None) -> Paints:
    """Infer which colours of a set of stroke images mark shadow, and which mark the rest."""
    wanted = parse_values(shadow_value)
    inventory = Inventory.of(histograms, wanted)
    found = {inventory.colour(name) for name in inventory.values if has_colour(name)}
    painted = {value for value in found if max(colour_of(value)) >= NEAR_BLACK}
    for value in wanted:
        if not any(map(has_colour, inventory.find(value))):
            raise UserError(f"{inventory.folder}: no stroke has `shadow_value={value}` ({inventory.listing()}).")
    if wanted:
        shadow = {inventory.colour(name) for value in wanted for name in inventory.find(value)}
    else:
        shadow = {value for value in painted if not _is_red(value)}
        are_pale = all(min(colour_of(value)) >= _LEAST_PALE for value in shadow)
        is_one_grey = len(shadow) == 1 and all(map(is_grey, shadow))  # White at a lower opacity, flattened.
        is_on_clear_layer = all(file.opacity and not file.is_soft for file in histograms.values())
        is_only_black = is_on_clear_layer and not shadow and found != painted
        if is_only_black or not (are_pale or is_one_grey):
            raise AmbiguousMasks(
                f"{inventory.folder}: has strokes that are neither white nor red ({inventory.listing()}). "
                "Name the shadow's with `shadow_value=`. All others then mark what is not shadow."
            )
        shadow.add("255")
    other = {value for value in painted - shadow if not _is_bright_red(np.array(colour_of(value)))}
    return Paints(tuple(sorted(shadow)), tuple(sorted(other)), inventory.least_alpha())


def read_sheet(path: Path, photo: Photo, orientation: int, paints: Paints) -> RawMask:
    """The file, the same way up as the photo. Over the photo, all but the strokes is made transparent."""
    stored = read_raw(path)
    if stored.palette is None and stored.pixels.dtype != np.uint8:
        stored = stored._replace(pixels=_colours(stored))

    def turned(way: int) -> RawMask:
        alpha = None if stored.alpha is None else turn(stored.alpha, way)
        return _without_photo(stored._replace(pixels=turn(stored.pixels, way), alpha=alpha), photo)

    def fit(way: int) -> float:
        sheet = turned(way)
        if stored.alpha is None and sheet.alpha is not None:  # Over the photo, little else may differ from it.
            return 1 / (1 + np.count_nonzero(sheet.alpha))
        brightness, (shadow, other) = resize(photo, sheet.shape)[..., 1], _strokes(sheet, paints)
        return float(np.average(brightness, weights=other + 1e-9) / (1 + np.average(brightness, weights=shadow + 1e-9)))

    if orientation == 1:
        return turned(1)
    return turned(turn_needed(path, _strokes(stored, paints)[0], photo.shape, orientation, fit))


def read_strokes(path: Path, sheet: RawMask, shape: tuple[int, ...], paints: Paints) -> tuple[Mask, Mask]:
    """The shadow strokes and the other strokes, at the photo's `shape`."""
    check_aspect(sheet.shape, shape, path)
    shadow, other = (resize(stroke * np.uint8(255), shape) > 0 for stroke in _strokes(sheet, paints))
    if not other.any():
        raise UserError(f"{path}: has no red stroke. Mark at least one place that is not shadow in red.")
    if shadow.mean() > 0.6:
        raise UserError(f"{path}: is mostly white. Draw on a transparent layer or over the photo, not on white.")
    return shadow & ~other, other


def _colours(sheet: RawMask) -> Photo:
    return as_rgb(Picture(as_colours(sheet.pixels), palette=sheet.palette))


def _brightest_channel(pixels: Photo) -> np.ndarray:
    return np.maximum.reduce(cv2.split(pixels))


def _without_photo(sheet: RawMask, photo: Photo) -> RawMask:
    """The photo's own white sky or red car is no stroke."""
    if sheet.alpha is not None:
        return sheet
    pixels = _colours(sheet)
    differs = _brightest_channel(cv2.absdiff(pixels, resize(photo, pixels.shape))) > _SAME_COLOUR
    if np.mean(_brightest_channel(pixels) < 8) >= np.mean(~differs):  # A black sheet.
        return sheet
    return RawMask(pixels, differs * np.uint8(255), is_lossy=True)


def _is_red(value: str) -> bool:
    red, green, blue = colour_of(value)
    return max(green, blue) < red / 2


def _is_bright_red(colours: np.ndarray) -> np.ndarray:
    return (colours[..., 0] > 170) & (np.maximum(colours[..., 1], colours[..., 2]) < 90)


def _strokes(sheet: RawMask, paints: Paints) -> tuple[Mask, Mask]:
    pixels = _colours(sheet)

    def near(values: tuple[str, ...]) -> Mask:
        bounds = (np.array(colour_of(value)) + np.array([[-_SAME_COLOUR], [_SAME_COLOUR]]) for value in values)
        return np.any([np.zeros(sheet.shape, bool), *(cv2.inRange(pixels, *bound) > 0 for bound in bounds)], axis=0)

    def cleaned(stroke: Mask) -> Mask:
        if sheet.alpha is not None:
            stroke = stroke & (sheet.alpha >= paints.least_alpha)
        if not sheet.is_lossy:
            return stroke
        _, pieces, statistics, _ = cv2.connectedComponentsWithStats(stroke.view(np.uint8))
        return stroke & (statistics[:, cv2.CC_STAT_AREA] >= _SPECK).take(np.asarray(pieces, int))

    shadow = near(paints.shadow)
    return cleaned(shadow), cleaned((_is_bright_red(pixels) | near(paints.other)) & ~shadow)
