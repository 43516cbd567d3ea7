"""Errors from parsing a file, as messages that name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

from jshadow.errors import UserError


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Turn the errors of reading and parsing a file into a `UserError` that names `place`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{place}: cannot be read ({error.strerror}).") from error
    except KeyError as error:
        raise UserError(f"{place}: {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, LookupError, ElementTree.ParseError) as error:
        raise UserError(f"{place}: {str(error).rstrip('.')}.") from error
