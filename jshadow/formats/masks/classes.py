"""The classes of a set of masks: the paints of all its files, under the names that the options take."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jshadow.formats.masks.census import NEAR_BLACK, SAME_PAINT, Census, Paint, snapped
from jshadow.formats.masks.layer import OPAQUE, TRANSPARENT, colour_of, spell

_VALUES_LISTED = 40


def has_colour(value: str) -> bool:
    """Whether the value is a level or a colour, and not just a transparency."""
    return value not in (TRANSPARENT, OPAQUE)


def is_grey(value: str) -> bool:
    """Whether the value is a colour with three equal channels."""
    return has_colour(value) and len(set(colour_of(value))) == 1


def distance(value: str, other: str) -> float:
    """The largest difference between two colours in any channel."""
    return max(abs(first - second) for first, second in zip(colour_of(value), colour_of(other), strict=True))


@dataclass
class Classes:
    """The classes that `gather` has found so far."""

    censuses: Mapping[Path, Census]
    extremes: dict[Paint, Path]
    by_index: bool  # Whether classes are named by their place in a palette.
    _levels: dict[str | None, set[float]]  # By the files' types, since each has a scale of its own. None has all.
    _indices: dict[str, Any]  # The lowest palette index of each colour.
    members: dict[str, set[Paint]] = field(default_factory=lambda: defaultdict(set))
    files: dict[str, Path] = field(default_factory=dict)  # One that holds each class.

    @classmethod
    def gather(cls, censuses: Mapping[Path, Census], wanted: Sequence[str] = ()) -> "Classes":
        """`wanted` are the values that the user has named. A thin line of one of them is a class, and not an edge."""
        found = _first_files((paint, path) for path, census in censuses.items() for paint in census.paints)
        edges = _first_files((paint, path) for path, census in censuses.items() for paint in census.edges)
        levels: dict[str | None, set[float]] = defaultdict(set)
        for census in censuses.values():
            for dtype in (census.dtype, None):
                levels[dtype].update(level for paint in census.extremes for level in colour_of(paint.value))
        classes = cls(
            censuses=censuses,
            extremes=_first_files((paint, path) for path, census in censuses.items() for paint in census.extremes),
            by_index=_are_indices_meant({**found, **edges}, wanted),
            _levels=levels,
            _indices={paint.value: paint.palette_index for paint in sorted(filter(_is_indexed, found), reverse=True)},
        )
        for paint in sorted(found, key=lambda paint: not paint.is_exact):
            classes.add(paint, found[paint])
        for value in wanted:
            for paint in edges if not classes.find(value) else ():
                if value in (classes._name(paint), paint.value):
                    classes.add(paint, edges[paint])
        return classes

    @property
    def low(self) -> float:
        """The darkest grey level in the set."""
        return min(self._levels[None], default=0)

    @property
    def high(self) -> float:
        """The brightest grey level in the set."""
        return max(self._levels[None], default=0)

    def add(self, paint: Paint, path: Path) -> None:
        """Count the paint with the class that it belongs to, or as a new one."""
        name = self._name(paint)
        if (
            paint.is_exact
            or name == "0"
            or name in self.members
            or not self._near(paint.value, self.censuses[path].dtype)
        ):
            self.members[name].add(paint)
            self.files.setdefault(name, path)

    def add_extreme(self, paint: Paint) -> None:
        """Count a file's darkest or brightest value as a paint."""
        dtype = self.censuses[self.extremes[paint]].dtype
        value = spell(snapped(np.array(colour_of(paint.value)))) if self._span(dtype) >= NEAR_BLACK else paint.value
        self.add(paint._replace(value=value), self.extremes[paint])

    def value(self, name: str) -> str:
        """The one value that stands for a class."""
        return min(paint.value for paint in self.members[name])

    def find(self, wanted: str) -> list[str]:
        """The classes that the user means by this value."""
        if wanted in self.members or not has_colour(wanted):
            return [wanted] if wanted in self.members else []
        exact = [name for name, paints in self.members.items() if any(paint.value == wanted for paint in paints)]
        return (
            exact or [name for name in self._near(wanted, None) if not any(p.is_exact for p in self.members[name])][:1]
        )

    def listing(self) -> str:
        """The first few classes' names, for a message."""
        names = sorted(
            self.members, key=lambda name: (not is_grey(name), colour_of(name) if is_grey(name) else (), name)
        )
        return ", ".join(names[:_VALUES_LISTED] + ["…"] * (len(names) > _VALUES_LISTED))

    def least_alpha(self) -> int:
        """Half of the faintest paint's opacity. What a soft eraser leaves is no paint."""
        opacities = {census.opacity for census in self.censuses.values()} - {0} or {255}
        return min(opacity for opacity in opacities if opacity >= SAME_PAINT * max(opacities)) // 2 + 1

    def _name(self, paint: Paint) -> str:
        index = self._indices.get(paint.value) if paint.palette_index is None else paint.palette_index
        return str(index) if self.by_index and index is not None else paint.value

    def _span(self, dtype: str | None) -> float:
        return max(self._levels[dtype], default=0) - min(self._levels[dtype], default=0)

    def _near(self, value: str, dtype: str | None) -> list[str]:
        """The classes that this value could be a blurred or compressed form of, nearest first."""
        gaps = {name: distance(self.value(name), value) for name in self.members if has_colour(name)}
        return sorted((name for name in gaps if gaps[name] <= SAME_PAINT * self._span(dtype)), key=gaps.__getitem__)


def _first_files(occurrences: Iterable[tuple[Paint, Path]]) -> dict[Paint, Path]:
    files: dict[Paint, Path] = {}
    for paint, path in occurrences:
        files.setdefault(paint, path)
    return files


def _is_indexed(paint: Paint) -> bool:
    return paint.palette_index is not None


def _are_indices_meant(paints: Iterable[Paint], wanted: Sequence[str]) -> bool:
    """Whether numbers stand for palette indices. They do not where a PNG optimiser gave each file its own order."""
    paints = [paint for paint in paints if has_colour(paint.value)]
    pairs = {(paint.palette_index, paint.value) for paint in paints if _is_indexed(paint)}
    indices, values = {str(index) for index, _ in pairs}, {paint.value for paint in paints}
    if any(value in indices - values for value in wanted):
        return True
    has_grey_twins = all(is_grey(value) for _, value in pairs) and not all(map(_is_indexed, paints))
    return len(indices) == len(pairs) > 0 and not has_grey_twins
