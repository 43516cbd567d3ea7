"""Infer how to read a set of predictions. They are masks like any other, or scores whose greys are doubt."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32

from jshadow.errors import UserError
from jshadow.formats.masks.encoding import CUT, Encoding
from jshadow.formats.masks.infer import AmbiguousMasks, infer_encoding
from jshadow.formats.masks.inventory import Histograms, Inventory
from jshadow.formats.masks.raw import RawMask
from jshadow.formats.masks.values import (
    NEAR_WHITE,
    NOISE,
    TRANSPARENT,
    MaskValues,
    is_grey,
    level,
    parse_values,
)
from jshadow.io.depth import OVERSHOOT
from jshadow.labels import LIT, SHADOW, LabelMap

LOGITS = "logits"
ARGUMENT = "pred_value"
_PER_CENT = 100


@dataclass(frozen=True)
class Scale:
    """Scores from 0 to `top`, which is certain shadow. Logits have the top 0."""

    top: float

    def decode(self, raw: RawMask) -> LabelMap:
        """Shadow where the score is above the SBU authors' cut."""
        return (_levels(raw) > round(CUT * self.top, 6)).view(np.uint8)

    def probability(self, raw: RawMask) -> Float32[np.ndarray, "height width"]:
        """The scores, from 0 to 1."""
        scores = _levels(raw).astype(np.float32)
        return (scores / np.float32(self.top)).clip(0, 1) if self.top else (1 + np.tanh(scores / 2)) / 2


def infer_predictions(
    histograms: Histograms, value: str | None, truths: Histograms, truth_values: MaskValues
) -> Encoding | Scale:
    """`value` is that of certain shadow, or `LOGITS`. A map of several classes is read as the truth is."""
    if value == LOGITS:
        return Scale(0)
    inventory, files = Inventory.of(histograms), histograms.values()
    for path, file in histograms.items():
        if file.dtype.startswith("float") and any(each.colour == TRANSPARENT for each in file.values):
            raise UserError(f"{path}: holds NaN or transparent pixels, which are no scores.")
    colours = {each.colour for file in files for each in file.values + file.edges + file.extremes}
    (low, high), are_grey = inventory.range, all(map(is_grey, colours))
    are_scores = are_grey and (
        any(file.is_soft or file.is_probability for file in files) or any(level(each) % 1 for each in colours)
    )
    if value is not None:
        first, *others = parse_values(value)
        top = level(first) if are_grey and is_grey(first) and not others else 0
        is_top = top * OVERSHOOT >= high if are_scores else top >= high and not inventory.find(first)
        return Scale(top) if top > 0 and is_top else infer_encoding(histograms, MaskValues(value), ARGUMENT)
    if all(file.is_probability for file in files):
        return Scale(255)
    has_classes = truth_values.shadow or truth_values.ignore  # One of them may be −1.
    if are_scores or (are_grey and low < 0 and not has_classes):
        return _infer_scale(inventory)
    return _infer_classes(inventory, are_grey and NEAR_WHITE <= high <= 255, Inventory.of(truths), truth_values)


def _levels(raw: RawMask) -> np.ndarray:
    levels = raw.without_palette().pixels
    return levels if levels.ndim == 2 else levels[..., 1]


def _infer_classes(inventory: Inventory, reach_white: bool, truths: Inventory, named: MaskValues) -> Encoding | Scale:
    """The first reading that fits: binary, binary with the truth's unlabelled value, the truth's classes, or votes."""
    for ignore in dict.fromkeys([None, named.ignore]):
        with suppress(AmbiguousMasks):
            encoding = infer_encoding(inventory.histograms, MaskValues(ignore=ignore), ARGUMENT)
            paints = {value for value, number in encoding.classes if number == SHADOW} - {"1", "255"}
            # A network that never predicted the shadow class does not mean shadow by its other class.
            if not (named.shadow and any(map(truths.find, paints))):
                return encoding
            break
    unnamed = inventory.values.keys() - {*parse_values(named.shadow), *parse_values(named.ignore)}
    are_votes = reach_white and not all(map(truths.find, unnamed))
    if named.shadow and not are_votes:
        if any(map(inventory.find, parse_values(named.shadow))):
            return infer_encoding(inventory.histograms, named)
        if all(map(truths.find, inventory.values)):
            return Encoding((("0", LIT),))
    greys = [level(inventory.colour(name)) for name in inventory.values] if reach_white else []
    if reach_white and not (len(greys) <= NOISE and any(0 < grey < NOISE for grey in greys)):  # No classes' numbers.
        return Scale(255)
    raise AmbiguousMasks(
        f"{inventory.folder}: it is unclear what marks shadow in these predictions ({inventory.listing()}). "
        f"Name it with `{ARGUMENT}=`."
    )


def _infer_scale(inventory: Inventory) -> Scale:
    kinds = {"float" if name.startswith("float") else np.dtype(name).itemsize for name in inventory.levels}
    if len(kinds) > 1 or (top := _find_top(inventory, kinds.pop())) is None:
        low, high = inventory.range
        raise AmbiguousMasks(
            f"{inventory.folder}: the scale of these predictions is unclear: they are "
            f"{' and '.join(sorted(inventory.levels))} from {low:g} to {high:g}. Give the value of certain shadow "
            f"with `{ARGUMENT}=` (1, 100, 255 or 65535, say), or `{ARGUMENT}={LOGITS}`."
        )
    return Scale(top)


def _find_top(inventory: Inventory, kind: object) -> float | None:
    """`kind` is "float", or the bytes of an integer."""
    low, high = inventory.range
    if low < 1 - OVERSHOOT and (-low > high / 4 or high < _PER_CENT / 2):
        return 0
    if kind == "float" and high <= OVERSHOOT:
        return 1
    if high in (_PER_CENT, 255):
        return high
    if kind == "float":
        return 255 if _PER_CENT * OVERSHOOT < high <= 255 * OVERSHOOT else None
    # A soft or lossy mask in a darker paint. Ringing takes it a little past that.
    paint = max((level(inventory.colour(name)) for name in inventory.values), default=0)
    is_doubt = 1 < paint <= _PER_CENT / 2 or paint >= NEAR_WHITE
    if len(inventory.values) == 2 and not is_doubt and high <= paint * OVERSHOOT + 2:
        return paint
    widest, next_widest = (255, _PER_CENT) if kind == 1 else (65535, 255)
    is_empty_on_any_scale = high <= CUT * _PER_CENT
    return widest if is_empty_on_any_scale or next_widest < high <= widest else None
