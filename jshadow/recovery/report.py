"""The page that shows what recovery changed (Figs. 2 and 7). It needs no server and no network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jinja2
import numpy as np

from jshadow.data.images import Photo, fit_within, resize, write_jpeg
from jshadow.data.masks import Mask
from jshadow.data.names import LIST_HEADER
from jshadow.recovery.placing import Placed

_PREVIEW_SIDE = 320
_OPACITY = 0.55
# Distinct under the common kinds of colour blindness.
_COLOURS = {"marked": (255, 225, 60), "added": (0, 200, 255), "removed": (255, 40, 140)}


class Change(NamedTuple):
    name: str
    number: int
    cluster: int
    status: str  # "applied", "rejected", "trusted", "edited" (a person's mask was kept) or "unlabelled".
    cause: str  # Why the mask is wrong as a whole, or that it is disputed or missing.
    pixels: int
    shadow_pixels_before: int
    added_pixels: int
    removed_pixels: int
    held_back_pixels: int

    @property
    def changed_percent(self) -> float:
        return 100 * (self.added_pixels + self.removed_pixels) / self.pixels

    def row(self) -> dict[str, Any]:
        columns = {name: value for name, value in self._asdict().items() if name != "number"}
        return {"name": self.name, "changed_percent": round(self.changed_percent, 4), **columns}


def write_preview(path: Path, placed: Placed, before: Mask, after: Mask) -> None:
    """The photo twice: with the given mask's outline, then with the recovered one's and the changes."""
    shape = fit_within(before.shape, _PREVIEW_SIDE)
    photo, before, after = placed.upright(shape), resize(before, shape), resize(after, shape)
    left, right = photo.copy(), photo.copy()
    tinted = {name: _tint(photo, _COLOURS[name]) for name in ("added", "removed")}
    outline = cv2.merge([np.full(shape, level, np.uint8) for level in _COLOURS["marked"]])
    # Unlike NumPy's boolean indexing, OpenCV's masked copy lets other threads run.
    for panel, paint, area in (
        (right, tinted["added"], after & ~before),
        (right, tinted["removed"], before & ~after),
        (left, outline, _outline(before)),
        (right, outline, _outline(after)),
    ):
        cv2.copyTo(paint, area.view(np.uint8), panel)
    write_jpeg(path, cv2.hconcat([left, right]))


def _tint(photo: Photo, colour: tuple[int, int, int]) -> Photo:
    return cv2.transform(photo, np.column_stack([(1 - _OPACITY) * np.eye(3), _OPACITY * np.array(colour)]))


def _outline(mask: Mask) -> Mask:
    return mask > cv2.erode(mask.view(np.uint8), None)  # type: ignore[call-overload]


def render_report(ranked: Sequence[Change], summary: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return templates.get_template("report.html").render(
        changes=ranked, summary=summary, colours=_COLOURS, list_header=LIST_HEADER
    )
