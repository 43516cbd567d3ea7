"""From an annotation's shapes to a map of labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jshadow.errors import UserError, note
from jshadow.formats.annotation import Annotation, Patch
from jshadow.formats.masks.encoding import GREY_VOID, Encoding
from jshadow.formats.masks.values import MaskValues
from jshadow.io.decoding import check_size
from jshadow.io.images import Size
from jshadow.io.reading import reading
from jshadow.labels import LIT, SHADOW, VOID, LabelMap

ERASER, UNLABELLED = "_background_", "__ignore__"  # LabelMe's, which its converters pass on to other formats.
_SHADOW = re.compile(r" *shadows? *", re.IGNORECASE)
_NOT_SHADOW = re.compile(r"_*background_*|(no|non|not)[-_ ]?shadows?", re.IGNORECASE)
_LABELS_LISTED = 40


def labels_of(annotations: Sequence[Annotation]) -> set[str]:
    """The labels that the export declares or draws."""
    declared = {id(each.classes): each.classes for each in annotations}.values()  # They share one tuple.
    return {str(shape.label) for each in annotations for shape in each.shapes}.union(*declared)


def label_encoding(source: Path, labels: set[str], values: MaskValues, argument: str = "shadow_value") -> Encoding:
    """Shadow is the label that is called so, or the only one, unless the user has named others."""
    listing = ", ".join(sorted(labels)[:_LABELS_LISTED] + ["…"] * (len(labels) > _LABELS_LISTED)) or "none"
    shadow, void = split_labels(values.shadow, labels), (split_labels(values.ignore, labels) | {UNLABELLED}) & labels
    if shadow - labels and (labels or not values.may_be_blank):
        raise UserError(f"{source}: no shape has `{argument}={min(shadow - labels)}` (values {listing}).")
    if not shadow:
        others = {label for label in labels - void if not _NOT_SHADOW.fullmatch(label)}
        shadow = set(filter(_SHADOW.fullmatch, others)) if len(others) > 1 else others or {"shadow"}
        if not shadow:
            raise UserError(f"{source}: has several labels (values {listing}). Name the shadow's with `{argument}=`.")
        if labels - void - shadow - {ERASER}:
            note(f"{source}: of its labels ({listing}), only {' and '.join(sorted(shadow))} is read as shadow.")
    classes = {ERASER: LIT} | dict.fromkeys(sorted(shadow), SHADOW) | dict.fromkeys(sorted(void), VOID)
    return Encoding(tuple(classes.items()), void_value=GREY_VOID if void else None)


def split_labels(text: str | None, labels: set[str]) -> set[str]:
    """The labels in an option's value. One may hold a comma itself."""
    return {text} if text in labels else set(map(str.strip, text.split(",") if text else []))


def paint(annotation: Annotation, encoding: Encoding, size: Size) -> LabelMap:
    """Paint the shapes whose labels have a class, in their order, and the unlabelled ones last."""
    classes: dict[str | None, int] = dict(encoding.classes)
    with reading(annotation):
        labels = np.zeros(check_size(*size), np.uint8)
    for shape in sorted(annotation.shapes, key=lambda shape: classes.get(shape.label) == VOID):
        if shape.label in classes:
            with reading(annotation.place_of(shape)):
                if shape.area is None:
                    raise ValueError(f"a {shape.label!r} is {shape.kind} but no outline. Export polygons or masks")
                stamp(labels, shape.area(size), classes[shape.label])
    return labels


def stamp(canvas: np.ndarray, patch: Patch, value: int) -> None:
    """Set the patch's pixels, as far as they lie on the canvas."""
    mask = patch.mask[max(-patch.top, 0) :, max(-patch.left, 0) :]
    window = canvas[max(patch.top, 0) :, max(patch.left, 0) :][: mask.shape[0], : mask.shape[1]]
    np.copyto(window, value, "unsafe", where=mask[: window.shape[0], : window.shape[1]])
