"""The values of a whole set of masks, under the names that the options take."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jshadow.formats.masks.histogram import SAME_VALUE, Histogram, Value
from jshadow.formats.masks.values import NEAR_BLACK, colour_of, distance, has_colour, is_grey, snapped

Histograms = Mapping[Path, Histogram]

_VALUES_LISTED = 40


@dataclass
class Inventory:
    """A name is a level, a colour or a palette index. It stands for all the files' values that mean the same."""

    histograms: Histograms
    indices: dict[str, int] | None  # Each colour's lowest palette index, if those are the names.
    levels: dict[str, set[float]]  # The files' extremes by their type, since each type has a scale of its own.
    values: dict[str, set[Value]] = field(default_factory=lambda: defaultdict(set))
    files: dict[str, Path] = field(default_factory=dict)  # One that holds each.

    @classmethod
    def of(cls, histograms: Histograms, wanted: Sequence[str] = ()) -> "Inventory":
        """`wanted` are the values that the user has named. A thin line of one of them is no soft edge."""
        found = first_files(histograms, lambda each: each.values)
        edges = first_files(histograms, lambda each: each.edges)
        levels: dict[str, set[float]] = defaultdict(set)
        for each in histograms.values():
            levels[each.dtype].update(level for value in each.extremes for level in colour_of(value.colour))
        inventory = cls(histograms, _palette_indices([*found, *edges], wanted), levels)
        for value in sorted(found, key=lambda value: not value.is_exact):
            inventory.add(value, found[value])
        missing = {name for name in wanted if not inventory.find(name)}
        for value, path in edges.items():
            if missing & {inventory._name(value), value.colour}:
                inventory.add(value, path)
        return inventory

    @property
    def folder(self) -> str:
        """The folder that holds all the files, for a message."""
        return os.path.commonpath([path.parent for path in self.histograms]) or "."

    @property
    def range(self) -> tuple[float, float]:
        """The darkest and the brightest level in the set."""
        levels = set().union(*self.levels.values()) or {0}
        return min(levels), max(levels)

    def add(self, value: Value, path: Path) -> None:
        """Count a value of that file, unless it is a known one that compression or blending has moved."""
        levels = self.levels[self.histograms[path].dtype] or {0}
        span = max(levels) - min(levels)
        if not value.is_exact and span >= NEAR_BLACK:
            value = value._replace(colour=snapped(value.colour))
        name = self._name(value)
        if value.is_exact or name == "0" or name in self.values or not self._near(value.colour, span):
            self.values[name].add(value)
            self.files.setdefault(name, path)

    def colour(self, name: str) -> str:
        """The one colour that stands for a name."""
        return min(value.colour for value in self.values[name])

    def find(self, wanted: str) -> list[str]:
        """The names that the user means by this value."""
        if wanted in self.values or not has_colour(wanted):
            return [wanted] if wanted in self.values else []
        exact = [name for name, values in self.values.items() if any(value.colour == wanted for value in values)]
        near = self._near(wanted, self.range[1] - self.range[0])
        return exact or [name for name in near if not any(value.is_exact for value in self.values[name])][:1]

    def listing(self) -> str:
        """The first few names, for a message."""
        names = sorted(self.values, key=lambda name: (0, colour_of(name)) if is_grey(name) else (1, name))
        return "values " + ", ".join(names[:_VALUES_LISTED] + ["…"] * (len(names) > _VALUES_LISTED))

    def least_alpha(self) -> int:
        """Half of the faintest paint's opacity. What a soft eraser leaves is no paint."""
        opacities = {each.opacity for each in self.histograms.values()} - {0} or {255}
        return min(opacity for opacity in opacities if opacity >= SAME_VALUE * max(opacities)) // 2 + 1

    def _name(self, value: Value) -> str:
        if self.indices is None:
            return value.colour
        return str(self.indices.get(value.colour, value.colour) if value.palette_index is None else value.palette_index)

    def _near(self, colour: str, span: float) -> list[str]:
        """The names that this colour could be a blurred or compressed form of, nearest first."""
        gaps = {name: distance(self.colour(name), colour) for name in self.values if has_colour(name)}
        return sorted((name for name in gaps if gaps[name] <= SAME_VALUE * span), key=gaps.__getitem__)


def first_files(histograms: Histograms, part: Callable[[Histogram], Iterable[Value]]) -> dict[Value, Path]:
    """Each value in that part of the histograms, with the first file that holds it."""
    files: dict[Value, Path] = {}
    for path, histogram in histograms.items():
        for value in part(histogram):
            files.setdefault(value, path)
    return files


def _palette_indices(values: Sequence[Value], wanted: Sequence[str]) -> dict[str, int] | None:
    """None unless numbers stand for indices. They do not where a PNG optimiser gave each file its own order."""
    values = [value for value in values if has_colour(value.colour)]
    pairs = sorted({(value.palette_index, value.colour) for value in values if value.palette_index is not None})
    indices = {str(index) for index, _ in pairs}
    is_named = bool((indices - {value.colour for value in values}).intersection(wanted))
    has_grey_twins = all(is_grey(colour) for _, colour in pairs) and any(v.palette_index is None for v in values)
    is_one_palette = len(indices) == len(pairs) > 0 and not has_grey_twins
    return {colour: index for index, colour in reversed(pairs)} if is_named or is_one_palette else None
