"""Reading a user's file: within a limit of size, and with every failure as a message that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jshadow.errors import UserError, is_out_of_memory

MAX_BYTES = 4_000_000_000  # Of a file of annotations.


@contextmanager
def reading(place: object, template: str = "{}") -> Iterator[None]:
    """Turn the errors of reading and parsing into a `UserError` that names `place`. `template` takes the cause."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Parsers and decoders meet damage with errors of every type.
        raise UserError(f"{place}: {template.format(_cause(error)[:300].rstrip('.'))}.") from error


def plain_file(path: Path) -> Path:
    """The path, unless it is a pipe or a device, whose reading might never end."""
    if not path.is_file() and path.exists():
        raise UserError(f"{path}: is not a plain file.")
    return path


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The content of a file."""
    with reading(path, "cannot be read ({})"):
        if plain_file(path).stat().st_size > limit:
            raise UserError(f"{path}: is larger than the limit of {limit // 10**6:,} MB.")
        return path.read_bytes()


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """UTF-8 text. Only labels can be other than ASCII, and old PASCAL files hold comments in Latin-1."""
    if "\0" in (text := read_bytes(path, limit).decode("utf-8-sig", "replace")):
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8.")
    return text


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{error} is missing"
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    return "out of memory" if is_out_of_memory(error) else str(getattr(error, "strerror", None) or error)
