"""Box regression: a window has one shape and sits on a grid, while objects do neither."""

import numpy as np
import scipy.linalg
from jaxtyping import Float

from jshadow.objects.overlap import boxes_around

_RIDGE = 3.0  # In units of the features' mean sum of squares.

Roots = Float[np.ndarray, "windows rows columns 8"]  # Of the first channel.


def fit_refinement(roots: Roots, corrections: Float[np.ndarray, "windows 4"]) -> Float[np.ndarray, "inputs 4"]:
    """Ridge regression to the shift (x, y), in box sizes, and the log change of (width, height).

    The last row is the intercept.
    """
    features = _features(roots)
    mean, mean_correction = features.mean(axis=0), corrections.mean(axis=0)
    features -= mean
    gram = features.T @ features
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() + 1e-6
    targets = features.T @ (corrections - mean_correction).astype(np.float32)
    weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), targets)
    return np.vstack([weights, mean_correction - mean @ weights]).astype(np.float32)


def refine(
    refinement: Float[np.ndarray, "inputs 4"],
    roots: Roots,
    centres: Float[np.ndarray, "windows 2"],
    sizes: Float[np.ndarray, "windows 2"],
) -> Float[np.ndarray, "windows 4"]:
    """Move and resize each window's box, by the regression on its descriptors."""
    # Not `@`: BLAS's threads would go on spinning against those of the scan.
    linear = np.einsum("wi,ci->wc", _features(roots), np.ascontiguousarray(refinement[:-1].T))
    corrections = (linear + refinement[-1]).clip(-1, 1)
    return boxes_around(centres + corrections[:, :2] * sizes, sizes * np.exp(corrections[:, 2:]))


def _features(roots: Roots) -> Float[np.ndarray, "windows inputs"]:
    energies = np.einsum("wrcb,wrcb->wrc", roots, roots)
    scales = (energies + energies.mean(axis=(1, 2), keepdims=True) + 1e-6) ** -0.5
    return (roots * scales[..., None]).reshape(len(roots), np.prod(roots.shape[1:]))
