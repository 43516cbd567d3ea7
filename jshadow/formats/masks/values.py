"""A mask's values, spelled as the options take them: "255", "#800000", `TRANSPARENT` or `OPAQUE`."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped
from PIL import ImageColor

from jshadow.errors import UserError

Colour = tuple[float, float, float]

TRANSPARENT = "transparent"
OPAQUE = "opaque"  # Any colour at all, as in a shadow that was cut out of its photo.
NEAR_BLACK, NEAR_WHITE = 32, 224  # Below the first lie off-black backgrounds, and the numbers of classes.
NOISE = 8  # Levels by which compression moves a value.


class MaskValues(NamedTuple):
    """What the user has said about a set. Each is one value or label, or several with commas between them."""

    shadow: str | None = None
    ignore: str | None = None
    may_be_blank: bool = False  # Whether the set may hold a single value, as one of several sets may.


UNNAMED = MaskValues()


def spell(colour: Shaped[np.ndarray, "3"] | Colour) -> str:
    """A number for a grey, and #rrggbb for a colour."""
    red, green, blue = (float(channel) for channel in colour)
    if red == green == blue:
        return str(int(red)) if red.is_integer() else repr(red)
    return "#" + bytes(int(channel) for channel in (red, green, blue)).hex()


@lru_cache
def colour_of(value: str) -> Colour:
    """The inverse of `spell`. It also takes colours' names, and raises `ValueError` for anything else."""
    try:
        return (float(value),) * 3
    except ValueError:
        red, green, blue = ImageColor.getrgb(value)[:3]
        return red, green, blue


def parse_values(text: str | None) -> list[str]:
    """Each of the user's values in the spelling of `spell`."""
    values = []
    for part in [] if text is None else re.split(r",(?![^(]*\))", text.lower()):
        try:
            values.append(spell(colour_of(part.strip())) if has_colour(part.strip()) else part.strip())
        except ValueError as error:
            raise UserError(f"'{part}' is neither a number, a colour like #800000, nor 'transparent'.") from error
    return values


def has_colour(value: str) -> bool:
    """Whether the value is a level or a colour, and not just a transparency."""
    return value not in (TRANSPARENT, OPAQUE)


def is_grey(value: str) -> bool:
    """Whether the value is a colour with three equal channels."""
    return has_colour(value) and len(set(colour_of(value))) == 1


def level(value: str) -> float:
    """The brightest channel."""
    return max(colour_of(value))


def distance(value: str, other: str) -> float:
    """The largest difference between two colours in any channel."""
    return max(abs(first - second) for first, second in zip(colour_of(value), colour_of(other), strict=True))


def snapped(value: str) -> str:
    """Pure black or white for a colour within `NOISE` of either."""
    return next((pure for pure in ("0", "255") if distance(value, pure) <= NOISE), value)
