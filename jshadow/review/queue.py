"""The photos that a review goes through: those of a recovery, or a folder's that are to be labelled."""

import csv
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from jshadow.data.recovered import (
    LABELLING,
    RANKING,
    SUMMARY,
    changes_path,
    read_labelling,
    read_summary,
    recovery_around,
)
from jshadow.errors import UserError, note, raise_together
from jshadow.io.listing import find_files, name_key
from jshadow.io.outputs import inert, refuse_overwriting, write_json

LABELLING_FORMAT = 1


class Entry(NamedTuple):
    """One photo to look at."""

    name: str  # The photo's path below its folder, without the extension.
    photo: Path
    doubt: float = 0.0  # From 0, for a mask that needs no look. Above 1 for one that is wrong as a whole.
    cause: str = ""


class Queue(NamedTuple):
    """The photos of a review, and the folder that takes their masks."""

    folder: Path
    entries: list[Entry]
    is_recovery: bool
    ignore_value: str | None = None


def open_queue(out: Path, images: Path | None = None) -> Queue:
    """The recovery or the labelling in `out`. Given `images`, a free folder becomes a new labelling."""
    found = recovery_around(out)
    if found is None:
        return _start_labelling(out, images)
    photos = images or found.photos
    if photos is None or not photos.is_dir():
        raise UserError(f"{out}: its photos are not in {photos or 'any known place'}. Give them with --images.")
    if summary := read_summary(found.folder):
        return Queue(found.folder, _recovered_entries(found.folder, photos, summary), True, found.ignore_value)
    if (version := read_labelling(found.folder)["labelling_format"]) != LABELLING_FORMAT:
        raise UserError(f"{out}: has format {version}, and this jshadow reads {LABELLING_FORMAT}. Upgrade.")
    if found.photos and found.photos.is_dir() and photos.resolve() != found.photos:
        raise UserError(f"{out}: holds the labels of {found.photos}, not of {photos}. Choose another --out.")
    return _labelling(found.folder, photos)


def _start_labelling(out: Path, images: Path | None) -> Queue:
    if images is None:
        raise UserError(f"{out}: is no finished recovery (no {SUMMARY}). To label photos, give --images and --out.")
    if out.exists() and (not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())):
        raise UserError(f"{out}: is not empty, and neither `recover` nor `review` wrote it. Choose another --out.")
    return _labelling(out, images)


def _labelling(out: Path, images: Path) -> Queue:
    if out.resolve().is_relative_to(images.resolve()):
        raise UserError(f"{out}: lies in the photos' folder {images}. Choose an output outside it.")
    by_name = _photos_by_name(images)
    if not by_name:
        raise UserError(f"{images}: holds no photos.")
    refuse_overwriting([out], [photo for photos in by_name.values() for photo in photos])
    raise_together([f"{two[0]}: {two[1].name} has the same stem. Rename one." for two in by_name.values() if two[1:]])
    place = os.path.relpath(images.resolve(), out.resolve())
    write_json(out / LABELLING, {"labelling_format": LABELLING_FORMAT, "photos_folder": place})
    return Queue(out, [Entry(_name(photo, images), photo) for (photo,) in by_name.values()], is_recovery=False)


def _recovered_entries(out: Path, images: Path, summary: dict) -> list[Entry]:
    names = sorted(name for cluster in summary["clusters"] for name in cluster["photos"])
    by_name, rows = _photos_by_name(images), _read_ranking(out / RANKING)
    entries = []
    for name in names:
        photos = by_name.get(name_key(name), [])
        if photo := next((each for each in photos if _name(each, images) == name), next(iter(photos), None)):
            doubt, cause = rows.get(inert(name), (0.0, ""))
            entries.append(Entry(name, photo, doubt, cause))
    if not entries:
        raise UserError(f"{images}: holds none of the photos of {out}. Give their folder with --images.")
    if missing := sorted({*names} - {entry.name for entry in entries}):
        note(f"{images}: lacks {len(missing)} of the recovery's photos, such as {missing[0]}.")
    if not changes_path(out, entries[0].name).exists():
        note(f"{out}: does not hold the masks as they were given. To see and reject changes, run `recover` again.")
    return entries


def _read_ranking(path: Path) -> dict[str, tuple[float, str]]:
    """Each photo's doubt and cause, by its name as the table spells it."""
    found = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                in_question = sum(int(row[f"{kind}_pixels"]) for kind in ("added", "removed", "held_back"))
                cause = row.get("cause", "")
                found[row["name"]] = (bool(cause) + in_question / int(row["pixels"]), cause)
    except (OSError, ValueError, KeyError, TypeError, csv.Error):
        note(f"{path}: is missing or altered, so the queue goes by name.")
        return {}
    return found


def _photos_by_name(images: Path) -> dict[str, list[Path]]:
    photos = defaultdict(list)
    for photo in find_files(images):
        photos[name_key(_name(photo, images))].append(photo)
    return photos


def _name(photo: Path, images: Path) -> str:
    return photo.relative_to(images).with_suffix("").as_posix()
