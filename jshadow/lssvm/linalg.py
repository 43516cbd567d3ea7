"""Symmetric positive-definite algebra. The inverse of M is held as W = L⁻¹, for M = L Lᵀ, so that M⁻¹ = WᵀW.

The plain forms here are the definitions, and what a GPU runs through cuSOLVER and cuBLAS. A CPU runs `banded.py`.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jshadow.lssvm import banded
from jshadow.lssvm.banded import matmul


class Inverse(NamedTuple):
    """Parts of M⁻¹. Under `jit`, those that go unused are not computed."""

    factor: Float[Array, "n n"]  # W
    diagonal: Float[Array, " n"]
    solutions: Float[Array, "k n"]  # M⁻¹ applied to each row of the targets.


def invert(matrix: Float[Array, "n n"], shift: Float[Array, " n"], targets: Float[Array, "k n"]) -> Inverse:
    """For M = `matrix + diag(shift)`. The result holds NaN unless M is positive definite."""
    return Inverse(*lax.platform_dependent(matrix, shift, targets, cpu=banded.invert, default=_plain_invert))


def _plain_invert(
    matrix: Float[Array, "n n"], shift: Float[Array, " n"], targets: Float[Array, "k n"]
) -> tuple[Float[Array, "n n"], Float[Array, " n"], Float[Array, "k n"]]:
    lower = jnp.linalg.cholesky(matrix + jnp.diag(shift))
    factor = jax.scipy.linalg.solve_triangular(lower, jnp.eye(len(matrix), dtype=matrix.dtype), lower=True)
    return factor, jnp.sum(factor**2, axis=0), matmul(matmul(factor, targets.T).T, factor)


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


@jax.custom_jvp
def weighted_gram(matrix: Float[Array, "m n"], weights: Float[Array, " m"]) -> Float[Array, "n n"]:
    """`matrix.T @ diag(weights) @ matrix`. Its derivative avoids the root, whose own is infinite at zero."""
    return gram(matrix * jnp.sqrt(weights)[:, None])


@weighted_gram.defjvp
def _weighted_gram_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    (matrix, weights), (matrix_change, weights_change) = primals, tangents
    half = matmul(matrix.T, weights[:, None] * matrix_change + weights_change[:, None] / 2 * matrix)
    return weighted_gram(matrix, weights), half + half.T
