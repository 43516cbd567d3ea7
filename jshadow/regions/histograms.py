"""Histograms and means over regions."""

import numpy as np
from jaxtyping import Float, Integer, Shaped, UInt8

COLOUR_BINS = 30
_LAB_LOW, _LAB_HIGH = np.array([[0, -60, -60], [100, 60, 60]], np.float32)[..., None, None]  # End bins take the rest.


def colour_bins(lab: Float[np.ndarray, "3 height width"]) -> UInt8[np.ndarray, "3 height width"]:
    """The bin of each pixel in each of L, a and b."""
    return ((lab - _LAB_LOW) * (COLOUR_BINS / (_LAB_HIGH - _LAB_LOW))).clip(0, COLOUR_BINS - 1).astype(np.uint8)


def region_histograms(
    regions: Integer[np.ndarray, " *pixels"], count: int, planes: Integer[np.ndarray, "planes *pixels"], bins: int
) -> Float[np.ndarray, "count features"]:
    """For each region, one histogram a plane, side by side. Each sums to 1, or to 0 if the region is empty."""
    offsets = regions.ravel().astype(np.intp) * bins
    counts = np.stack([np.bincount(offsets + plane.ravel(), minlength=count * bins) for plane in planes])
    counts = counts.reshape(len(planes), count, bins).swapaxes(0, 1)
    return (counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)).reshape(count, -1).astype(np.float32)


def region_means(
    regions: Integer[np.ndarray, "height width"], values: Shaped[np.ndarray, "height width"]
) -> Float[np.ndarray, " count"]:
    """The mean of the values over each region."""
    flat = regions.ravel().astype(np.intp)
    return (np.bincount(flat, values.ravel()) / np.maximum(np.bincount(flat), 1)).astype(np.float32)
