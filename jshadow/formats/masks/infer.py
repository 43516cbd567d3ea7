"""Infer the `Encoding` of masks that people drew.

Unless the user names it, shadow is the set's one paint: on black, on a clear layer, or in place of a photo's own
pixels. A set with any other values could be read in several ways, and is refused.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jshadow.errors import UserError, note
from jshadow.formats.masks.encoding import CUT, Encoding, write_labels
from jshadow.formats.masks.histogram import value_histogram
from jshadow.formats.masks.inventory import Histograms, Inventory, first_files
from jshadow.formats.masks.raw import read_raw
from jshadow.formats.masks.values import (
    NEAR_BLACK,
    NEAR_WHITE,
    NOISE,
    OPAQUE,
    TRANSPARENT,
    UNNAMED,
    MaskValues,
    distance,
    has_colour,
    is_grey,
    level,
    parse_values,
)
from jshadow.io.images import Mask
from jshadow.labels import LIT, SHADOW, VOID, LabelMap

_FAINTEST_MARK = 1 / 8  # Of the way from the background to the paint. Compression leaves less.


class AmbiguousMasks(UserError):
    """The set could be read in several ways."""


def infer_encoding(histograms: Histograms, values: MaskValues = UNNAMED, argument: str = "shadow_value") -> Encoding:
    """The encoding of a whole set. `argument` is the one that names its shadow, for messages."""
    named, unlabelled = parse_values(values.shadow), parse_values(values.ignore)
    inventory = Inventory.of(histograms, named + unlabelled)
    if OPAQUE in inventory.values and TRANSPARENT not in inventory.values:
        raise UserError(f"{inventory.files[OPAQUE]}: looks like a photo or a heat map, not like a mask.")
    void = {name for value in unlabelled for name in inventory.find(value)}
    _add_thin_marks(inventory, void)
    if named:
        is_blank = values.may_be_blank and len(inventory.values.keys() - void) <= 1
        if not is_blank and (absent := [value for value in named if not inventory.find(value)]):
            raise UserError(f"{inventory.folder}: no mask holds `{argument}={absent[0]}` ({inventory.listing()}).")
        shadow: set[str] | None = {name for value in named for name in inventory.find(value)}
    else:
        _add_faint_marks(inventory)
        shadow = _only_paint(inventory, [name for name in inventory.values if name not in void])
    if shadow is None:
        *_, last = inventory.values
        raise AmbiguousMasks(
            f"{inventory.folder}: it is unclear what marks shadow in these masks ({inventory.listing()}). "
            f"Name it with `{argument}=`, and any value of unlabelled pixels with `ignore_value=`. "
            f"The value {last} is in {inventory.files[last]}, for one."
        )
    if shadow & void:
        raise UserError(f"`{argument}=` and `ignore_value=` both name {min(shadow & void)}.")
    classes = {name: SHADOW if name in shadow else VOID if name in void else LIT for name in inventory.values}
    return _encoding(inventory, classes, next(filter(inventory.find, unlabelled), None))


def note_if_never_void(source: Path, encoding: Encoding, values: MaskValues) -> None:
    """Point out a value of unlabelled pixels that the set does not hold, which may be a slip."""
    if values.ignore and encoding.void_value is None:
        note(f"{source}: no mask holds `ignore_value={values.ignore}`.")


def infer_labels(path: Path, values: MaskValues = UNNAMED) -> LabelMap:
    """The labels of one file, as a set of its own."""
    raw = read_raw(path)
    return infer_encoding({path: value_histogram(raw)}, values).decode(raw)


def read_mask(path: Path, shadow_value: str | None = None, ignore_value: str | None = None) -> Mask:
    """True where the file, as a set of its own, marks shadow."""
    return infer_labels(path, MaskValues(shadow_value, ignore_value)) == SHADOW


def write_mask(path: Path, mask: Mask) -> None:
    """Write a PNG with shadow in white."""
    write_labels(path, mask.astype(np.uint8))


def _only_paint(inventory: Inventory, names: Sequence[str]) -> set[str] | None:
    """The names of the set's one paint, which are none if every mask is empty. None if it has no such paint."""
    files = inventory.histograms.values()
    visible = [name for name in names if name != TRANSPARENT]
    if OPAQUE in names:  # Cut-outs. A small one has colours of its own, but a file without alpha is no cut-out.
        is_mixed = any(not file.opacity and has_colour(value.colour) for file in files for value in file.values)
        return None if is_mixed else set(visible)
    if not visible:
        return set()

    def is_one_paint(some: Sequence[str]) -> bool:
        return len(some) == 1 or all(distance(inventory.colour(name), "255") < NOISE for name in some)

    darkest, *others = sorted(visible, key=lambda name: (level(inventory.colour(name)), len(name), name))
    ground = inventory.colour(darkest)
    if is_one_paint(visible) and TRANSPARENT in names:  # On a clear layer, unless opaque black files are just empty.
        return set(visible) if visible != ["0"] or any(file.opacity for file in files) else set()
    if is_one_paint(visible):  # Every mask is empty, or every mask is full.
        is_black = level(ground) == 0 or NOISE <= level(ground) < NEAR_BLACK
        is_white = is_grey(ground) and (level(ground) == 1 or level(ground) >= NEAR_WHITE)
        return set() if is_black else set(visible) if is_white else None
    is_off_black = 0 < level(ground) < NEAR_BLACK and level(inventory.colour(others[0])) >= 4 * NEAR_BLACK
    # Alone on a clear layer, black is as likely the paint as the background.
    is_also_paint = any({value.colour for value in file.values} == {TRANSPARENT, ground} for file in files)
    is_on_black = (level(ground) == 0 or is_off_black) and not is_also_paint
    return set(others) if is_on_black and is_one_paint(others) else None


