"""Which values one file holds, as opposed to what soft edges and compression leave between them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jshadow.formats.masks.raw import RawMask, runs
from jshadow.formats.masks.values import NEAR_BLACK, NOISE, OPAQUE, TRANSPARENT, snapped, spell

SAME_VALUE = 0.1  # In a soft file, levels that differ by less than this share of the range are one value.

_FEW_VALUES = 16
_STEPS_OF_A_BLUR = 2  # A single value between two others may be the band of a trimap.
_LEAST_STEPS_OF_A_RAMP = 64
_LEAST_FLAT_PIXELS = 16  # Fewer can be flat by accident.
_COLOURS_IN_A_PHOTO = 4  # If this many colours do not cover half of a file, it shows a photo.
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Where = Bool[np.ndarray, "height width"] | None  # None is everywhere.


class Value(NamedTuple):
    """One value that a mask file uses."""

    colour: str  # A level, a colour, `TRANSPARENT` or `OPAQUE`.
    palette_index: int | None = None
    is_exact: bool = True  # False if compression or blending may have moved it a little.


class Histogram(NamedTuple):
    """Which values one mask file holds. The set's encoding is inferred from these."""

    values: list[Value]
    edges: list[Value]  # In a file of few values, those that only line the border between two others.
    extremes: list[Value]  # The darkest and the brightest. In a soft file, a thin mark shows in nothing else.
    is_soft: bool  # Whether it has in-between values, which are not listed.
    opacity: int  # The alpha of its faintest value, or 0 if it has no use for alpha.
    dtype: str
    is_probability: bool

    @classmethod
    def restore(cls, fields: Sequence[Any]) -> "Histogram":
        """From lists, as JSON gives them back."""
        values, edges, extremes = ([Value(*value) for value in some] for some in fields[:3])
        return cls(values, edges, extremes, *fields[3:])


def value_histogram(raw: RawMask) -> Histogram:
    """List the values of one mask file."""
    if _is_smooth_map(raw):  # Sorting its values would take longer than all else that is done with it.
        ends = [Value(spell((float(end),) * 3), None, False) for end in (raw.pixels.min(), raw.pixels.max())]
        return Histogram([], [], ends, True, 0, raw.pixels.dtype.name, raw.is_probability)
    opacity = _opacity(raw)
    visible = None if raw.alpha is None else raw.alpha > opacity // 2
    codes = raw.codes()
    present, counts = _count(codes, visible)
    is_soft = raw.is_lossy or len(present) > _FEW_VALUES
    flat_values, flat_counts = _count(codes, _is_flat(codes, visible)) if is_soft else (present, counts)
    if is_soft and not raw.is_lossy:
        is_soft = not _is_map_of_many_classes(codes, present, flat_values)
    if is_soft and raw.palette is not None:
        return value_histogram(raw.without_palette())
    colours = raw.colours_of(present).astype(float)
    brightness = colours.sum(axis=1)

    def values_at(places: Sequence[int] | np.ndarray, is_exact: bool) -> list[Value]:
        indices = [None if raw.palette is None else int(present[place]) for place in places]
        return [Value(spell(colours[place]), index, is_exact) for place, index in zip(places, indices, strict=True)]

    edges: list[Value] = []
    if not is_soft:
        is_edge = _find_edges(raw, codes, present, colours)
        is_exact = opacity in (0, 255)  # Translucent strokes that overlap are rounded to slightly different colours.
        values, edges = (values_at(np.flatnonzero(chosen), is_exact) for chosen in (~is_edge, is_edge))
        is_soft = len(edges) >= _STEPS_OF_A_BLUR
    elif not len(present):
        values = []
    elif (raw.pixels.ndim == 3 or visible is not None) and _shows_a_photo(counts):
        values = [Value(OPAQUE)]
    else:
        plateaus = _plateaus(raw.colours_of(flat_values), flat_counts, float(np.ptp(colours)))
        values = [Value(value, None, False) for value in plateaus]
    if counts.sum() < codes.size:
        values.append(Value(TRANSPARENT))
    extremes = values_at([brightness.argmin(), brightness.argmax()], not is_soft) if len(present) else []
    return Histogram(values, edges, extremes, is_soft, opacity, raw.pixels.dtype.name, raw.is_probability)


