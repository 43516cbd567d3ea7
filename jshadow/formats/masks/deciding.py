"""The convention of a set of masks that people drew. Where two readings are plausible, it is the user's to name."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from jshadow.errors import UserError
from jshadow.formats.masks.census import NEAR_BLACK, SNAP, Census, take_census
from jshadow.formats.masks.classes import Classes, distance, has_colour, is_grey
from jshadow.formats.masks.convention import IGNORED, LIT, SHADOW, Convention
from jshadow.formats.masks.layer import OPAQUE, TRANSPARENT, colour_of, read_layer, spell
from jshadow.io.images import Mask

NEAR_WHITE = 224


class MaskValues(NamedTuple):
    """What the user has said about a set. Each is one value, or several with commas between them."""

    shadow: str | None = None
    ignore: str | None = None
    may_be_blank: bool = False  # Whether the set may hold a single value, as one of several sets may.


UNNAMED = MaskValues()


class AmbiguousMasks(UserError):
    """The set could be read in several ways."""


def parse_values(text: str | None) -> list[str]:
    """Each value in the spelling of `layer.spell`."""
    values = []
    for part in [] if text is None else re.split(r",(?![^(]*\))", text.lower()):
        try:
            values.append(spell(colour_of(part.strip())) if has_colour(part.strip()) else part.strip())
        except ValueError as error:
            raise UserError(f"'{part}' is neither a number, a colour like #800000, nor 'transparent'.") from error
    return values


def read_mask(path: Path, shadow_value: str | None = None, ignore_value: str | None = None) -> Mask:
    """True where the file, as a set of its own, marks shadow."""
    layer = read_layer(path)
    return decide_masks({path: take_census(layer)}, MaskValues(shadow_value, ignore_value)).read(layer)[0]


def decide_masks(
    censuses: Mapping[Path, Census], values: MaskValues = UNNAMED, option: str = "--shadow-value"
) -> Convention:
    """Decide which values mean shadow in a whole set of masks, or say why that is ambiguous."""
    shadow_values, ignore_values = parse_values(values.shadow), parse_values(values.ignore)
    classes = Classes.gather(censuses, shadow_values + ignore_values)
    ignored = {name for value in ignore_values for name in classes.find(value)}
    _add_thin_marks(classes, ignored)
    labelled = [name for name in classes.members if name not in ignored]
    if OPAQUE in labelled and TRANSPARENT not in classes.members:
        raise UserError(f"{classes.files[OPAQUE]}: looks like a photo or a heat map, not like a mask.")
    if shadow_values:
        is_blank = values.may_be_blank and len(labelled) <= 1
        for value in shadow_values:
            if not classes.find(value) and not is_blank:
                raise UserError(f"{folder_of(censuses)}: no mask holds {option} {value} (values {classes.listing()}).")
        shadow: set[str] | None = {name for value in shadow_values for name in classes.find(value)}
    else:
        shadow = _find_shadow(classes, labelled)
    if shadow is not None and shadow & ignored:
        raise UserError(f"{option} and --ignore-value both name {min(shadow & ignored)}.")
    if shadow is not None:
        convention = _convention(classes, shadow, ignored, ignore_values)
        if shadow_values or not _add_overlooked_marks(classes, convention):
            return convention
    *_, last = classes.members
    raise AmbiguousMasks(
        f"{folder_of(censuses)}: it is unclear what marks shadow in these masks (values {classes.listing()}). "
        f"Name it with {option}, and any value of unlabelled pixels with --ignore-value. "
        f"The value {last} is in {classes.files[last]}, for one."
    )


def folder_of(censuses: Mapping[Path, Census]) -> str:
    """The folder that holds all those files, for a message."""
    return os.path.commonpath([path.parent for path in censuses]) or "."


def _add_thin_marks(classes: Classes, ignored: set[str]) -> None:
    """In soft files, marks may be too thin to fill an area. Then the set's extremes stand in for the paints."""
    soft = [paint for paint in classes.extremes if not paint.is_exact]
    if soft and OPAQUE not in classes.members:
        if not classes.members:
            classes.add_extreme(min(soft, key=lambda paint: sum(colour_of(paint.value))))
        coloured = [name for name in classes.members if has_colour(name) and name not in ignored]
        if TRANSPARENT in classes.members and not coloured:
            classes.add_extreme(soft[-1])
        elif len(coloured) == 1 and TRANSPARENT not in classes.members:
            farthest = max(soft, key=lambda paint: distance(paint.value, classes.value(coloured[0])))
            is_fraction = any(census.dtype.startswith("float") for census in classes.censuses.values())
            if distance(farthest.value, classes.value(coloured[0])) >= (0.5 if is_fraction else NEAR_BLACK):
                classes.add_extreme(farthest)


