"""What a person can do to a mask, and what comes of it. Nothing here touches a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from jshadow.annotation.correct import Colours
from jshadow.annotation.strokes import Stroke, apply_stroke
from jshadow.errors import UserError
from jshadow.labels import LIT, SHADOW, VOID, LabelMap, label_map
from jshadow.workspace import Verdict

KINDS = ("accept", "reject", "reset", "clear", "area", "stroke", "brush")
_MAX_WIDTH = 30_000  # Pixels. OpenCV draws no wider line.
_MAX_COORDINATE = 10**7


class Action(NamedTuple):
    """One thing that a person did on the page."""

    kind: str
    stroke: Stroke | None = None  # For "area", the place that was chosen, and how far from it to look.


class Sheet(NamedTuple):
    """What stays the same while a person works on a photo."""

    shape: tuple[int, int]
    colours: Colours
    given: LabelMap | None
    proposed: LabelMap | None  # Recovery's mask, or the detector's pre-label.


def parse_action(sent: Any) -> Action:
    """The action that the page has sent as JSON."""
    try:
        kind = KINDS[KINDS.index(sent["kind"])]
        if kind not in ("area", "stroke", "brush"):
            return Action(kind)
        points, width = np.array(sent["points"], float), float(sent["width"])
        is_valid = points.shape[1:] == (2,) and len(points) and (np.abs(points) < _MAX_COORDINATE).all()
        if is_valid and 0 < width <= _MAX_WIDTH and isinstance(is_shadow := sent.get("shadow", True), bool):
            return Action(kind, Stroke(points.tolist(), width, is_shadow, is_exact=kind == "brush"))
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise UserError("That is no action of the review page.")


def perform(
    action: Action, shown: LabelMap | None, verdict: Verdict, sheet: Sheet, earlier: Sequence[Stroke]
) -> tuple[LabelMap, Verdict]:
    """The person's own mask and their verdict, after an action on the mask that is `shown`."""
    if action.kind == "accept":
        if shown is None:
            raise UserError("There is no mask to accept. Draw one, or choose Shadow-free.")
        return shown, Verdict.CORRECTED if verdict in (Verdict.DRAFT, Verdict.CORRECTED) else Verdict.ACCEPTED
    labels = np.full(sheet.shape, LIT, np.uint8) if shown is None else shown
    if action.stroke is None:
        return label_map(np.zeros(sheet.shape, bool), labels == VOID), Verdict.CORRECTED
    if action.kind == "area":
        labels = _toggle_area(labels, sheet, action.stroke)
    else:
        labels = label_map(apply_stroke(sheet.colours, labels == SHADOW, action.stroke, earlier), labels == VOID)
    return labels, Verdict.CORRECTED if verdict in (Verdict.ACCEPTED, Verdict.CORRECTED) else Verdict.DRAFT


def _toggle_area(labels: LabelMap, sheet: Sheet, pointer: Stroke) -> LabelMap:
    """Take back the proposed change that is nearest to the pointer, or make it again if it has been taken back."""
    before, after = (np.full_like(labels, LIT) if each is None else each for each in (sheet.given, sheet.proposed))
    x, y = pointer.points[0]
    top, left = (max(0, int(centre - pointer.width)) for centre in (y, x))
    window = np.s_[top : max(0, int(y + pointer.width) + 1), left : max(0, int(x + pointer.width) + 1)]
    places = np.argwhere(before[window] != after[window]) + np.array([top, left])
    if not len(places):
        raise UserError("No change was proposed there.")
    place = tuple(places[np.hypot(*(places + 0.5 - np.array([y, x])).T).argmin()])
    _, pieces = cv2.connectedComponents(((before == before[place]) & (after == after[place])).view(np.uint8))
    return np.where(pieces == pieces[place], before[place] if labels[place] == after[place] else after[place], labels)
