"""The page that shows what recovery changed (Figs. 2 and 7). It needs no server and no network."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import cv2
import numpy as np

from jshadow.data.recovered import changes_path
from jshadow.datasets.names import LIST_HEADER
from jshadow.io.images import Mask, fit_within, resize, write_jpeg
from jshadow.viewer import COLOURS, render_page

_PREVIEW_SIDE = 384
_TINTS = {
    name: np.column_stack([(1 - opacity) * np.eye(3), opacity * np.array(COLOURS[name])])
    for name, opacity in (("kept", 0.35), ("removed", 0.65), ("added", 0.65))
}
_LEAST_COVER = 16  # Of 255: a line of one pixel shows in a photo up to 16 times the preview's size.
_BROWSER_SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".webp")


class Change(NamedTuple):
    """What recovery did to one photo's mask."""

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
        """The share of the photo that was added or removed."""
        return 100 * (self.added_pixels + self.removed_pixels) / self.pixels

    def row(self) -> dict[str, Any]:
        """The change as a row of the table."""
        columns = {name: value for name, value in self._asdict().items() if name != "number"}
        return {"name": self.name, "changed_percent": round(self.changed_percent, 4), **columns}


class Links(NamedTuple):
    """Where the page finds one photo's files."""

    file: str  # The photo's name with its extension.
    photo: str  # A relative address, or "" if browsers cannot show it.
    masks: str


def write_preview(path: Path, photo_at: Callable[[tuple[int, int]], np.ndarray], before: Mask, after: Mask) -> None:
    """The photo twice: plain, and with the mask and its changes."""
    shape = fit_within(before.shape, _PREVIEW_SIDE)
    photo = photo_at(shape)
    marked = photo.copy()
    # The changes come last, and cover every pixel that they touch, so that thin ones show.
    for name, area in (
        ("kept", resize(before & after, shape)),
        ("removed", _touched(before > after, shape)),
        ("added", _touched(after > before, shape)),
    ):
        # Unlike NumPy's boolean indexing, OpenCV's masked copy lets other threads run.
        cv2.copyTo(cv2.transform(photo, _TINTS[name]), area.view(np.uint8), marked)
    write_jpeg(path, cv2.hconcat([photo, marked]))


def _touched(area: Mask, shape: tuple[int, int]) -> Mask:
    return resize(area * np.uint8(255), shape) > _LEAST_COVER


def render_report(
    ranked: Sequence[Change], summary: Mapping[str, Any], photos: Mapping[str, Path], out: Path, command: str | None
) -> str:
    """`photos` has each change's photo by its name, and `command` is the one that made the recovery in `out`."""
    root = out.resolve()

    def address(path: Path) -> str:
        return quote(os.fsencode(Path(os.path.relpath(path, root)).as_posix()))

    links = {
        name: Links(
            name + photo.suffix,
            address(photo.resolve()) if photo.suffix.lower() in _BROWSER_SUFFIXES else "",
            address(changes_path(root, name)),
        )
        for name, photo in photos.items()
    }
    values = {"links": links, "rejected": {*summary["rejected"]}, "command": command, "list_header": LIST_HEADER}
    return render_page("report.html", changes=ranked, summary=summary, **values)
