"""What the user is told: an error for a mistake that they can put right, and notes on what was done."""

import importlib
import logging
from collections.abc import Sequence
from typing import Any

LOGGER = logging.getLogger("jshadow")


class UserError(Exception):
    """Names the file and the cause. Commands print it without a traceback and exit with status 2.

    An argument is written `shadow_value=` or `shadow_value=7`, backticks and all, which a command prints as its option.
    """


def note(message: str) -> None:
    """Say what was kept, passed over or assumed. Commands print it, and other programs get it through `logging`."""
    LOGGER.warning(message)


def raise_together(problems: Sequence[str], most: int | None = None) -> None:
    """Report every problem at once, or the first `most`, so that one round of fixes is enough."""
    if len(problems) == 1:
        raise UserError(problems[0])
    if problems:
        listed = list(problems[:most])
        if len(listed) < len(problems):
            listed.append(f"and {len(problems) - len(listed)} more.")
        raise UserError("\n  ".join([f"{len(problems)} problems:", *listed]))


def require(module: str, package: str, purpose: str) -> Any:
    """Import a library that serves one format, where that is met."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"{purpose} need the package {package}: pip install {package}.") from error


def is_out_of_memory(error: BaseException) -> bool:
    """Python, XLA, OpenCV and `threading` each have their own way of saying so."""
    phrases = ("RESOURCE_EXHAUSTED", "Out of memory", "Insufficient memory", "bad_alloc", "can't start new thread")
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)
