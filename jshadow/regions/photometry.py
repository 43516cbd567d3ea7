"""How bright and what colour each region is, in itself and against its surroundings."""

import cv2
import numpy as np
from jaxtyping import Float, Integer
from scipy import sparse

LOG_FLOOR = 8  # Added to L before its logarithm, so that noise in the black is not contrast.
_COLOUR_CELLS = (8, 4, 4)


def region_photometry(
    regions: Integer[np.ndarray, "rows columns"], lab: Float[np.ndarray, "3 rows columns"], count: int
) -> dict[str, Float[np.ndarray, "count _k"]]:
    """Each region's `centres` (L, a, b, row, column), `contrasts` and Lab `histograms`; zero for unused ones."""
    owners = regions[::2, ::2].ravel()
    lightness, a, b = np.ascontiguousarray(lab[:, ::2, ::2])
    log, red, yellow = np.log(lightness + LOG_FLOOR), a / (lightness + 16), b / (lightness + 16)

    def blur(plane: np.ndarray, side: int) -> np.ndarray:
        return cv2.blur(cv2.blur(plane, (side, side)), (side, side))

    levels = lightness.clip(0, 100).astype(np.intp)
    ranks = np.bincount(levels.ravel()).cumsum() / levels.size
    planes = [lightness, a, b, *(2 * np.indices(log.shape, np.float32))]
    planes += [lightness / 100, log - 4, red, yellow, np.hypot(red, yellow), ranks[levels].astype(np.float32)]
    planes += [plane - plane.mean() for plane in (log, red, yellow)]
    planes += [log - np.float32(np.log(np.searchsorted(ranks, 0.9) + LOG_FLOOR))]
    planes += [log - blur(log, side) for side in (11, 31, 81)]
    planes += [red - blur(red, 41), yellow - blur(yellow, 21), yellow - blur(yellow, 81)]
    planes += [cv2.morphologyEx(log, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))]
    smooth = cv2.blur(log, (3, 3))
    planes += [log - f(smooth, np.ones((side, side), np.uint8)) for f in (cv2.dilate, cv2.erode) for side in (15, 51)]

    shares = (1 / np.bincount(owners)[owners]).astype(np.float32)
    average = sparse.csc_array((shares, owners, np.arange(len(owners) + 1)), shape=(count, len(owners)))
    means = average @ np.stack(planes, axis=-1).reshape(len(owners), -1)
    cells = [(lightness / 12.5).astype(int), (a / 8 + 2).astype(int), (b / 12 + 2).astype(int)]
    bins = np.ravel_multi_index(cells, _COLOUR_CELLS, mode="clip").ravel()
    total = int(np.prod(_COLOUR_CELLS))
    histograms = np.bincount(owners.astype(np.intp) * total + bins, shares, count * total).reshape(count, total)
    return {"centres": means[:, :5], "contrasts": means[:, 5:], "histograms": histograms.astype(np.float16)}
