"""The one walk through a folder of inputs. It follows links, and counts what it passes over."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Set
from pathlib import Path

from jshadow.errors import UserError, note
from jshadow.io.decoding import IMAGE_SUFFIXES
from jshadow.io.outputs import LOCK, PARTIAL, RECORD

# What systems and jshadow itself leave in folders. Nobody expects these to be read.
_LITTER = ("._", ".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", RECORD, LOCK, PARTIAL)
_KINDS_LISTED = 6


def name_key(name: str) -> str:
    """Equal for names that some file systems confuse: those ignore case, and the way that accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def find_files(
    folder: Path, suffixes: Set[str] = IMAGE_SUFFIXES, without: Callable[[Path], bool] = lambda path: False
) -> list[Path]:
    """Every file below `folder` with one of `suffixes`, sorted, but for those that the caller does `without`."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder.")
    root = folder.resolve()
    found: list[Path] = []
    passed: dict[Path, str] = {}
    followed: list[Path] = [root]

    def is_walked_elsewhere(link: Path) -> bool:
        target = link.resolve()
        if any(target.is_relative_to(other) for other in followed) or root.is_relative_to(target):
            return True
        followed.append(target)
        return False

    def walk(parent: Path) -> None:
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            path = parent / entry.name
            suffix = path.suffix.lower()
            if entry.name.startswith(_LITTER) or without(path):
                continue
            if entry.name.startswith("."):
                passed[path] = "hidden"
            elif entry.is_symlink() and not path.exists() and suffix not in suffixes:
                passed[path] = "broken link"
            elif entry.is_symlink() and path.is_dir() and is_walked_elsewhere(path):
                passed[path] = "link to a folder that is read already"
            elif entry.is_dir():
                walk(path)
            elif suffix in suffixes:
                found.append(path)
            else:
                passed[path] = suffix or "without an extension"

    walk(folder)
    if passed:
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(passed.values()).most_common(_KINDS_LISTED))
        note(f"{folder}: passed over {len(passed)} other file(s) ({kinds}), such as {next(iter(passed))}.")
    return sorted(found)
