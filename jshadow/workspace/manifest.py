"""All that is known of a workspace's photos. It is stored as lines of JSON: a header, and then the entries.

A verdict appends a line, and a photo's last line counts, so its cost does not grow with the set.
"""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from jshadow.errors import UserError
from jshadow.io.outputs import file_digest, write_text
from jshadow.workspace.identity import Identity
from jshadow.workspace.layout import Layout

FORMAT = 1
# Where a verdict came from. The list of a report has an origin of its own.
REVIEW, LIST, SOURCE = "review", "list", "source"


class Verdict(StrEnum):
    """What a person last said of a photo's mask."""

    OPEN = "open"  # Nothing. The mask is the proposed one.
    DRAFT = "draft"  # They have drawn on it, but have not said that it is finished.
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    REJECTED = "rejected"  # The mask is the given one.
    TRUSTED = "trusted"  # The mask is the given one, and it is right.

    @property
    def has_own_mask(self) -> bool:
        """Whether the mask is the person's, so that no command may change it."""
        return self in (Verdict.DRAFT, Verdict.ACCEPTED, Verdict.CORRECTED)

    @property
    def is_trusted(self) -> bool:
        """Whether a person stands behind the mask."""
        return self in (Verdict.ACCEPTED, Verdict.CORRECTED, Verdict.TRUSTED)


class Assessment(NamedTuple):
    """What the last run of `recover` made of one photo."""

    number: int  # Its place in the set.
    cluster: int
    shape: tuple[int, int]  # The photo's height and width.
    cause: str  # What is the matter with the given mask as a whole.
    has_given: bool
    has_soft_labels: bool  # Whether its probabilities are better labels to train on than the proposed mask.
    changed: float  # The share of the pixels that the proposed mask changes.
    held_back_pixels: int = 0
    error_before: float | None = None  # The estimated share of wrong pixels.
    error_after: float | None = None


class Tally(NamedTuple):
    """How a mask differs from the given one. The pictures in the report show that same mask."""

    digest: str | None  # Of the mask's file.
    shadow_pixels_before: int
    added_pixels: int
    removed_pixels: int
    is_readable: bool = True


class ManifestEntry(NamedTuple):
    """One photo."""

    name: str  # Its path below the photos' folder, without the `suffix`.
    suffix: str
    key: str  # It stays the same when the photo moves.
    identity: Identity | None = None
    verdict: Verdict = Verdict.OPEN  # As it was last stored. `Workspace.verdict` also knows of paint programs.
    origin: str = ""
    serial: int = 0  # Later verdicts have higher ones.
    assessment: Assessment | None = None
    tally: Tally | None = None
    earlier_mask: str | None = None  # Where the person's mask waits while the photo is absent.


class Run(NamedTuple):
    """What a finished run of `recover` says of the whole set."""

    settings: dict[str, Any]
    clusters: list[dict[str, Any]]
    abstention: str = ""
    command: str | None = None
    source: dict[str, Any] | None = None  # How to open the given masks again, for the exports.


@dataclass
class Manifest:
    """The state of a workspace."""

    photos_folder: str | None = None  # Relative to the workspace.
    ignore_value: str | None = None  # That of unlabelled pixels in its masks.
    white: float | None = None  # Of photos of more than 8 bits, if the user has given it.
    model: str | None = None  # Whose masks labelling starts from. A recovery has none.
    run: Run | None = None
    serial: int = 0  # That of the latest verdict.
    lists: dict[str, str] = field(default_factory=dict)  # The stamp of the last list that gave each kind of verdict.
    entries: dict[str, ManifestEntry] = field(default_factory=dict)
    absent: list[ManifestEntry] = field(default_factory=list)  # Their verdicts wait for the photos to return.


def read_manifest(layout: Layout) -> Manifest:
    """The stored manifest."""
    first, *lines = layout.manifest.read_bytes().splitlines() or [b""]
    try:
        header = json.loads(first)
        if (version := header.pop("format")) != FORMAT:
            raise UserError(f"{layout.manifest}: has format {version}, and this jshadow reads {FORMAT}. Upgrade.")
        run, absent = header.pop("run"), header.pop("absent")
        manifest = Manifest(**header, run=run and Run(**run), absent=list(map(entry_from, absent)))
        intended: dict[str, tuple[ManifestEntry, str | None]] = {}
        for fields in map(json.loads, filter(lambda line: line.endswith(b'"end": 1}'), lines)):
            entry = entry_from(fields["entry"])
            manifest.serial = max(manifest.serial, entry.serial)
            intended.pop(entry.name, None)
            if "if_mask" in fields:
                intended[entry.name] = entry, fields["if_mask"]
            else:
                manifest.entries[entry.name] = entry
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{layout.manifest}: is damaged. It holds your verdicts, so restore it if you can.") from error
    for name, (entry, digest) in intended.items():
        if mask_digest(layout.mask(name)) == digest:
            manifest.entries[name] = entry
    return manifest


def write_manifest(layout: Layout, manifest: Manifest) -> None:
    """Store the whole manifest atomically."""
    header = {"format": FORMAT, **vars(manifest), "run": manifest.run and manifest.run._asdict()}
    header["absent"] = list(map(entry_fields, manifest.absent))
    del header["entries"]
    write_text(layout.manifest, json.dumps(header) + "".join(map(_line, manifest.entries.values())))


def append_entry(layout: Layout, entry: ManifestEntry, **condition: str | None) -> None:
    """With `if_mask`, the entry counts only once the mask has that digest, so that both change in one step."""
    with layout.manifest.open("ab", buffering=0) as file:
        file.write(_line(entry, **condition).encode())


def mask_digest(path: Path) -> str | None:
    """None if there is no mask. An empty file is none."""
    return file_digest(path) if path.is_file() and path.stat().st_size else None


def entry_fields(entry: ManifestEntry) -> dict[str, Any]:
    """The entry as JSON can hold it."""
    return {name: value._asdict() if isinstance(value, tuple) else value for name, value in entry._asdict().items()}  # type: ignore[attr-defined]


def entry_from(fields: dict[str, Any]) -> ManifestEntry:
    """The inverse of `entry_fields`."""
    kinds = {"identity": Identity, "assessment": Assessment, "tally": Tally}
    parts = {name: fields[name] and kind(**fields[name]) for name, kind in kinds.items()}
    return ManifestEntry(**{**fields, **parts, "verdict": Verdict(fields["verdict"])})


def _line(entry: ManifestEntry, **condition: str | None) -> str:
    """The break comes first, to end a line that a kill has cut short. Such a line lacks its `end`."""
    return "\n" + json.dumps({"entry": entry_fields(entry), **condition, "end": 1})