def _add_thin_marks(inventory: Inventory, void: set[str]) -> None:
    """In soft files, all marks may be too thin to fill an area. Then the set's extremes stand in for its values."""
    extremes = first_files(inventory.histograms, lambda file: file.extremes if file.is_soft else [])
    if not extremes or OPAQUE in inventory.values:
        return
    if not inventory.values:
        darkest = min(extremes, key=lambda value: level(value.colour))
        inventory.add(darkest, extremes[darkest])
    colours = [inventory.colour(name) for name in inventory.values if has_colour(name) and name not in void]
    if len(colours) + (TRANSPARENT in inventory.values) == 1:
        mark = max(extremes, key=lambda value: distance(value.colour, colours[0] if colours else "0"))
        is_fraction = any(dtype.startswith("float") for dtype in inventory.levels)
        if not colours or distance(mark.colour, colours[0]) >= (0.5 if is_fraction else NEAR_BLACK):
            inventory.add(mark, extremes[mark])


def _add_faint_marks(inventory: Inventory) -> None:
    """A soft file whose marks would all pass for background has a value of its own."""
    levels = sorted(level(inventory.colour(name)) for name in inventory.values if has_colour(name))
    if len(levels) < 2 or OPAQUE in inventory.values:
        return
    low, high = levels[0] + _FAINTEST_MARK * (levels[-1] - levels[0]), levels[0] + CUT * (levels[1] - levels[0])
    for peak, path in first_files(inventory.histograms, lambda file: file.extremes[1:] * file.is_soft).items():
        if low < level(peak.colour) <= high:
            inventory.add(peak, path)


def _encoding(inventory: Inventory, classes: dict[str, int], void_value: str | None) -> Encoding:
    by_colour: dict[str, int] = {}
    by_index: dict[int, int] = {}
    for name, number in classes.items():
        for value in inventory.values[name]:
            if OPAQUE not in classes or not has_colour(value.colour):
                by_colour[value.colour] = min(number, by_colour.get(value.colour, number))
            if inventory.indices is not None and value.palette_index is not None:
                by_index[value.palette_index] = number
    pairs = tuple(sorted(by_colour.items())), tuple(sorted(by_index.items()))
    return Encoding(*pairs, inventory.least_alpha(), void_value)
