"""Symmetric positive-definite algebra. The inverse of M is held as W = L⁻¹, for M = L Lᵀ, so that M⁻¹ = WᵀW.

The plain forms here are the definitions, and what a GPU runs through cuSOLVER and cuBLAS. A CPU runs `banded.py`.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Shaped

from jshadow.lssvm import banded
from jshadow.lssvm.banded import matmul


class Inverse(NamedTuple):
    """Parts of M⁻¹. Under `jit`, those that go unused are not computed."""

    factor: Float[Array, "n n"]  # W
    diagonal: Float[Array, " n"]
    solutions: Float[Array, "k n"]  # M⁻¹ applied to each row of the targets.


def as_float(values: Shaped[ArrayLike, "..."]) -> Float[Array, "..."]:
    """Half precision and integers cannot carry a factorisation, so they become float32."""
    values = jnp.asarray(values)
    return values.astype(jnp.promote_types(values.dtype, jnp.float32))


def invert(matrix: Float[Array, "n n"], shift: Float[Array, " n"], targets: Float[Array, "k n"]) -> Inverse:
    """For M = `matrix + diag(shift)`. The result holds NaN unless M is positive definite."""
    return Inverse(*lax.platform_dependent(matrix, shift, targets, cpu=banded.invert, default=_plain_invert))


def _plain_invert(
    matrix: Float[Array, "n n"], shift: Float[Array, " n"], targets: Float[Array, "k n"]
) -> tuple[Float[Array, "n n"], Float[Array, " n"], Float[Array, "k n"]]:
    lower = jnp.linalg.cholesky(matrix + jnp.diag(shift))
    factor = jax.scipy.linalg.solve_triangular(lower, jnp.eye(len(matrix), dtype=matrix.dtype), lower=True)
    return factor, jnp.sum(factor**2, axis=0), matmul(matmul(factor, targets.T).T, factor)


def whole(inverse: Inverse) -> Float[Array, "n n"]:
    """M⁻¹ itself."""
    return gram(inverse.factor, True)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def gram(matrix: Float[Array, "m n"], is_lower: bool = False) -> Float[Array, "n n"]:
    """`matrix.T @ matrix`. A CPU skips half of the result, and the zeros of a lower-triangular input."""
    return lax.platform_dependent(
        matrix, cpu=partial(banded.gram, is_lower=is_lower), default=lambda matrix: matmul(matrix.T, matrix)
    )


@gram.defjvp
def _gram_jvp(is_lower: bool, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    half = matmul(primals[0].T, tangents[0])
    return gram(primals[0], is_lower), half + half.T
