"""What the values in a set of masks mean, and the reading and writing of a mask by that."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8

from jshadow.errors import UserError
from jshadow.formats.masks.layer import OPAQUE, TRANSPARENT, Layer, colour_of, runs, spell
from jshadow.io.images import Mask, write_png

Decision = TypeVar("Decision")
Results = TypeVar("Results")

LIT, SHADOW, IGNORED = 0, 1, 2
CUT = 125 / 255  # Of the way from one level to the next, as in the SBU authors' evaluation script.
_SAMPLE = 5  # Files from which a set's convention is guessed.


@dataclass(frozen=True)
class Convention:
    """Each pixel takes the role of the nearest value. With a `threshold`, the levels above it are shadow instead."""

    roles: tuple[tuple[str, int], ...] = (("0", LIT), ("255", SHADOW))
    index_roles: tuple[tuple[int, int], ...] = ()  # In files with a palette, these come first.
    least_alpha: int = 128  # Of a pixel that is not transparent.
    threshold: float | None = None
    ignore_value: str | None = None  # The first that the user has named, if the set holds it.
    meaning: str = field(default="", compare=False, repr=False)  # For the user, if it is not the obvious one.

    def read(self, layer: Layer) -> tuple[Mask, Mask]:
        """The shadow pixels, and those to be ignored."""
        if self.threshold is not None:
            levels = layer.without_palette().pixels
            mask = (levels if levels.ndim == 2 else levels[..., 1]) > self.threshold
            return mask, np.zeros(mask.shape, bool)
        codes = layer.codes()
        is_plain_grey = codes.dtype == np.uint8 and layer.palette is None and layer.alpha is None
        if is_plain_grey and (least := _least_shadow_level(self)):  # The usual case, at a tenth of the cost.
            return codes >= least, np.zeros(codes.shape, bool)
        if layer.palette is not None:
            table = self._classify(layer.palette)
            table[[index for index, _ in self.index_roles]] = [role for _, role in self.index_roles]
            roles = cv2.LUT(codes, table)
        elif codes.dtype == np.uint8:
            roles = cv2.LUT(codes, _grey_table(self))
        else:
            run_values, lengths = runs(codes)
            roles = self._classify(layer.colours_of(run_values)).repeat(lengths).reshape(codes.shape)
        if layer.alpha is not None:
            roles = np.where(layer.alpha < self.least_alpha, np.uint8(dict(self.roles).get(TRANSPARENT, LIT)), roles)
        return roles == SHADOW, roles == IGNORED

    def role_of(self, value: str) -> int:
        """Whether that value means shadow, no shadow, or a pixel to ignore."""
        return int(self._classify(np.array([colour_of(value)]))[0])

    def _classify(self, colours: Shaped[np.ndarray, "n 3"]) -> UInt8[np.ndarray, " n"]:
        known = sorted((colour_of(value), role) for value, role in self.roles if value not in (TRANSPARENT, OPAQUE))
        if not known:
            return np.full(len(colours), dict(self.roles).get(OPAQUE, LIT), np.uint8)
        paints, roles = (
            np.array([colour for colour, _ in known], float),
            np.array([role for _, role in known], np.uint8),
        )
        if (paints == paints[:, :1]).all():
            cuts = paints[:-1, 0] + CUT * np.diff(paints[:, 0])
            return roles[np.searchsorted(cuts.round(6), colours.mean(axis=1))]
        nearest, least = np.zeros(len(colours), np.uint8), np.full(len(colours), np.inf, np.float32)
        for paint, role in zip(paints.astype(np.float32), roles, strict=True):
            distances = np.square(colours - paint).sum(axis=1)
            nearest[distances < least] = role
            least = np.minimum(least, distances)
        return nearest


PLAIN = Convention()


@lru_cache
def _grey_table(convention: Convention) -> UInt8[np.ndarray, "256"]:
    return convention._classify(np.arange(256)[:, None].repeat(3, axis=1))


@lru_cache
def _least_shadow_level(convention: Convention) -> int | None:
    """The level from which all is shadow, if all below it is lit."""
    table = _grey_table(convention)
    least = int(np.argmax(table == SHADOW))
    return least if np.array_equal(table, np.arange(256) >= least) else None


def settle(
    items: Sequence,
    attempt: Callable[[Sequence, Decision], Results],
    decide: Callable[[Results], Decision],
    guess: Decision,
) -> tuple[Decision, Results]:
    """What all the items decide, and the results of `attempt` under that.

    Decoding takes most of the time, so the files are counted and used in one pass, on a guess from a few of them.
    Only if the whole set then decides otherwise is the pass repeated.
    """
    if len(items) > 4 * _SAMPLE:
        with suppress(UserError):
            guess = decide(attempt(items[:: len(items) // _SAMPLE][:_SAMPLE], guess))
    results = attempt(items, guess)
    decision = decide(results)
    return decision, results if decision == guess else attempt(items, decision)


def write_mask(path: Path, mask: Mask, ignored: Mask | None = None, ignore_value: str | None = None) -> None:
    """Write a PNG with shadow in white, and ignored pixels in the dataset's own value."""
    write_png(path, mask_levels(mask, ignored, ignore_value))


def mask_levels(
    mask: Mask, ignored: Mask | None = None, ignore_value: str | None = None
) -> UInt8[np.ndarray, "height width *rgb"]:
    """White on black. With an `ignore_value`, the three kinds of pixel take the values of `written_values`."""
    if ignore_value is None:
        return mask * np.uint8(255)
    colours = np.array([colour_of(value) for value in written_values(ignore_value)], np.uint8)
    is_grey = (colours == colours[:, :1]).all()
    return (colours[:, 0] if is_grey else colours)[np.where(False if ignored is None else ignored, IGNORED, mask)]


def written_values(ignore_value: str) -> tuple[str, str, str]:
    """The values of lit, shadow and ignored pixels. The last is the user's, if an 8-bit PNG can hold it."""
    if ignore_value in (TRANSPARENT, OPAQUE) or any(level not in range(256) for level in colour_of(ignore_value)):
        return "0", "255", "128"
    ignored = spell(colour_of(ignore_value))
    return "1" if ignored == "0" else "0", "1" if ignored == "255" else "255", ignored
