"""Pair photos with their masks or boxes, by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from pathlib import Path, PurePosixPath
from typing import Generic, Literal, NamedTuple, TypeVar

from jshadow.errors import UserError, note
from jshadow.io.decoding import IMAGE_SUFFIXES, MASK_SUFFIXES
from jshadow.io.listing import find_files

_MASK_SUFFIX = re.compile(r"[-_. ](masks?|gt|labels?|shadow|seg|strokes?|pred)$", re.IGNORECASE)
# In a folder's name, the words that say what it holds and not which photos.
_ROLE = re.compile(
    r"(^|[-_. ])(images?|imgs?|photos?|frames?|rgb|masks?|gt|labels?|annotations?|seg|strokes?|preds?)(?=$|[-_. ])"
)

First = TypeVar("First")
Second = TypeVar("Second")
Entry = TypeVar("Entry", covariant=True)
Match = tuple[list[int], list[int]]  # Places in two lists of names. More than one on either side is a clash.


class Pair(NamedTuple, Generic[First, Second]):
    """Two things that belong together, such as a photo and its mask."""

    name: str  # The first's.
    first: First
    second: Second


class Listing(NamedTuple, Generic[Entry]):
    """One side of a pairing. A name is a path below the folder, without the extension."""

    folder: Path
    entries: Sequence[tuple[str, Entry]]


def list_files(folder: Path, suffixes: Set[str] = IMAGE_SUFFIXES, *without: Path | None) -> Listing[Path]:
    """The folders `without` may lie inside, and hold the files' partners."""
    root, others = folder.resolve(), (other.resolve() for other in without if other)
    nested = {folder / other.relative_to(root) for other in others if other.is_relative_to(root)}
    files = find_files(folder, suffixes, nested.__contains__)
    return Listing(folder, [("/".join([*path.parts[len(folder.parts) : -1], path.stem]), path) for path in files])


def list_photos(folder: Path, partners: Path) -> Listing[Path]:
    """The photos alone, though their masks lie inside their folder or, as `a_mask.png`, among them."""
    photos = list_files(folder, IMAGE_SUFFIXES, partners)
    return split_masks(photos)[0] if folder.resolve() == partners.resolve() else photos


def list_masks(folder: Path, photos: Path | None, partners: Path | None = None) -> Listing[Path]:
    """The masks alone. Where the photos' folder is not given, JPEG files among masks with an ending are photos."""
    files = list_files(folder, MASK_SUFFIXES, photos, partners)
    others, masks = split_masks(files)
    if photos:
        return masks if photos.resolve() == folder.resolve() else files
    if masks.entries and {path.suffix.lower() for _, path in others.entries} in ({".jpg"}, {".jpeg"}):
        note(f"{folder}: passed over {len(others.entries)} photo(s) among masks, such as {others.entries[0][1]}.")
        return masks
    return files


def split_masks(files: Listing[Entry]) -> tuple[Listing[Entry], Listing[Entry]]:
    """The photos and the masks of one folder. A mask is an array, or has another file's name and a mask's ending."""
    names = {_exact(name) for name, _ in files.entries}
    sides: tuple[list, list] = [], []
    for name, path in files.entries:
        sides[str(path).endswith(".npy") or _exact(name) != _bare(name) in names].append((name, path))
    return Listing(files.folder, sides[0]), Listing(files.folder, sides[1])


