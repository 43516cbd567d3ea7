"""The error for a mistake that the user can put right."""

from collections.abc import Sequence


class UserError(Exception):
    """Names the file and the cause. Commands print it without a traceback and exit with status 2."""


def raise_together(problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of fixes is enough."""
    if len(problems) == 1:
        raise UserError(problems[0])
    if problems:
        raise UserError("\n  ".join([f"{len(problems)} problems:", *problems]))
