"""What the values of a set of masks mean, and the reading and writing of a map of labels by that."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8

from jshadow.errors import UserError
from jshadow.formats.masks.raw import RawMask, read_raw, runs
from jshadow.formats.masks.values import NEAR_BLACK, OPAQUE, TRANSPARENT, colour_of, has_colour, is_grey, spell
from jshadow.io.images import encode_png
from jshadow.io.outputs import atomic_path
from jshadow.labels import LIT, SHADOW, VOID, LabelMap

CUT = 125 / 255  # Of the way from one level to the next, as in the SBU authors' evaluation script.
GREY_VOID = "128"  # Stands for unlabelled pixels whose own value no 8-bit PNG can hold.


@dataclass(frozen=True)
class Encoding:
    """The class of each value. A pixel takes that of the nearest value, and a shape that of its label."""

    classes: tuple[tuple[str, int], ...] = (("0", LIT), ("255", SHADOW))
    index_classes: tuple[tuple[int, int], ...] = ()  # In files with a palette, these come first.
    least_alpha: int = 128  # Of a pixel that is not transparent.
    void_value: str | None = None  # The level or colour of unlabelled pixels, if the set has any.

    def value_of(self, number: int) -> str | None:
        """The first value of that class."""
        return next((value for value, each in self.classes if each == number), None)

    def decode(self, raw: RawMask) -> LabelMap:
        """Each pixel's class."""
        codes = raw.codes()
        if raw.palette is not None:
            table = self.classify(raw.palette)
            table[[index for index, _ in self.index_classes]] = [number for _, number in self.index_classes]
            labels = cv2.LUT(codes, table)
        elif codes.dtype == np.uint8 and self._least_shadow:  # The usual case, at a tenth of a table's cost.
            labels = (codes >= self._least_shadow).view(np.uint8)
        elif codes.dtype == np.uint8:
            labels = cv2.LUT(codes, self._grey_table)
        else:
            run_values, lengths = runs(codes)
            labels = self.classify(raw.colours_of(run_values)).repeat(lengths).reshape(codes.shape)
        if raw.alpha is not None:
            np.putmask(labels, raw.alpha < self.least_alpha, dict(self.classes).get(TRANSPARENT, LIT))
        return labels

    def classify(self, colours: Shaped[np.ndarray, "n 3"]) -> UInt8[np.ndarray, " n"]:
        """The class of each colour."""
        known = sorted((colour_of(value), number) for value, number in self.classes if has_colour(value))
        if not known:
            return np.full(len(colours), dict(self.classes).get(OPAQUE, LIT), np.uint8)
        values = np.array([colour for colour, _ in known], float)
        numbers = np.array([number for _, number in known], np.uint8)
        if (values == values[:, :1]).all():
            cuts = values[:-1, 0] + CUT * np.diff(values[:, 0])
            return numbers[np.searchsorted(cuts.round(6), colours.mean(axis=1))]
        nearest, least = np.zeros(len(colours), np.uint8), np.full(len(colours), np.inf, np.float32)
        for value, number in zip(values.astype(np.float32), numbers, strict=True):
            distances = np.square(colours - value).sum(axis=1)
            nearest[distances < least] = number
            least = np.minimum(least, distances)
        return nearest

    @cached_property
    def _grey_table(self) -> UInt8[np.ndarray, "256"]:
        return self.classify(np.arange(256)[:, None].repeat(3, axis=1))

    @cached_property
    def _least_shadow(self) -> int | None:
        """The level from which all is shadow, if all below it is lit."""
        least = int(np.argmax(self._grey_table == SHADOW))
        return least if np.array_equal(self._grey_table, np.arange(256) >= least) else None


PLAIN = Encoding()


def output_encoding(void_value: str | None = None) -> Encoding:
    """Of the masks that jshadow writes: white on black, and unlabelled pixels in the user's value if a PNG holds it."""
    if void_value is None:
        return PLAIN
    fits = has_colour(void_value) and all(level in range(256) for level in colour_of(void_value))
    void = spell(colour_of(void_value)) if fits else GREY_VOID
    lit, shadow = "1" if void == "0" else "0", "1" if void == "255" else "255"
    return Encoding(((lit, LIT), (shadow, SHADOW), (void, VOID)), void_value=void)


def encode_labels(labels: LabelMap, encoding: Encoding = PLAIN) -> bytes:
    """The content of a PNG file. A class for which the encoding has no value is black."""
    table = np.zeros((256, 3), np.uint8)
    for value, number in reversed(encoding.classes):
        table[number] = colour_of(value)
    return encode_png(cv2.LUT(labels, table[:, 0].copy()) if (table == table[:, :1]).all() else table[labels])


def write_labels(path: Path, labels: LabelMap, encoding: Encoding = PLAIN) -> None:
    """Write a PNG file atomically."""
    with atomic_path(path) as partial:
        partial.write_bytes(encode_labels(labels, encoding))


def read_labels(path: Path, encoding: Encoding = PLAIN) -> LabelMap:
    """Read a file whose encoding is known. Greys go to the nearest value, and a foreign colour is an error."""
    raw = read_raw(path)
    if (visible := raw.without_palette()).pixels.ndim == 3 and all(is_grey(value) for value, _ in encoding.classes):
        tint = np.ptp(visible.pixels, axis=2) * (True if raw.alpha is None else raw.alpha >= encoding.least_alpha)
        if tint.max() >= NEAR_BLACK:
            colour = spell(visible.pixels.reshape(-1, 3)[tint.argmax()])
            values = ", ".join(value for value, _ in encoding.classes)
            raise UserError(f"{path}: holds the colour {colour}, which is none of its values ({values}). Repaint it.")
    return encoding.decode(raw)
