"""The LSSVM in time linear in n: ridge regression on Nyström features, whose moments are summed block by block.

With landmarks Z and K_ZZ = L Lᵀ, the features of x are L⁻¹ k(Z, x). No more than a block of them is ever held.
"""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jshadow.lssvm.kernels import exponential_kernel
from jshadow.lssvm.linalg import invert, matmul
from jshadow.lssvm.linear import moments
from jshadow.lssvm.model import Model, predict
from jshadow.lssvm.precision import PrecisionError
from jshadow.lssvm.tuning import DISTANCES, Setting

LANDMARKS = 2048
_BLOCK = 4096  # Points.
_JITTER = 3e-3  # Added to K_ZZ, which is singular where two landmarks are equal.

Points = Float[np.ndarray, "n d"]


class Sketch(NamedTuple):
    """A factorised problem. In its basis the regularised scatter of the features is the identity."""

    points: Points
    weights: Float[np.ndarray, " n"]
    landmarks: Float[np.ndarray, "m d"]
    setting: Setting
    basis: Float[Array, "m m"]  # Applied to k(Z, x).
    mean: Float[Array, " m"]  # Of the points, in that basis.


def sketch(points: Points, weights: Float[np.ndarray, " n"], setting: Setting) -> Sketch:
    """The first points are the landmarks, so they must be in random order."""
    landmarks = points[:LANDMARKS]
    whitening = _inverse_factor(exponential_kernel(DISTANCES[setting.kernel](landmarks), setting.gamma), _JITTER)
    parts = zip(kernel_blocks(points, landmarks, setting), _blocks(weights.astype(np.float32)), strict=True)
    total = reduce(operator.add, (moments(_project(kernel, whitening), 0, shares) for kernel, shares in parts))
    factor = _inverse_factor(total.scatter[:-1, :-1], setting.reg)
    mean = matmul(factor, total.means[:-1])
    if not np.isfinite(mean).all():
        raise PrecisionError(f"`reg` = {setting.reg:g} is too small for {len(points)} points in float32. Raise it.")
    return Sketch(points, weights, landmarks, setting, matmul(factor, whitening), mean)


def fit_sketch(problem: Sketch, targets: Float[np.ndarray, "n k"]) -> Model:
    """The model on the kernel between points and the landmarks."""
    means = np.average(targets, axis=0, weights=problem.weights)
    pulls = _blocks(((targets - means) * problem.weights[:, None]).astype(np.float32))
    kernels = kernel_blocks(problem.points, problem.landmarks, problem.setting)
    total = sum(np.asarray(_project(pull.T, kernel.T), float) for kernel, pull in zip(kernels, pulls, strict=True))
    coefficients = _project(problem.basis, np.asarray(total, np.float32))
    bias = jnp.asarray(means, jnp.float32) - matmul(problem.mean, coefficients)
    return Model(matmul(problem.basis.T, coefficients), bias)


def leverages(problem: Sketch) -> Float[np.ndarray, " n"]:
    """hᵢ, the share of its own label in each point's fitted value. A residual over 1 − hᵢ is a leave-one-out error."""
    kernels = kernel_blocks(problem.points, problem.landmarks, problem.setting)
    lengths = np.concatenate([np.asarray(_squared_lengths(kernel, problem.basis, problem.mean)) for kernel in kernels])
    return problem.weights * (lengths[: len(problem.points)] + 1 / problem.weights.sum())


def predict_blocks(model: Model, points: Points, landmarks: Float[np.ndarray, "m d"], setting: Setting) -> np.ndarray:
    """`predict` for any number of points, in bounded memory."""
    blocks = [np.asarray(predict(model, kernel)) for kernel in kernel_blocks(points, landmarks, setting)]
    return np.concatenate(blocks)[: len(points)]


def kernel_blocks(points: Points, landmarks: Float[np.ndarray, "m d"], setting: Setting) -> Iterator[Array]:
    """The kernel between the points and the landmarks, for one block of points at a time."""
    on_device = jax.device_put(landmarks)
    for block in _blocks(points):
        # Waiting keeps JAX from queueing every block. The landmarks come first, as distances are centred on those.
        yield _transposed_kernel(DISTANCES[setting.kernel](on_device, block), setting.gamma).block_until_ready()


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    """All of one length, a power of two, so that few programs are compiled. The last is padded with zeros."""
    length = min(_BLOCK, max(64, 1 << (len(rows) - 1).bit_length()))
    for start in range(0, len(rows), length):
        block = rows[start : start + length]
        yield np.pad(block, [(0, length - len(block))] + [(0, 0)] * (rows.ndim - 1))


@jax.jit
def _transposed_kernel(distances: Array, gamma: Array) -> Array:
    return exponential_kernel(distances.T, gamma)


@jax.jit
def _inverse_factor(matrix: Array, shift: Array) -> Array:
    return invert(matrix, jnp.full(len(matrix), shift, matrix.dtype), matrix[:1]).factor


@jax.jit
def _project(rows: Array, basis: Array) -> Array:
    return matmul(rows, basis.T)


@jax.jit
def _squared_lengths(kernel: Array, basis: Array, mean: Array) -> Array:
    return jnp.square(_project(kernel, basis) - mean).sum(axis=1)
