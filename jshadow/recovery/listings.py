"""The table, the report and the summary. They are made from the workspace alone, after a run and after a review."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from jshadow.io.outputs import write_csv, write_json, write_text
from jshadow.parallel import thread_map
from jshadow.recovery.plan import Cause
from jshadow.recovery.report import redraw_photo, render_report
from jshadow.workspace import ManifestEntry, Verdict, Workspace
from jshadow.workspace.layout import REPORT, SUMMARY, TABLE

SUMMARY_FORMAT = 1


class TableRow(NamedTuple):
    """One photo's line of the table. It compares the mask that the folder holds now with the given one."""

    name: str
    changed_percent: float
    cluster: int
    status: str
    cause: str  # Why the given mask is wrong as a whole, or that it is missing.
    pixels: int
    shadow_pixels_before: int
    added_pixels: int
    removed_pixels: int
    held_back_pixels: int
    verdict: Verdict
    error_before: float | None
    error_after: float | None


def recount(workspace: Workspace) -> None:
    """Draw and count again each mask that has changed since it was last drawn."""
    entries = [entry for entry in workspace.entries.values() if entry.assessment]
    stale = [entry for entry in entries if not entry.tally or entry.tally.digest != workspace.digest(entry.name)]
    if stale:
        workspace.withdraw_exports()
    for entry, tally in zip(stale, thread_map(lambda entry: redraw_photo(workspace, entry), stale), strict=True):
        workspace.entries[entry.name] = entry._replace(tally=tally)
    workspace.save()


def write_listings(workspace: Workspace) -> dict[str, Any]:
    """Returns the summary, which is written last."""
    rows = [_row(workspace, entry) for entry in workspace.entries.values() if entry.assessment]
    ranked = sorted(rows, key=lambda row: (row.cause != Cause.ANOTHER_PHOTOS, -row.changed_percent))
    summary, outputs = _summarise(workspace, rows), workspace.outputs
    with outputs.writing(workspace.folder / TABLE) as partial:
        write_csv(partial, [row._asdict() for row in ranked])
    with outputs.writing(workspace.folder / REPORT) as partial:
        write_text(partial, render_report(workspace, ranked, summary))
    with outputs.writing(workspace.folder / SUMMARY) as partial:
        write_json(partial, summary)
    return summary


def _row(workspace: Workspace, entry: ManifestEntry) -> TableRow:
    assessment, tally, run, verdict = (
        entry.assessment,
        entry.tally,
        workspace.manifest.run,
        workspace.verdict(entry.name),
    )
    assert assessment and tally and run
    pixels = math.prod(assessment.shape)
    changed, before, after = (
        (tally.added_pixels + tally.removed_pixels) / pixels,
        assessment.error_before,
        assessment.error_after,
    )
    if verdict is Verdict.REJECTED:
        after = before
    elif verdict.has_own_mask and verdict.is_trusted and after is not None:  # The person's word replaces the estimate.
        before, after = changed if assessment.has_given else None, 0.0

    if verdict is not Verdict.OPEN:
        status = "edited" if verdict.has_own_mask else verdict.value
    elif tally.digest is None:
        status = "unlabelled"
    elif run.abstention:
        status = "not judged"
    else:
        status = "left alone" if assessment.cause == Cause.ANOTHER_PHOTOS else "applied"
    return TableRow(
        entry.name,
        round(100 * changed, 4),
        assessment.cluster,
        status,
        assessment.cause,
        pixels,
        tally.shadow_pixels_before,
        tally.added_pixels,
        tally.removed_pixels,
        assessment.held_back_pixels if verdict is Verdict.OPEN else 0,
        verdict,
        *(None if share is None else round(share, 6) for share in (before, after)),
    )


def _summarise(workspace: Workspace, rows: Sequence[TableRow]) -> dict[str, Any]:
    run = workspace.manifest.run
    assert run
    clusters = [{**details, "photos": []} for details in run.clusters]
    for row in rows:
        clusters[row.cluster]["photos"].append(row.name)

    def mean(column: str) -> float | None:
        shares = [share for row in rows if (share := getattr(row, column)) is not None]
        return fmean(shares) if shares and not run.abstention else None

    counts = ("pixels", "shadow_pixels_before", "added_pixels", "removed_pixels", "held_back_pixels")
    return {
        "recovery_format": SUMMARY_FORMAT,
        **run.settings,
        "abstention": run.abstention or None,
        "images": len(rows),
        "changed_images": sum(row.added_pixels + row.removed_pixels > 0 for row in rows),
        **{column: sum(getattr(row, column) for row in rows) for column in counts},
        **{column: mean(column) for column in ("error_before", "error_after")},
        **{kind.value: [row.name for row in rows if row.verdict is kind] for kind in Verdict if kind != Verdict.OPEN},
        "edited": [row.name for row in rows if row.verdict.has_own_mask],
        "unreadable": [name for name, each in workspace.entries.items() if each.tally and not each.tally.is_readable],
        "broken": {row.name: row.cause for row in rows if row.cause not in (Cause.NONE, Cause.UNLABELLED)},
        "filled": [row.name for row in rows if row.cause == Cause.UNLABELLED and row.status == "applied"],
        "unlabelled": [row.name for row in rows if row.status == "unlabelled"],
        "ignore_value": workspace.encoding.void_value,
        "clusters": clusters,
        "photos_folder": workspace.manifest.photos_folder,
    }
