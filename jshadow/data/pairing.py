"""Pair the files of two folders by stem."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jshadow.data.decoding import IMAGE_SUFFIXES
from jshadow.data.listing import find_files
from jshadow.errors import UserError, note

_MASK_SUFFIX = re.compile(r"[-_. ](masks?|gt|labels?|shadow|seg|strokes?|pred)$", re.IGNORECASE)
# In a folder's name, the words that say what it holds and not which photos.
_ROLE = re.compile(
    r"(^|[-_. ])(images?|imgs?|photos?|frames?|rgb|masks?|gt|labels?|annotations?|seg|strokes?|preds?)(?=$|[-_. ])"
)


class Pair(NamedTuple):
    name: str  # The first file's path below its folder, without the extension.
    first: Path
    second: Path


def pair_folders(first: Path, second: Path, second_kind: str, every_first: bool = True) -> tuple[list[Pair], list[str]]:
    """Give each image in `first` its partner in `second`. Returns the pairs and the problems.

    Without `every_first`, it is the images in `second` that all need a partner.
    """
    if first.resolve() == second.resolve():
        files = _named(first)
        names = {_exact(name) for name, _ in files}
        seconds = [(name, path) for name, path in files if _bare(name) in names - {_exact(name)}]
        seconds = seconds or files  # Masks scored against themselves.
        firsts = sorted(set(files) - set(seconds)) or files
    else:
        firsts, seconds = _named(first, without=second), _named(second, without=first)
    if not firsts:
        raise UserError(f"{first}: holds no images.")

    everything = (firsts, seconds)
    pairs: list[Pair] = []
    problems: list[str] = []
    # From the strictest reading of a name to the loosest; a file is matched by the first that fits.
    for key in (_exact, _bare, _stem):
        candidates = _group(seconds, key)
        stems = [Counter(_stem(name) for name, _ in files) for files in everything if key is _stem and firsts]
        unmatched = []
        for name, group in _group(firsts, key).items():
            partners = candidates.get(name, [])
            if partners and key is _stem:
                is_unique = stems[0][name] == stems[1][name] == 1
                partners = partners if is_unique and folders_agree(group[0][0], partners[0][0]) else []
            if not partners:
                unmatched += group
                continue
            del candidates[name]
            if len(group) > 1 or len(partners) > 1:
                clash = " and ".join(str(path) for _, path in (group if len(group) > 1 else partners))
                problems.append(f"{clash}: have the same stem. Rename or remove all but one.")
            else:
                pairs.append(Pair(*group[0], partners[0][1]))
        firsts, seconds = unmatched, [file for group in candidates.values() for file in group]
    if every_first or not (pairs or seconds):
        problems += [f"{path}: has no {second_kind} in {second}." for _, path in firsts]
        spare, reason = seconds, f"{second_kind}(s) with no partner in {first}"
    else:
        problems += [f"{path}: has no photo in {first}." for _, path in seconds]
        spare, reason = firsts, f"photo(s) with no {second_kind}"
    if spare:
        note(f"Passed over {len(spare)} {reason}, such as {spare[0][1]}.")
    return sorted(pairs), problems


def folders_agree(name: str, other: str) -> bool:
    """Whether two paths with one stem can mean one photo: `day1/a` can be `a` or `day1/masks/a`, but not `day2/a`."""

    def folders(path: str) -> set[str]:
        return {_ROLE.sub("", part).strip("-_. ") for part in _exact(path).lower().split("/")[:-1]} - {""}

    return folders(name) <= folders(other) or folders(other) <= folders(name)


def _named(folder: Path, without: Path | None = None) -> list[tuple[str, Path]]:
    """The images' names and paths. The folder `without` may lie inside, and holds their partners."""
    nested = None
    if without is not None and without.resolve().is_relative_to(folder.resolve()):
        nested = folder / without.resolve().relative_to(folder.resolve())
    files = find_files(folder, without=lambda path: path == nested)
    return [("/".join([*path.parts[len(folder.parts) : -1], path.stem]), path) for path in files]


def _group(files: Iterable[tuple[str, Path]], key: Callable[[str], str]) -> dict[str, list[tuple[str, Path]]]:
    groups = defaultdict(list)
    for name, path in files:
        groups[key(name)].append((name, path))
    return groups


def _exact(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores accents decomposed.


def _bare(name: str) -> str:
    """Without the `_mask` of `a_mask.png` or the `.jpg` of `a.jpg.png`."""
    path = PurePosixPath(_MASK_SUFFIX.sub("", _exact(name)))
    return str(path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path)


def _stem(name: str) -> str:
    return PurePosixPath(_bare(name)).name
