"""Folders from before the manifest: summaries 1, labelling folders 1, decisions 1 and 2. Nothing else knows them."""

import csv
import hashlib
import json
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from jshadow.errors import UserError
from jshadow.formats.masks import output_encoding
from jshadow.io.decoding import decode
from jshadow.io.fingerprints import fingerprint
from jshadow.io.images import read_photo, write_png
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import RECORD, inert
from jshadow.io.record import Record
from jshadow.labels import label_map
from jshadow.workspace.identity import Identity
from jshadow.workspace.layout import EARLIER, LABELLING, MASKS, SUMMARY, TABLE, Layout
from jshadow.workspace.manifest import LIST, REVIEW, SOURCE, Assessment, Manifest, ManifestEntry, Run, Tally, Verdict
from jshadow.workspace.mask_files import AFTER, BEFORE, UNLABELLED, read_mask

_SETTINGS = ("method", "alpha", "beta", "superpixels", "seed", "backbone", "prior")
_COUNTS = ("shadow_pixels_before", "added_pixels", "removed_pixels", "held_back_pixels", "pixels")


def earlier_key(name: str) -> str:
    """The key of a photo that such a folder knew by its name alone."""
    return hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()[:32]


def earlier_manifest(layout: Layout) -> Manifest | None:
    """What the folder says, as a manifest. Nothing is written, so it may be read-only."""
    folder = layout.folder
    summary, labelling = _marked(folder / SUMMARY, "recovery_format"), _marked(folder / LABELLING, "labelling_format")
    decisions = _decisions(folder / RECORD / "decisions.json")
    if not (summary or labelling or decisions):
        return None
    decisions, record, assessments = decisions or summary, Record.read(folder), _assessments(folder, summary)
    verdicts = _verdicts(decisions, summary)
    masks = {
        path.relative_to(folder / MASKS).with_suffix("").as_posix() for path in (folder / MASKS).rglob("[!.]*.png")
    }
    header = summary or labelling
    manifest = Manifest(header.get("photos_folder"), header.get("ignore_value"), serial=1)
    for name in sorted({*assessments, *verdicts, *masks}):
        written, (verdict, origin) = record.get(layout.mask(name)), verdicts.get(name, (Verdict.OPEN, ""))
        suffix = PurePosixPath(written.source).suffix if written and written.source else ""
        identity = Identity(written.source_digest) if written and written.source_digest else None
        assessment, counts = assessments.get(name, (None, None))
        tally = Tally(written.digests[0], *counts) if counts and written and written.digests and not origin else None
        entry = ManifestEntry(name, suffix, earlier_key(name), identity, verdict, origin, 1, assessment, tally)
        if name in masks or name in assessments or labelling or not summary:
            manifest.entries[name] = entry
        else:  # An accepted mask was moved away with the others when its photo left the set.
            earlier_mask = f"{EARLIER}/{name}.png" if verdict.has_own_mask else None
            manifest.absent.append(entry._replace(earlier_mask=earlier_mask))
    if summary:
        clusters = [
            {key: value for key, value in each.items() if key != "photos"} for each in summary.get("clusters", ())
        ]
        manifest.run = Run({name: summary.get(name) for name in _SETTINGS}, clusters)
    return manifest


def upgrade(layout: Layout, manifest: Manifest, outputs: OutputFolder) -> None:
    """Store the given and the proposed masks of an `earlier_manifest`, which were kept only as pictures."""
    for name, entry in manifest.entries.items():
        if (assessment := entry.assessment) is None:
            continue
        if not assessment.has_given and entry.verdict is Verdict.REJECTED:
            outputs.remove(layout.mask(name))  # The review wrote an empty mask for it.
        with suppress(UserError, OSError):  # The review names what is missing.
            manifest.entries[name] = entry = entry._replace(
                assessment=assessment._replace(shape=_copy_labels(layout, entry, assessment, manifest.ignore_value))
            )
            if entry.identity:
                preview = read_photo(layout.preview(assessment.number))
                seen = fingerprint(preview[:, : preview.shape[1] // 2])
                manifest.entries[name] = entry._replace(identity=entry.identity._replace(fingerprint=seen))


def _verdicts(decisions: dict[str, Any], summary: dict[str, Any]) -> dict[str, tuple[Verdict, str]]:
    """With their origins. A photo could be in several of the lists, and the last of these then decided its mask."""
    reported = set(summary.get("rejected", ()))
    return {
        **dict.fromkeys(summary.get("trusted", ()), (Verdict.TRUSTED, SOURCE)),
        **{name: (Verdict.REJECTED, LIST if name in reported else REVIEW) for name in decisions.get("rejected", ())},
        **dict.fromkeys(decisions.get("trusted", ()), (Verdict.TRUSTED, LIST)),
        **dict.fromkeys(decisions.get("reviewed", ()), (Verdict.ACCEPTED, REVIEW)),
    }


def _copy_labels(
    layout: Layout, entry: ManifestEntry, assessment: Assessment, ignore_value: str | None
) -> tuple[int, int]:
    """Returns their height and width."""
    if not layout.changes(entry.name).exists():  # Release 0.1.0 kept the recovered mask alone.
        height, width = decode(path := layout.mask(entry.name)).samples.shape[:2]
        write_png(layout.proposed(entry.key), read_mask(path, output_encoding(ignore_value), (height, width)))
        return height, width
    bits = decode(layout.changes(entry.name)).samples
    void = (bits & UNLABELLED) > 0
    if assessment.has_given:
        write_png(layout.given(entry.key), label_map((bits & BEFORE) > 0, void))
    if not void.all():
        write_png(layout.proposed(entry.key), label_map((bits & AFTER) > 0, void))
    return bits.shape[0], bits.shape[1]


def _assessments(folder: Path, summary: dict[str, Any]) -> dict[str, tuple[Assessment, tuple[int, int, int] | None]]:
    """With each, the pixels of shadow before, added and removed, if the table still has them."""
    clusters = {name: number for number, each in enumerate(summary.get("clusters", ())) for name in each["photos"]}
    rows: dict[str, tuple[str, list[int]]] = {}
    with (
        suppress(OSError, ValueError, KeyError, TypeError, csv.Error),
        (folder / TABLE).open(encoding="utf-8-sig", newline="") as file,
    ):
        rows = {row["name"]: (row.get("cause", ""), [int(row[key]) for key in _COUNTS]) for row in csv.DictReader(file)}

    def assessment(number: int, name: str) -> tuple[Assessment, tuple[int, int, int] | None]:
        cause, (shadow, added, removed, held_back, pixels) = rows.get(inert(name), ("", [0, 0, 0, 0, 1]))
        has_given = cause != "unlabelled" and name not in summary.get("filled", ())
        cause, changed = cause.replace("disputed", ""), (added + removed) / pixels
        found = Assessment(number, clusters[name], (1, pixels), cause, has_given, True, changed, held_back)
        return found, (shadow, added, removed) if inert(name) in rows else None

    return {name: assessment(number, name) for number, name in enumerate(sorted(clusters))}


def _decisions(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        if stored and stored["format"] not in (1, 2):
            raise UserError(f"{path}: has format {stored['format']}, and this jshadow reads up to 2. Upgrade.")
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: is damaged. Delete it, and give your lists again.") from error
    return stored


def _marked(path: Path, key: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(content, dict) or key not in content:
        return {}
    if content[key] != 1:
        raise UserError(f"{path}: has format {content[key]}, and this jshadow reads 1. Upgrade.")
    return content
