"""A file of annotations, parsed at most once however many formats look at it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from jshadow.io.reading import read_bytes, read_text, reading

SUFFIXES = (".json", ".txt", ".xml")


@dataclass
class Document:
    """`json` and `xml` are None, and `text` is empty, for a file of another kind."""

    path: Path
    folder: Path | None = None  # The one that was given. None if the file itself was.
    frames: Sequence[str] | None = None  # In the order of time, for formats that number them. None for masks.

    @property
    def name(self) -> str:
        """Its path below the folder, without the extension. A file for one photo is named after that."""
        return self.path.relative_to(self.folder or self.path.parent).with_suffix("").as_posix()

    @cached_property
    def json(self) -> Any:
        """The content of a JSON file."""
        with reading(f"{self.path}, read as JSON"):
            return json.loads(read_bytes(self.path)) if self.path.suffix.lower() == ".json" else None

    @cached_property
    def xml(self) -> Any:
        """The root of an XML file."""
        with reading(self.path):
            return ElementTree.fromstring(read_bytes(self.path)) if self.path.suffix.lower() == ".xml" else None

    @cached_property
    def text(self) -> str:
        """The content of any other file."""
        return "" if self.path.suffix.lower() in (".json", ".xml") else read_text(self.path)

    def has_key(self, key: str) -> bool:
        """Whether it is a JSON object with that key."""
        return isinstance(self.json, dict) and key in self.json

    def has_root(self, tag: str) -> bool:
        """Whether it is XML with that root, in any namespace."""
        return self.xml is not None and self.xml.tag.rpartition("}")[2] == tag
