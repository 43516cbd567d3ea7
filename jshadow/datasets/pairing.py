"""Pair the files of two folders by stem."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from jshadow.errors import UserError, note
from jshadow.io.decoding import IMAGE_SUFFIXES
from jshadow.io.listing import find_files

Lead = Literal["first", "second", "neither"]

_MASK_SUFFIX = re.compile(r"[-_. ](masks?|gt|labels?|shadow|seg|strokes?|pred)$", re.IGNORECASE)
# In a folder's name, the words that say what it holds and not which photos.
_ROLE = re.compile(
    r"(^|[-_. ])(images?|imgs?|photos?|frames?|rgb|masks?|gt|labels?|annotations?|seg|strokes?|preds?)(?=$|[-_. ])"
)


class Pair(NamedTuple):
    """Two files that belong together, such as a photo and its mask."""

    name: str  # The first file's path below its folder, without the extension.
    first: Path
    second: Path


class Folder(NamedTuple):
    """One side of a pairing: a folder, and the kinds of file to take from it."""

    path: Path
    suffixes: Set[str] = IMAGE_SUFFIXES
    files: list[tuple[str, Path]] | None = None  # Names and paths, in place of a listing.


class Pairing(NamedTuple):
    """The files that found a partner, and what kept the others from it."""

    pairs: list[Pair]
    problems: list[str]
    unpaired: list[tuple[str, Path]]  # The names and paths of the first folder's files that have no partner.


def pair_folders(firsts_in: Folder, seconds_in: Folder, second_kind: str, lead: Lead = "first") -> Pairing:
    """Give each file of the first folder its partner in the second. Those of the `lead` folder must have one."""
    first, second = firsts_in.path, seconds_in.path
    if first.resolve() == second.resolve() and firsts_in.files is None and seconds_in.files is None:
        files = _named(seconds_in)
        masks = masks_among(name for name, _ in files)
        seconds = [(name, path) for name, path in files if name in masks or path.suffix == ".npy"]
        seconds = seconds or files  # Masks scored against themselves.
        firsts = sorted(set(files) - set(seconds)) or files
    else:
        firsts, seconds = _named(firsts_in, without=second), _named(seconds_in, without=first)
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
    if lead == "first" or not pairs:
        problems += [
            f"{path}: has no {second_kind} in {second}." for _, path in firsts if lead != "second" or not seconds
        ]
    if lead == "second":
        problems += [f"{path}: has no photo in {first}." for _, path in seconds]
    elif seconds:
        note(f"Passed over {len(seconds)} {second_kind}(s) with no partner in {first}, such as {seconds[0][1]}.")
    return Pairing(sorted(pairs), problems, firsts)


def masks_among(names: Iterable[str]) -> set[str]:
    """The names that are another of them with a mask's ending, as `a_mask` is of `a`."""
    exact = {name: _exact(name) for name in names}
    present = set(exact.values())
    return {name for name in exact if (bare := _bare(name)) != exact[name] and bare in present}


def folders_agree(name: str, other: str) -> bool:
    """Whether two paths with one stem can mean one photo: `day1/a` can be `a` or `day1/masks/a`, but not `day2/a`."""

    def folders(path: str) -> set[str]:
        return {_ROLE.sub("", part).strip("-_. ") for part in _exact(path).lower().split("/")[:-1]} - {""}

    return folders(name) <= folders(other) or folders(other) <= folders(name)


def _named(folder: Folder, without: Path | None = None) -> list[tuple[str, Path]]:
    """The files' names and paths. The folder `without` may lie inside, and holds their partners."""
    if folder.files is not None:
        return folder.files
    root, nested = folder.path, None
    if without is not None and without.resolve().is_relative_to(root.resolve()):
        nested = root / without.resolve().relative_to(root.resolve())
    files = find_files(root, folder.suffixes, lambda path: path == nested)
    return [("/".join([*path.parts[len(root.parts) : -1], path.stem]), path) for path in files]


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
