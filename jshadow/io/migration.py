"""The outputs of release 0.1.0, which kept no record by path."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from jshadow.io.outputs import file_digest

Earlier = tuple[Path, bool]  # A file that the command wrote, and whether it is known to be as it was written.


def earlier_outputs(folder: Path, command: str) -> Iterator[Earlier]:
    """What `command` left in `folder` under that release."""
    if command == "detect" and (folder / ".jshadow-detect").exists():
        yield from ((path, False) for path in _files(folder))
    elif command == "annotate" and (folder / ".annotated").is_dir():
        yield from _by_digest(folder, folder / ".annotated")
    elif command == "recover" and _was_recovered(folder):
        yield from _by_digest(folder / "masks", folder / ".work/written")
        listings = [folder / name for name in ("summary.json", "report.html", "changes.csv")]
        yield from ((path, True) for path in [*listings, *folder.glob("previews/[0-9]*.jpg")] if path.is_file())
    elif command == "train" and (folder / "config.json").is_file():
        names = ("config.json", "fingerprints.json", "metrics.jsonl", "curves.png")
        yield from ((folder / name, True) for name in names if (folder / name).is_file())


def _was_recovered(folder: Path) -> bool:
    summary = folder / "summary.json"
    return (folder / ".work/written").is_dir() or (summary.is_file() and b'"recovery_format"' in summary.read_bytes())


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def _by_digest(masks: Path, ledger: Path) -> Iterator[Earlier]:
    """The ledger held digests without paths, so of two equal masks either may be a person's copy of the other."""
    digests = {path: file_digest(path) for path in _files(masks)}
    uses = Counter(digests.values())
    return ((path, uses[digest] == 1 and (ledger / digest).exists()) for path, digest in digests.items())
