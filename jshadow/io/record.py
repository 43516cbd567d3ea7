"""What jshadow has written in a folder, by path. It is kept there, in `.jshadow/written-*.jsonl`.

Each line is one `Entry`. Lines are only appended, and for each path the one with the highest serial counts. So a kill
spoils at most a line that nothing relies on yet, and machines that share the folder each have a file of their own.
"""

import json
import platform
import unicodedata
import zlib
from pathlib import Path
from typing import NamedTuple

from jshadow.errors import UserError
from jshadow.io.outputs import RECORD, write_text

FORMAT = 1


class Entry(NamedTuple):
    """What is known of one file that a command wrote."""

    command: str
    digests: list[str]  # The content's SHA-256. While a file is being replaced, that of the old content too.
    source: str | None = None  # The path of the photo that it was made from, relative to the folder.
    source_digest: str | None = None
    serial: int = 0


class Record:
    """Which command wrote each file of a folder. Every host appends to a journal of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._journal = folder / RECORD / f"written-{zlib.crc32(platform.node().encode()):08x}.jsonl"
        self._entries: dict[str, Entry] = {}

    @classmethod
    def read(cls, folder: Path) -> "Record":
        """Gather the journals of all hosts."""
        record = cls(folder)
        for journal in record._journals():
            for line in journal.read_bytes().splitlines():
                record._read_line(line, journal)
        return record

    def get(self, path: Path) -> Entry | None:
        """The latest entry for that file, if a command wrote it."""
        return self._entries.get(self._name(path))

    def commands(self) -> set[str]:
        """The commands that have written into the folder."""
        return {entry.command for entry in self._entries.values()}

    def put(self, path: Path, entry: Entry, is_stored: bool = True) -> None:
        """Note `entry`. One that is not stored at once is stored by `compact`."""
        name = self._name(path)
        earlier = self._entries.get(name)
        self._entries[name] = entry._replace(serial=earlier.serial + 1 if earlier else 0)
        if is_stored:
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("ab", buffering=0) as file:
                file.write(f"\n{self._line(name)}".encode())  # The break comes first, to end a line that was cut short.

    def compact(self) -> None:
        """Leave one file with one line for each path. Only the holder of the folder's lock may call this."""
        if self._entries:
            write_text(self._journal, "\n".join(map(self._line, self._entries)))
            for journal in set(self._journals()) - {self._journal}:
                journal.unlink()

    def _journals(self) -> list[Path]:
        return sorted(self._journal.parent.glob("written-*.jsonl"))

    def _name(self, path: Path) -> str:
        return unicodedata.normalize("NFC", path.relative_to(self.folder).as_posix())  # macOS decomposes accents.

    def _line(self, name: str) -> str:
        return json.dumps({"format": FORMAT, "path": name, **self._entries[name]._asdict()})

    def _read_line(self, line: bytes, journal: Path) -> None:
        try:
            fields = json.loads(line)
            if (version := fields.pop("format")) != FORMAT:
                raise UserError(f"{journal}: has format {version}, and this jshadow reads {FORMAT}. Upgrade.")
            name, entry = fields.pop("path"), Entry(**fields)
        except (ValueError, KeyError, TypeError, AttributeError):
            return  # Its file then counts as someone else's, which is the safe mistake.
        if name not in self._entries or entry.serial >= self._entries[name].serial:
            self._entries[name] = entry
