"""A person's decisions about single photos. They hold in later runs, until another list takes their place."""

import json
from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

from jshadow.data.recovered import read_summary
from jshadow.errors import UserError, note
from jshadow.io.outputs import write_json
from jshadow.io.record import RECORD

FORMAT = 2  # Format 1 lacks `reviewed`.
_OPTIONS = {"trusted": "--trusted", "rejected": "--reject"}


class Lists(NamedTuple):
    """Names of photos. None is a list that was not given."""

    trusted: Set[str] | None = None  # Masks that teach but never change.
    rejected: Set[str] | None = None  # Masks that are written as they came.


NO_LISTS = Lists()


class Decisions(NamedTuple):
    """The names of the photos about which a person has decided."""

    trusted: frozenset[str]
    rejected: frozenset[str]
    reviewed: frozenset[str] = frozenset()  # Accepted or corrected. The mask in the output is the person's.

    def save(self, out: Path) -> None:
        """Store the decisions in that recovery folder."""
        write_json(_path(out), {"format": FORMAT, **{kind: sorted(names) for kind, names in self._asdict().items()}})


def read_decisions(out: Path) -> Decisions:
    """The decisions stored in a recovery folder. Older folders have them in their summary."""
    path = _path(out)
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {"format": FORMAT, **read_summary(out)}
        if stored["format"] not in (1, FORMAT):
            raise UserError(f"{path}: has format {stored['format']}, and this jshadow reads up to {FORMAT}. Upgrade.")
        return Decisions(*(frozenset(stored.get(kind, ())) for kind in Decisions._fields))
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: damaged. Delete it, and give --trusted and --reject again.") from error


def revise_decisions(earlier: Decisions, lists: Lists, names: Set[str]) -> Decisions:
    """A list speaks for the photos of the set, which has these `names`. Decisions on other photos wait for them."""
    revised = []
    for kind, before, given in zip(Lists._fields, (earlier.trusted, earlier.rejected), lists, strict=True):
        option = _OPTIONS[kind]
        if given is None and (kept := before & names):
            note(f"Kept {len(kept)} mask(s) {kind}, as in the last run. To change that, give {option} a new list.")
        if given is not None and (dropped := (before & names) - given):
            note(f"{len(dropped)} mask(s) are no longer {kind}, since {option} omits them: {min(dropped)}, for one.")
        revised.append(before if given is None else (before - names) | given)
    return Decisions(revised[0], revised[1], earlier.reviewed)


def _path(out: Path) -> Path:
    return out / RECORD / "decisions.json"
