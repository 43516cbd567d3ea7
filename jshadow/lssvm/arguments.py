"""Arguments as callers give them, checked and brought into the shapes and precision of the device."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Shaped

AnyArray = Array | np.ndarray
Labels = Shaped[ArrayLike, " n"] | Shaped[ArrayLike, "n k"] | Shaped[ArrayLike, ""]


def is_traced(*values: Any) -> bool:
    """Whether any value is unknown as yet, as under `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def as_array(values: Any) -> Any:
    """A JAX array or None as it is, and a list or a data frame as a NumPy array, with all its digits."""
    if values is None or isinstance(values, jax.Array):
        return values
    return jnp.asarray(values) if is_traced(values) else np.asarray(values)


def as_float(values: Shaped[ArrayLike, "..."]) -> Float[Array, "..."]:
    """Half precision and integers cannot carry a factorisation, so they become float32."""
    values = jnp.asarray(values)
    return values.astype(jnp.promote_types(values.dtype, jnp.float32))


def as_square(matrix: Shaped[ArrayLike, "..."], name: str) -> Float[Array, "n n"]:
    """The argument as a square matrix of floats, or a `ValueError` that names it."""
    matrix = as_float(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"`{name}` must be a square matrix, not of shape {matrix.shape}.")
    return matrix


def per_point(values: ArrayLike, size: int, name: str) -> Shaped[Array, " n"]:
    """One value for each point; a scalar stands for all."""
    values = jnp.asarray(values)
    if values.shape not in ((), (size,)):
        raise ValueError(f"`{name}` must have shape ({size},), not {values.shape}.")
    return jnp.broadcast_to(values, (size,))


def label_rows(labels: Labels, size: int) -> Shaped[Array, "k n"]:
    """Each column of labels as a row."""
    labels = jnp.asarray(labels)
    if labels.ndim > 2 or labels.shape[:1] not in ((), (size,)):
        raise ValueError(f"`labels` must have shape ({size},) or ({size}, k), not {labels.shape}.")
    return labels.T if labels.ndim == 2 else jnp.broadcast_to(labels, (1, size))


def like_labels(rows: Shaped[Array, "k ..."], labels: Labels) -> Shaped[Array, "..."]:
    """Results for each of the `label_rows`, with the columns last again, or without that axis if labels had none."""
    return jnp.moveaxis(rows, 0, -1) if np.ndim(labels) == 2 else rows[0]


def without_offset(values: Any) -> tuple[Any, Any]:
    """The values less an offset for each column, and that offset.

    JAX keeps 32 bits of a 64-bit NumPy array, which would make all of a day's timestamps nearly equal. The offset is
    the point of each column's range that is nearest to zero, so no value grows. For other arrays it is zero.
    """
    values = as_array(values)
    if not isinstance(values, np.ndarray) or values.itemsize < 8 or not values.ndim or not values.size:
        return values, 0.0
    offset = np.nan_to_num(np.clip(0.0, np.fmin.reduce(values), np.fmax.reduce(values)), posinf=0, neginf=0)
    return (values - offset if offset.any() else values), offset


def group_numbers(groups: Any) -> Shaped[AnyArray, "..."]:
    """Ids of any kind as small integers, since 32 bits would merge large or close ones."""
    if is_traced(groups):
        return jnp.asarray(groups)
    ids = np.asarray(groups)
    if ids.dtype.kind == "f" and (np.abs(ids) >= 2 / np.finfo(ids.dtype).eps).any():
        raise ValueError(f"`groups` has ids too large for {ids.dtype} to tell apart. Pass integers or strings.")
    return number_values(ids, "groups")[1]


def number_values(values: Shaped[np.ndarray, "..."], name: str) -> tuple[np.ndarray, Int[np.ndarray, "..."]]:
    """The distinct values in order, and each value's place among them."""
    try:
        distinct, numbers = np.unique(values, return_inverse=True)
        if not np.any(distinct != distinct):
            return distinct, numbers.astype(np.int32).reshape(values.shape)
    except TypeError:  # None, or NaN among strings, cannot be sorted.
        pass
    raise ValueError(f"`{name}` has missing values, or mixes text with numbers.")
