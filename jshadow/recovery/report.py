"""The page that shows what recovery changed (Figs. 2 and 7), and its pictures. It needs no server and no network."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import cv2
import numpy as np

from jshadow.errors import UserError
from jshadow.io.images import Mask, Photo, fit_within, read_photo, resize, write_jpeg
from jshadow.labels import SHADOW, VOID, LabelMap
from jshadow.viewer import COLOURS, render_page
from jshadow.workspace import ManifestEntry, Workspace
from jshadow.workspace.lists import SHOWN_REJECTED, list_header
from jshadow.workspace.manifest import Tally
from jshadow.workspace.mask_files import encode_changes

if TYPE_CHECKING:
    from jshadow.recovery.listings import TableRow

PREVIEW_SIDE = 384
_TINTS = {
    name: np.column_stack([(1 - opacity) * np.eye(3), opacity * np.array(COLOURS[name])])
    for name, opacity in (("kept", 0.35), ("removed", 0.65), ("added", 0.65))
}
_LEAST_COVER = 16  # Of 255: a line of one pixel shows in a photo up to 16 times the preview's size.
_BROWSER_SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".webp")


class Links(NamedTuple):
    """Where the page finds one photo's files."""

    number: int  # Of its preview.
    file: str  # The photo's name with its extension.
    photo: str  # A relative address, or "" if browsers cannot show it.
    masks: str


def draw_photo(
    workspace: Workspace, entry: ManifestEntry, small: Photo, given: LabelMap | None, written: LabelMap | None = None
) -> Tally:
    """Draw and count how the photo's mask differs from the `given` one. `written` spares reading one just written."""
    assert entry.assessment
    shape, digest, is_readable = entry.assessment.shape, workspace.digest(entry.name), True
    before = np.full(shape, VOID, np.uint8) if given is None else given
    try:
        is_written = written is not None and workspace.layout.mask(entry.name) not in workspace.outputs.kept
        labels = written if is_written else workspace.labels(entry.name, shape)
    except UserError:
        labels, is_readable = None, False
    after = before if labels is None else labels
    with workspace.outputs.writing(workspace.layout.changes(entry.name)) as partial:
        partial.write_bytes(encode_changes(before, after))
    was_shadow, is_shadow = before == SHADOW, after == SHADOW
    with workspace.outputs.writing(workspace.layout.preview(entry.assessment.number)) as partial:
        write_jpeg(partial, _preview(small, was_shadow, is_shadow))
    added, removed = (int(np.count_nonzero(area)) for area in (is_shadow > was_shadow, was_shadow > is_shadow))
    return Tally(digest, int(np.count_nonzero(was_shadow)), added, removed, is_readable)


def redraw_photo(workspace: Workspace, entry: ManifestEntry) -> Tally:
    """`draw_photo` for a mask that has changed since. The old preview holds the photo, which is slow to decode."""
    assert entry.assessment
    shape = fit_within(entry.assessment.shape, PREVIEW_SIDE)
    small = np.full((*shape, 3), 128, np.uint8)
    with suppress(UserError):
        preview = read_photo(workspace.layout.preview(entry.assessment.number))
        small = resize(np.ascontiguousarray(preview[:, : preview.shape[1] // 2]), shape)
    return draw_photo(workspace, entry, small, workspace.given(entry.name))


def render_report(workspace: Workspace, rows: Sequence["TableRow"], summary: Mapping[str, Any]) -> str:
    """The page, with the photos in the order of `rows`."""
    root, photos, run = workspace.folder.resolve(), workspace.photos or workspace.folder, workspace.manifest.run
    assert run

    def address(path: Path) -> str:
        return quote(os.fsencode(Path(os.path.relpath(path, root)).as_posix()))

    links = {
        name: Links(
            entry.assessment.number,
            name + entry.suffix,
            address(photos / (name + entry.suffix)) if entry.suffix.lower() in _BROWSER_SUFFIXES else "",
            address(root / workspace.layout.changes(name).relative_to(workspace.folder)),
        )
        for name, entry in workspace.entries.items()
        if entry.assessment
    }
    headings = [list_header(workspace), SHOWN_REJECTED]
    return render_page("report.html", rows=rows, summary=summary, links=links, command=run.command, headings=headings)


def _preview(photo: Photo, before: Mask, after: Mask) -> Photo:
    """The photo twice: plain, and with the mask and its changes."""
    shape, marked = photo.shape[:2], photo.copy()
    # The changes come last, and cover every pixel that they touch, so that thin ones show.
    for name, area in (
        ("kept", resize(before & after, shape)),
        ("removed", _touched(before > after, shape)),
        ("added", _touched(after > before, shape)),
    ):
        # Unlike NumPy's boolean indexing, OpenCV's masked copy lets other threads run.
        cv2.copyTo(cv2.transform(photo, _TINTS[name]), area.view(np.uint8), marked)
    return cv2.hconcat([photo, marked])


def _touched(area: Mask, shape: tuple[int, ...]) -> Mask:
    return resize(area * np.uint8(255), shape) > _LEAST_COVER