def _add_overlooked_marks(classes: Classes, convention: Convention) -> bool:
    """Whether some soft file's only marks are too dark to count. They become a class."""
    levels = [max(colour_of(value)) for value, _ in convention.roles if has_colour(value)]
    count = len(classes.members)
    for census in classes.censuses.values() if len(levels) > 1 else ():
        brightest = census.extremes[-1] if census.is_soft and census.extremes else None
        is_mark = brightest and max(colour_of(brightest.value)) - min(levels) > (max(levels) - min(levels)) / 8
        if brightest and is_mark and convention.role_of(brightest.value) == LIT:
            classes.add_extreme(brightest)
    return len(classes.members) > count


def _find_shadow(classes: Classes, names: list[str]) -> set[str] | None:
    """The classes that are shadow, if there is one plausible reading: a single paint on black, or on nothing."""
    painted = [name for name in names if name != TRANSPARENT]
    files = classes.censuses.values()
    if OPAQUE in names:  # Cut-outs. A small or flat one has paints too, but a file without alpha is of another kind.
        is_mixed = any(not census.opacity and any(has_colour(p.value) for p in census.paints) for census in files)
        return None if is_mixed else set(painted)

    def level(name: str) -> float:
        return max(colour_of(classes.value(name)))

    def is_one_paint(some: list[str]) -> bool:
        return len(some) == 1 or all(distance(classes.value(name), "255") < SNAP for name in some)

    if TRANSPARENT in names and is_one_paint(painted):
        return set(painted) if painted != ["0"] or any(census.opacity for census in files) else set()
    if not painted:
        return set()
    darkest, *others = sorted(painted, key=lambda name: (level(name), len(name), name))
    if is_one_paint(painted):  # Every mask is empty, or every mask is full.
        if level(darkest) == 0 or SNAP <= level(darkest) < NEAR_BLACK:
            return set()
        is_white = is_grey(classes.value(darkest)) and (level(darkest) == 1 or level(darkest) >= NEAR_WHITE)
        return set(painted) if is_white else None
    is_background = level(darkest) == 0 or (0 < level(darkest) < NEAR_BLACK and level(others[0]) >= 4 * NEAR_BLACK)
    # Alone on a clear layer, black is as likely the paint as the background.
    black = {TRANSPARENT, classes.value(darkest)}
    is_also_paint = any({paint.value for paint in census.paints} == black for census in files)
    return set(others) if is_background and is_one_paint(others) and not is_also_paint else None


def _convention(classes: Classes, shadow: set[str], ignored: set[str], ignore_values: list[str]) -> Convention:
    roles: dict[str, int] = {}
    index_roles: dict[int, int] = {}
    for name, paints in classes.members.items():
        role = SHADOW if name in shadow else IGNORED if name in ignored else LIT
        for paint in paints:
            if OPAQUE not in classes.members or not has_colour(paint.value):
                roles[paint.value] = min(role, roles.get(paint.value, role))
            if classes.by_index and paint.palette_index is not None:
                index_roles[paint.palette_index] = role
    absent = ", ".join(value for value in ignore_values if not classes.find(value))
    meaning = f"no mask holds --ignore-value {absent}" if absent else ""
    return Convention(
        roles=tuple(sorted(roles.items())),
        index_roles=tuple(sorted(index_roles.items())),
        least_alpha=classes.least_alpha(),
        ignore_value=next(filter(classes.find, ignore_values), None),
        meaning=meaning,
    )
