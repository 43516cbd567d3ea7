"""Eq. 6 at every window of a canvas, with early rejection."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jshadow.objects.boosting import WeakClassifiers, level
from jshadow.objects.hog import BINS, BLOCK, DenseHog

_STEP_BUCKET = 1024  # Models share one compiled program, up to this many steps.

# Scoring a whole canvas is about four times cheaper per window than gathering single windows.
# So windows are gathered only once those left fit one of these lists.
_SHORTLISTS = (2048, 768, 256, 64)


class Cascade(NamedTuple):
    """Weak classifiers as steps of one channel each. An RGB-HOG takes three, and answers at the last."""

    length: Int[Array, ""]
    cells: Int[Array, "steps 3"]  # Channel, row, column.
    weights: Float[Array, "steps 128"]
    offsets: Float[Array, " steps"]
    confidences: Float[Array, "steps 16"]
    answers: Bool[Array, " steps"]
    rejection: Float[Array, ""]


class _Progress(NamedTuple):
    step: Int[Array, ""]
    scores: Float[Array, " windows"]  # −∞ once rejected.
    projections: Float[Array, " windows"]


def build_cascade(weak: WeakClassifiers, rejection: float) -> Cascade:
    """A window is dropped as soon as its running sum falls below `rejection`."""
    used = np.any(weak.weights, axis=2)
    used[:, 0] |= ~used.any(axis=1)
    feature, channel = np.nonzero(used)
    answers = np.append(np.diff(feature) > 0, True)
    steps = (
        np.column_stack([channel, weak.positions[feature]]).astype(np.int32),
        weak.weights[feature, channel],
        weak.offsets[feature],
        weak.confidences[feature] * answers[:, None],
        answers,
    )
    padded = np.arange(len(feature) + -len(feature) % _STEP_BUCKET) % len(feature)
    arrays = (np.int32(len(feature)), *(array[padded] for array in steps), np.float32(rejection))
    return Cascade(*jax.device_put(arrays))


@jax.jit
def score_windows(hog: DenseHog, wanted: Bool[Array, "rows columns"], cascade: Cascade) -> Float[Array, "rows columns"]:
    """H(x) of the window that starts at each `wanted` cell, which must fit; −∞ elsewhere and if rejected."""
    rows, columns = wanted.shape
    windows = rows * columns
    # With cells in one row, a shift in two dimensions is one offset. The padding keeps any shift in bounds.
    reach = (BLOCK - 1) * (columns + 1)
    roots = jnp.pad(hog.roots.reshape(-1, BINS), ((0, windows + reach), (0, 0)))
    scales = jnp.pad(jnp.pad(hog.scales, ((0, 0), (0, BLOCK - 1), (0, BLOCK - 1))).ravel(), (0, windows))
    shifts = cascade.cells @ jnp.array([windows, columns, 1], jnp.int32)

    planes = roots.T
    neighbours = [row * columns + column for row in range(BLOCK) for column in range(BLOCK)]

    def project(step: Int[Array, ""], shortlist: Int[Array, " n"] | None) -> Float[Array, " n"]:
        weights, shift = cascade.weights[step].reshape(-1, BINS), shifts[step]
        if shortlist is None:
            terms = weights @ jax.lax.dynamic_slice_in_dim(planes, shift, windows + reach, axis=1)
            total = sum(terms[k, offset : offset + windows] for k, offset in enumerate(neighbours))
            return total * jax.lax.dynamic_slice_in_dim(scales, shift, windows)
        # Gathered cell by cell, each cell is one vector load and no descriptor is written out.
        firsts = shortlist + shift
        products = sum(_take(roots, firsts + offset) * weights[k] for k, offset in enumerate(neighbours))
        return products @ jnp.ones(BINS, roots.dtype) * _take(scales, firsts)

    def run(progress: _Progress, shortlist: Int[Array, " n"] | None, until: int) -> _Progress:
        def advance(progress: _Progress) -> _Progress:
            step = progress.step
            projections = progress.projections + project(step, shortlist)
            scores = progress.scores + _take(cascade.confidences[step], level(projections + cascade.offsets[step]))
            scores = jnp.where(scores < cascade.rejection, -jnp.inf, scores)
            return _Progress(step + 1, scores, jnp.where(cascade.answers[step], 0, projections))

        def unfinished(progress: _Progress) -> Bool[Array, ""]:
            return (progress.step < cascade.length) & (jnp.isfinite(progress.scores).sum() > until)

        return jax.lax.while_loop(unfinished, advance, progress)

    def finish(progress: _Progress, shortlist: Int[Array, " n"] | None, sizes: tuple[int, ...]) -> Array:
        progress = run(progress, shortlist, until=sizes[0] if sizes else 0)
        if not sizes:
            return progress.scores
        (left,) = jnp.nonzero(jnp.isfinite(progress.scores), size=sizes[0], fill_value=len(progress.scores))
        scores = progress.scores.at[left].get(mode="fill", fill_value=-jnp.inf)
        shorter = _Progress(progress.step, scores, progress.projections[left])
        scores = finish(shorter, left if shortlist is None else shortlist[left], sizes[1:])
        return progress.scores.at[left].set(scores, mode="drop")

    zeros = jnp.zeros(windows, roots.dtype)
    start = _Progress(jnp.int32(0), jnp.where(wanted.ravel(), zeros, -jnp.inf), zeros)
    return finish(start, None, _SHORTLISTS).reshape(rows, columns)


def _take(array: Float[Array, "rows ..."], indices: Int[Array, " n"]) -> Float[Array, "n ..."]:
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
