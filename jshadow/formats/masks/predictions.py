"""The convention of a set of predictions. They are masks like any other, or scores whose greys are doubt."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from jshadow.errors import UserError
from jshadow.formats.masks.census import SNAP, Census
from jshadow.formats.masks.classes import Classes, is_grey
from jshadow.formats.masks.convention import CUT, LIT, SHADOW, Convention
from jshadow.formats.masks.deciding import (
    NEAR_WHITE,
    AmbiguousMasks,
    MaskValues,
    decide_masks,
    folder_of,
    parse_values,
)
from jshadow.formats.masks.layer import TRANSPARENT, colour_of
from jshadow.io.images import OVERSHOOT

LOGITS = "logits"
_OPTION = "--pred-value"
_PER_CENT = 100


def decide_predictions(
    censuses: Mapping[Path, Census], value: str | None, truths: Mapping[Path, Census], truth_values: MaskValues
) -> Convention:
    """`value` is that of certain shadow, or `LOGITS`. A map of several classes is read as the truth is."""
    if value == LOGITS:
        return _scores(0)
    classes = Classes.gather(censuses)
    for path, census in censuses.items():
        if census.dtype.startswith("float") and any(paint.value == TRANSPARENT for paint in census.paints):
            raise UserError(f"{path}: holds NaN or transparent pixels, which are no scores.")
    all_paints = [paint for census in censuses.values() for paint in census.paints + census.edges + census.extremes]
    are_grey = all(is_grey(paint.value) for paint in all_paints)
    are_fractions = are_grey and any(not colour_of(paint.value)[0].is_integer() for paint in all_paints)
    are_scores = are_fractions or (are_grey and any(c.is_soft or c.is_probability for c in censuses.values()))
    if value is not None:
        first, *others = parse_values(value)
        top = colour_of(first)[0] if are_grey and is_grey(first) and not others else 0
        if top > 0 and (
            top * OVERSHOOT >= classes.high if are_scores else top >= classes.high and not classes.find(first)
        ):
            return _scores(top)
        return decide_masks(censuses, MaskValues(value), _OPTION)
    if all(census.is_probability for census in censuses.values()):
        return _scores(255)
    has_classes = truth_values.shadow or truth_values.ignore  # One of them may be −1.
    if are_scores or (are_grey and classes.low < 0 and not has_classes):
        return _decide_scores(classes)
    return _decide_classes(classes, are_grey, Classes.gather(truths), truth_values)


def _decide_classes(classes: Classes, are_grey: bool, truths: Classes, truth_values: MaskValues) -> Convention:
    """The first reading that fits: binary, binary with the truth's unlabelled value, the truth's classes, or votes."""
    named = parse_values(truth_values.shadow) + parse_values(truth_values.ignore)
    for ignore in dict.fromkeys([None, truth_values.ignore]):
        with suppress(AmbiguousMasks):
            convention = decide_masks(classes.censuses, MaskValues(ignore=ignore), _OPTION)
            paints = {value for value, role in convention.roles if role == SHADOW} - {"1", "255"}
            # A network that never predicted the shadow class does not mean shadow by its other class.
            if not (truth_values.shadow and any(truths.find(paint) for paint in paints)):
                return Convention(convention.roles, convention.index_roles, convention.least_alpha)
            break
    are_votes = (
        are_grey and NEAR_WHITE <= classes.high <= 255 and not all(map(truths.find, set(classes.members) - set(named)))
    )
    if truth_values.shadow and not are_votes:
        is_absent = not any(map(classes.find, parse_values(truth_values.shadow)))
        if not is_absent:
            return decide_masks(classes.censuses, truth_values)
        if all(map(truths.find, classes.members)):
            return Convention(roles=(("0", LIT),), meaning="the predictions never hold the truth's --shadow-value")
    greys = [colour_of(classes.value(name))[0] for name in classes.members] if are_grey else []
    has_class_numbers = len(greys) <= SNAP and any(0 < level < SNAP for level in greys)
    if are_grey and NEAR_WHITE <= classes.high <= 255 and not has_class_numbers:
        return _scores(255)
    raise AmbiguousMasks(
        f"{folder_of(classes.censuses)}: it is unclear what marks shadow in these predictions "
        f"(values {classes.listing()}). Name it with {_OPTION}."
    )


def _decide_scores(classes: Classes) -> Convention:
    kinds = {np.dtype(census.dtype) for census in classes.censuses.values()}
    scales = {"float" if kind.kind == "f" else kind.itemsize for kind in kinds}
    top = _find_top(classes, scales.pop()) if len(scales) == 1 else None
    if top is None:
        raise AmbiguousMasks(
            f"{folder_of(classes.censuses)}: the scale of these predictions is unclear: they are "
            f"{' and '.join(sorted(map(str, kinds)))} from {classes.low:g} to {classes.high:g}. Give the value of "
            f"certain shadow with {_OPTION} (1, 100, 255 or 65535, say), or {_OPTION} {LOGITS}."
        )
    return _scores(top)


def _find_top(classes: Classes, scale: object) -> float | None:
    """The score of certain shadow, or 0 for logits. `scale` is "float", or the bytes of an integer."""
    low, high = classes.low, classes.high
    if low < 1 - OVERSHOOT and (-low > high / 4 or high < _PER_CENT / 2):
        return 0
    if scale == "float" and high <= OVERSHOOT:
        return 1
    if high in (_PER_CENT, 255):
        return high
    if scale == "float":
        return 255 if _PER_CENT * OVERSHOOT < high <= 255 * OVERSHOOT else None
    # A soft or lossy mask in a darker paint. Ringing takes it a little past that.
    paint = max((colour_of(classes.value(name))[0] for name in classes.members), default=0)
    is_doubt = 1 < paint <= _PER_CENT / 2 or paint >= NEAR_WHITE
    if len(classes.members) == 2 and not is_doubt and high <= paint * OVERSHOOT + 2:
        return paint
    widest, next_widest = (255, _PER_CENT) if scale == 1 else (65535, 255)
    is_empty_on_any_scale = high <= CUT * _PER_CENT
    return widest if is_empty_on_any_scale or next_widest < high <= widest else None


def _scores(top: float) -> Convention:
    """Scores from 0 to `top`, or logits if that is 0."""
    meaning = "" if top in (1, 255) else f"the predictions are read as {f'scores of up to {top:g}' if top else LOGITS}"
    return Convention(threshold=round(CUT * top, 6), meaning=meaning)
