"""Lazy values that carry their own keys. A key changes whenever its value would, so nothing stale is ever reused."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Generic, TypeVar

import jax
import numpy as np

Value = TypeVar("Value", covariant=True)

_WORK_VERSION = f"4/{version('jshadow')}"  # Raise the first number when a stage's output changes.


@dataclass(frozen=True)
class Column(Generic[Value]):
    """A value for each photo, read by its index. A host can read only its own photos."""

    keys: Sequence[str]
    read: Callable[[int], Value]


@dataclass(frozen=True)
class Shared(Generic[Value]):
    """One value for all photos, such as a network."""

    key: str
    value: Value


def digest(*parts: object) -> str:
    """The key of whatever depends on these columns, shared values, functions, arrays and plain settings."""
    return hashlib.sha256(repr((_WORK_VERSION, *map(_identity, parts))).encode()).hexdigest()[:32]


def derive(function: Callable[..., Value], *columns: Column, **settings: Any) -> Column[Value]:
    """`function(*values, **settings)` for each photo. It runs whenever it is read, and may depend on nothing else."""
    recipe, options = digest(function, *settings, *settings.values()), values_of(settings)
    keys = [digest(recipe, *row) for row in zip(*(column.keys for column in columns), strict=True)]
    return Column(keys, lambda index: function(*(column.read(index) for column in columns), **options))


def zipped(*columns: Column) -> Column[tuple]:
    """Each photo's values, as a tuple."""
    return derive(_as_tuple, *columns)


def listed(values: Sequence[Value]) -> Column[Value]:
    """Small values that every host holds for all photos."""
    return Column([digest(value) for value in values], values.__getitem__)


def shared(value: Any) -> Shared:
    """Arrays, or a tree of them, keyed by their content."""
    return Shared(digest(*jax.tree.leaves(value)), value)


def values_of(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with each `Shared` one unwrapped."""
    return {name: each.value if isinstance(each, Shared) else each for name, each in settings.items()}


def _as_tuple(*values: object) -> tuple:
    return values


def _identity(part: Any) -> object:
    if isinstance(part, str):
        return part
    if isinstance(part, Column):
        return list(part.keys)
    if isinstance(part, Shared):
        return part.key
    if isinstance(part, np.ndarray | jax.Array):
        return str(part.dtype), part.shape, hashlib.sha256(np.asarray(part).tobytes()).hexdigest()
    return (part.__module__, part.__qualname__) if callable(part) else part
