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
from jshadow.data.outputs import write_text

_PREVIEW_SIDE = 320
# Distinct under the common kinds of colour blindness.
_COLOURS = {"marked": (255, 225, 60), "added": (0, 200, 255), "removed": (255, 40, 140)}


class Change(NamedTuple):
    name: str
    number: int
    cluster: int
    status: str  # "applied", "rejected" or "trusted".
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


def write_preview(out: Path, number: int, photo: Photo, before: Mask, after: Mask) -> None:
    """The photo twice: with the given mask's outline, then with the recovered one's and the changes."""
    shape = fit_within(photo.shape, _PREVIEW_SIDE)
    photo, before, after = (resize(pixels, shape) for pixels in (photo, before, after))
    left, right = photo.copy(), photo.copy()
    for area, colour in ((after & ~before, "added"), (before & ~after, "removed")):
        right[area] = 0.45 * right[area] + 0.55 * np.array(_COLOURS[colour])
    for panel, mask in ((left, before), (right, after)):
        panel[mask > cv2.erode(mask.view(np.uint8), None)] = _COLOURS["marked"]  # type: ignore[call-overload]
    write_jpeg(out / "previews" / f"{number}.jpg", np.hstack([left, right]))


def write_report(out: Path, ranked: Sequence[Change], summary: Mapping[str, Any]) -> None:
    for path in set((out / "previews").glob("[0-9]*.jpg")) - {out / "previews" / f"{c.number}.jpg" for c in ranked}:
        path.unlink()
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    page = templates.get_template("report.html").render(
        changes=ranked, summary=summary, colours=_COLOURS, list_header=LIST_HEADER
    )
    write_text(out / "report.html", page)