def pair_up(
    firsts: Listing[First], seconds: Listing[Second], kind: str, lead: Literal["first", "second", "neither"] = "first"
) -> tuple[list[Pair[First, Second]], list[str], list[tuple[str, First]]]:
    """The pairs, the problems, and the firsts without a partner. Those of the `lead` side must have one."""
    if not firsts.entries:
        raise UserError(f"{firsts.folder}: holds no images.")
    pairs, problems = [], []
    lone, spare = dict(enumerate(firsts.entries)), dict(enumerate(seconds.entries))
    for some, others in match_names([name for name, _ in firsts.entries], [name for name, _ in seconds.entries]):
        group, partners = [lone.pop(place) for place in some], [spare.pop(place) for place in others]
        if len(group) > 1 or len(partners) > 1:
            clash = " and ".join(str(each) for _, each in (group if len(group) > 1 else partners))
            problems.append(f"{clash}: have the same stem. Rename or remove all but one.")
        else:
            pairs.append(Pair(*group[0], partners[0][1]))
    if lead == "first" or not (pairs or (lead == "second" and spare)):
        problems += [f"{each}: has no {kind} in {seconds.folder}." for _, each in lone.values()]
    if lead == "second":
        problems += [f"{each}: has no photo in {firsts.folder}." for _, each in spare.values()]
    elif spare:
        note(f"Passed over {len(spare)} {kind}(s) with no partner in {firsts.folder}, such as {spare[min(spare)][1]}.")
    return sorted(pairs, key=lambda pair: pair.name), problems, list(lone.values())


def photo_name(given: str) -> str:
    """A photo's path without its extension, as far as an export gives it."""
    path = "/".join(part for part in given.replace("\\", "/").split("/") if part not in ("", ".", ".."))
    return _without_extension(path)


def match_names(firsts: Sequence[str], seconds: Sequence[str], stem: Callable[[str], str] | None = None) -> list[Match]:
    """From the strictest reading of a name to the loosest: as it is, without a mask's ending, and by its stem.

    A `stem` function takes the place of the last two, for files that are no masks.
    """
    keys = (_exact, stem) if stem else (_exact, _bare, lambda name: _bare(name).rpartition("/")[2])
    left = [dict(enumerate(names)) for names in (firsts, seconds)]
    matches: list[Match] = []
    for key in keys:
        ours, theirs = (_group((key(name), place) for place, name in names.items()) for names in left)
        found = [(places, theirs[name]) for name, places in ours.items() if name in theirs]
        if key is keys[-1]:
            found = [match for some, others in found for match in _by_folders(some, others, firsts, seconds)]
        for match in found:
            for names, places in zip(left, match, strict=True):
                for place in places:
                    del names[place]
        matches += found
    return matches


def _by_folders(some: list[int], others: list[int], firsts: Sequence[str], seconds: Sequence[str]) -> Iterator[Match]:
    """Names with one stem match unless their folders contradict: `day1/a` can be `a`, but not `day2/a`."""
    ours = {place: _folders(firsts[place]) for place in some}
    theirs = {place: _folders(seconds[place]) for place in others}
    links = {*_within(ours, theirs), *((first, second) for second, first in _within(theirs, ours))}
    partners, rivals = _group(links), _group((second, first) for first, second in links)
    clashing = sorted(link for link in links if len(partners[link[0]]) > 1 or len(rivals[link[1]]) > 1)
    yield from (([first], [second]) for first, second in sorted(links.difference(clashing)))
    if clashing:
        yield sorted({first for first, _ in clashing}), sorted({second for _, second in clashing})


def _within(some: dict[int, set[str]], others: dict[int, set[str]]) -> Iterator[tuple[int, int]]:
    """The pairs in which the other has all of the one's folders. Only those that have its rarest are looked at."""
    holders = _group((folder, place) for place, folders in others.items() for folder in folders)
    for place, folders in some.items():
        candidates = min((holders.get(folder, []) for folder in folders), key=len, default=others)
        yield from ((place, other) for other in candidates if folders <= others[other])


def _group(entries: Iterable[tuple[First, int]]) -> dict[First, list[int]]:
    groups = defaultdict(list)
    for key, place in entries:
        groups[key].append(place)
    return groups


def _folders(name: str) -> set[str]:
    return {_ROLE.sub("", part).strip("-_. ") for part in _exact(name).lower().split("/")[:-1]} - {""}


def _exact(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores accents decomposed.


def _bare(name: str) -> str:
    """Without the `_mask` of `a_mask.png` or the `.jpg` of `a.jpg.png`."""
    return _without_extension(_MASK_SUFFIX.sub("", _exact(name)))


def _without_extension(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in IMAGE_SUFFIXES else name