def _is_smooth_map(raw: RawMask) -> bool:
    """Whether most neighbours differ, as a network's scores do. Then no value fills an area."""
    if raw.pixels.ndim == 3 or raw.alpha is not None or raw.palette is not None:
        return False
    rows = raw.pixels[:: 1 + len(raw.pixels) // 8]
    is_restless = 2 * np.count_nonzero(rows[:, 1:] != rows[:, :-1]) > rows.size
    return bool(is_restless) and len(np.unique(rows)) > _FEW_VALUES


def _count(codes: Shaped[np.ndarray, "height width"], where: Where) -> tuple[np.ndarray, Int[np.ndarray, " values"]]:
    """`np.unique(codes[where], return_counts=True)`, which would take several times as long as decoding the file."""
    if codes.dtype != np.uint8:
        run_values, lengths = runs(codes if where is None else codes[where])
        values, places = np.unique(run_values, return_inverse=True)
        return values, np.bincount(places, lengths, len(values)).astype(int)
    kept = codes if where is None else codes * where.view(np.uint8)
    counts = np.bincount(*runs(kept), minlength=256).astype(int)
    counts[0] = (codes.size if where is None else np.count_nonzero(where)) - counts[1:].sum()
    return np.flatnonzero(counts > 0).astype(np.uint8), counts[counts > 0]


def _is_flat(codes: Shaped[np.ndarray, "height width"], where: Where = None) -> Bool[np.ndarray, "height width"]:
    """True where a pixel equals its eight neighbours."""
    plane = codes if codes.dtype == np.uint8 else codes.astype(np.float64)
    is_flat = cv2.erode(plane, _NEIGHBOURS) == cv2.dilate(plane, _NEIGHBOURS)
    return is_flat if where is None else is_flat & where


def _opacity(raw: RawMask) -> int:
    if raw.alpha is None or not raw.alpha.any():
        return 0
    values, counts = _count(raw.alpha, _is_flat(raw.alpha))
    alphas = [int(value) for value in _plateaus(RawMask(raw.alpha).colours_of(values), counts, 255) if value != "0"]
    return min(alphas, default=int(raw.alpha.max()))


def _shows_a_photo(counts: Int[np.ndarray, " values"]) -> bool:
    return bool(2 * np.sort(counts)[-_COLOURS_IN_A_PHOTO:].sum() < counts.sum())


def _is_map_of_many_classes(
    codes: Shaped[np.ndarray, "height width"], values: np.ndarray, flat_values: np.ndarray
) -> bool:
    """Most values fill an area. So they do in a wide penumbra, but there neighbours differ by only a step or two."""
    if 2 * len(flat_values) < len(values) or (values % 1).any():
        return False
    if len(values) < _LEAST_STEPS_OF_A_RAMP:
        return True
    steps = np.concatenate([np.diff(np.searchsorted(values, runs(lines)[0])) for lines in (codes, codes.T)])
    return bool(np.median(np.abs(steps)) > 2)


def _find_edges(
    raw: RawMask, codes: Shaped[np.ndarray, "height width"], values: np.ndarray, colours: Float[np.ndarray, "values 3"]
) -> Bool[np.ndarray, " values"]:
    """The values that fill no area, are a blend of two others, and mostly lie between a darker and a brighter pixel."""
    is_edge = np.zeros(len(values), bool)
    if not 2 < len(values) <= _FEW_VALUES:
        return is_edge
    blends = [
        place
        for place, colour in enumerate(colours)
        if any(_is_blend(colour, *ends) for ends in combinations(np.delete(colours, place, 0), 2))
    ]
    if not blends:  # Then the pixels need no look.
        return is_edge
    pixels = raw.without_palette().pixels
    brightness = pixels.astype(np.float32) if pixels.ndim == 2 else pixels.sum(axis=2, dtype=np.float32)
    is_between = (cv2.erode(brightness, _NEIGHBOURS) < brightness) & (brightness < cv2.dilate(brightness, _NEIGHBOURS))
    is_thin = ~np.isin(values, _count(codes, _is_flat(codes))[0])
    for place in blends:
        is_edge[place] = is_thin[place] and is_between[codes == values[place]].mean() >= 0.5
    return is_thin if is_edge.sum() >= _STEPS_OF_A_BLUR else is_edge


def _is_blend(colour: Float[np.ndarray, "3"], first: Float[np.ndarray, "3"], second: Float[np.ndarray, "3"]) -> bool:
    """Small whole numbers are classes, even where one lies between two others."""
    if np.array_equal(first, second) or (colour.max() < NOISE and (colour == colour.round()).all()):
        return False
    direction = second - first
    share = (colour - first) @ direction / (direction @ direction)
    is_far_apart = np.abs(direction).max() >= NEAR_BLACK or (colour != colour.round()).any()
    return bool(0 < share < 1 and is_far_apart and np.abs(first + share * direction - colour).max() <= NOISE)


def _plateaus(
    flat_colours: Shaped[np.ndarray, "values 3"], counts: Int[np.ndarray, " values"], span: float
) -> list[str]:
    """The values that have most of the flat pixels among those near them. In a gradient, none has."""
    colours, found = flat_colours.astype(float), []
    while len(counts) and counts.max() >= _LEAST_FLAT_PIXELS:
        colour = colours[counts.argmax()]
        gaps = np.abs(colours - colour).max(axis=1)
        is_near = gaps <= SAME_VALUE * span
        is_same = gaps <= SAME_VALUE * span / 8  # Lossy compression spreads one value over a few levels.
        if 2 * counts[is_same].sum() >= counts[is_near].sum():
            found.append(snapped(spell(colour)) if span >= NEAR_BLACK else spell(colour))
        colours, counts = colours[~is_near], counts[~is_near]
    return found
