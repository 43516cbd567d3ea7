"""What a person can do to a mask, and what comes of it. Nothing here touches a file."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import cv2
import numpy as np

from jshadow.annotation.correct import Colours
from jshadow.annotation.strokes import Stroke, apply_stroke
from jshadow.data.changes import Changes
from jshadow.errors import UserError
from jshadow.io.images import Mask

KINDS = ("accept", "reject", "clear", "area", "stroke", "brush", "undo")
_MAX_WIDTH = 30_000  # Pixels. OpenCV draws no wider line.
_MAX_COORDINATE = 10**7


class Verdict(StrEnum):
    """What a person has said of a mask."""

    OPEN = "open"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    REJECTED = "rejected"

    @property
    def is_trusted(self) -> bool:
        """Whether a person stands behind the mask, so that recovery must keep it."""
        return self in (Verdict.ACCEPTED, Verdict.CORRECTED)


class Action(NamedTuple):
    """One thing that a person did on the page."""

    kind: str
    stroke: Stroke | None = None  # For "area", the place that was chosen, and how far from it to look.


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
    action: Action, mask: Mask, verdict: Verdict, proposal: Changes, colours: Colours, earlier: Sequence[Stroke]
) -> tuple[Mask, Verdict]:
    """The mask and the verdict after any action but "undo". `proposal` holds the given and the proposed mask."""
    if action.kind == "accept":
        if verdict is Verdict.CORRECTED:
            return mask, verdict
        return proposal.after if verdict is Verdict.REJECTED else mask, Verdict.ACCEPTED
    if action.kind == "reject":
        return proposal.before, Verdict.REJECTED
    if action.kind == "clear":
        return np.zeros_like(mask), Verdict.CORRECTED
    assert action.stroke is not None
    if action.kind == "area":
        return _toggle_area(mask, proposal, action.stroke), Verdict.CORRECTED
    corrected = apply_stroke(colours, mask, action.stroke, earlier)
    return corrected if proposal.ignored is None else corrected & ~proposal.ignored, Verdict.CORRECTED


def _toggle_area(mask: Mask, proposal: Changes, pointer: Stroke) -> Mask:
    """Take back the proposed change that is nearest to the pointer, or make it again if it has been taken back."""
    x, y = pointer.points[0]
    top, left = (max(0, int(centre - pointer.width)) for centre in (y, x))
    window = np.s_[top : max(0, int(y + pointer.width) + 1), left : max(0, int(x + pointer.width) + 1)]
    places = np.argwhere(proposal.before[window] != proposal.after[window]) + np.array([top, left])
    if not len(places):
        raise UserError("No change was proposed there.")
    place = tuple(places[np.hypot(*(places + 0.5 - np.array([y, x])).T).argmin()])
    is_added = proposal.after[place]
    alike = proposal.after > proposal.before if is_added else proposal.before > proposal.after
    _, pieces = cv2.connectedComponents(alike.view(np.uint8))
    return np.where(pieces == pieces[place], ~mask[place], mask)
