"""Verdicts that come as lists of names. The latest verdict wins, and a list takes back only what it knew of."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Set
from pathlib import Path
from typing import NamedTuple

from jshadow.errors import UserError, note, raise_together
from jshadow.workspace.folder import Workspace
from jshadow.workspace.manifest import LIST, REVIEW, SOURCE, ManifestEntry, Verdict

SHOWN_REJECTED = "# The report showed these as rejected already:"
_HEADER = re.compile(r"# jshadow photo list, format (?:1|2, from the report after verdict (\d{1,18}))")


class PhotoList(NamedTuple):
    """The names in one file."""

    names: frozenset[str]
    stamp: str  # It changes when the file is saved again.
    report: int | None = None  # If a report saved it, the serial of the latest verdict that the report showed.
    shown: frozenset[str] = frozenset()  # Those of the names that the report had ticked by itself.

    @property
    def origin(self) -> str:
        """What the verdicts that it gives are marked with."""
        return LIST if self.report is None else f"report {self.report}"

    def knows(self, entry: ManifestEntry) -> bool:
        """A report knows the verdicts that it showed or gave. Any other list knows those of the earlier lists."""
        if self.report is None:
            return entry.origin not in (REVIEW, SOURCE)
        return entry.serial <= self.report or entry.origin == self.origin


def list_header(workspace: Workspace) -> str:
    """The first line of a list that the present report saves."""
    return f"# jshadow photo list, format 2, from the report after verdict {workspace.manifest.serial}"


def read_list(path: Path, spellings: Mapping[str, str]) -> PhotoList:
    """A UTF-8 file with one photo a line. `spellings` gives the name for each way of writing one."""
    try:
        content = path.read_bytes()
        lines = re.split("\r\n|\r|\n", unicodedata.normalize("NFC", content.decode("utf-8-sig")))
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8, with one name a line.") from error
    known = {unicodedata.normalize("NFC", spelling): name for spelling, name in spellings.items()}
    lines = [line if line in known else line.strip() for line in lines if line.strip()]
    reports = [int(header[1]) for line in lines if (header := _HEADER.fullmatch(line)) and header[1]]
    shown = lines[lines.index(SHOWN_REJECTED) :] if SHOWN_REJECTED in lines else []
    wanted = [line for line in lines if line != SHOWN_REJECTED and not _HEADER.fullmatch(line)]
    raise_together([f"{path}: '{line}' is no photo of this dataset." for line in wanted if line not in known])
    return PhotoList(
        frozenset(known[line] for line in wanted),
        f"{hashlib.sha256(content).hexdigest()} {path.stat().st_mtime_ns}",
        min(reports, default=None),
        frozenset(known[line] for line in shown if line in known),
    )


def apply_lists(workspace: Workspace, lists: Mapping[Verdict, PhotoList], trusted_at_source: Set[str]) -> None:
    """Give the verdicts of `lists`, and trust the masks that a person has judged in the folder that they came from."""
    manifest, changed = workspace.manifest, {}
    verdicts = {name: workspace.verdict(name) for name in workspace.entries}

    def give(name: str, verdict: Verdict, origin: str) -> None:
        if verdicts[name] in (Verdict.DRAFT, Verdict.CORRECTED):
            workspace.take_in(name)
            aside = workspace.outputs.copy_aside(workspace.layout.mask(name))
            note(f"The list rejects masks that you had corrected. Copies of them are in {aside}.")
        verdicts[name], changed[name] = verdict, workspace.judged(workspace.entries[name], verdict, origin)

    for kind in (Verdict.TRUSTED, Verdict.REJECTED):
        earlier = {name for name, verdict in verdicts.items() if verdict is kind}
        if listed := lists.get(kind):
            is_repeated = manifest.lists.get(kind) == listed.stamp
            for name, entry in workspace.entries.items():
                if verdict := _revised(changed.get(name, entry), verdicts[name], kind, listed, is_repeated):
                    give(name, verdict, listed.origin)
            if overruled := [name for name in listed.names if verdicts[name] is not kind is Verdict.REJECTED]:
                note(f"{len(overruled)} mask(s) on the list keep another verdict, such as {min(overruled)}.")
        if dropped := [name for name in earlier if verdicts[name] is not kind]:
            note(f"{len(dropped)} mask(s) are no longer {kind}, since the list omits them: {min(dropped)}, for one.")
        if kept := earlier - set(dropped) - (listed.names if listed else set()) - trusted_at_source:
            note(f"Kept {len(kept)} mask(s) {kind}, as they were before this run.")

    for name, stored in workspace.entries.items():
        entry, is_trusted = changed.get(name, stored), name in trusted_at_source
        if verdicts[name] is Verdict.OPEN and is_trusted:
            give(name, Verdict.TRUSTED, SOURCE)
        elif verdicts[name] is Verdict.TRUSTED and entry.origin == SOURCE and not is_trusted:
            give(name, Verdict.OPEN, SOURCE)
    if changed:
        workspace.begin_run()
    manifest.entries |= changed
    manifest.lists |= {kind.value: listed.stamp for kind, listed in lists.items()}
    workspace.save()


def _revised(
    entry: ManifestEntry, verdict: Verdict, kind: Verdict, listed: PhotoList, is_repeated: bool
) -> Verdict | None:
    """The verdict that a list of that `kind` gives a photo, if it changes anything."""
    if entry.name not in listed.names:
        return Verdict.OPEN if verdict is kind and listed.knows(entry) and not is_repeated else None
    if verdict in (kind, Verdict.TRUSTED) or (kind is Verdict.TRUSTED and verdict.has_own_mask):
        return None
    if is_repeated:  # To repeat a command is to say nothing new.
        return kind if verdict is Verdict.OPEN and entry.origin != REVIEW else None
    is_old_news = entry.name in listed.shown and (verdict is not Verdict.OPEN or not listed.knows(entry))
    return None if is_old_news else kind
