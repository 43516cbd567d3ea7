"""Lists of photos in a text file, one name a line."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from jshadow.datasets.examples import Example
from jshadow.errors import UserError, raise_together

LIST_HEADER = "# jshadow photo list, format 1"


def read_names(path: Path, examples: Sequence[Example]) -> frozenset[str]:
    """The examples that the file names, by stem or by the file name of the photo or the mask."""
    try:
        lines = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig")).split("\n")
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8, with one name a line.") from error
    spellings = [
        (str(PurePosixPath(example.name).parent / file.name), example.name)
        for example in examples
        for file in filter(None, (example.mask, example.photo))
    ] + [(example.name, example.name) for example in examples]
    names = {unicodedata.normalize("NFC", spelling): name for spelling, name in spellings}
    wanted = [line if line in names else line.strip() for line in lines if line.strip() not in ("", LIST_HEADER)]
    raise_together([f"{path}: '{line}' is no photo of this dataset." for line in wanted if line not in names])
    return frozenset(names[line] for line in wanted)
