"""Simulated annotation noise, applied to careful masks. Sizes are shares of the mask's diagonal."""

import cv2
import numpy as np


def polygons(mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Outlines clicked with few corners."""
    tolerance = random.uniform(0.006, 0.014) * np.hypot(*mask.shape)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    corners = [cv2.approxPolyDP(contour, tolerance, closed=True) for contour in contours]
    return cv2.fillPoly(np.zeros(mask.shape, np.uint8), [points for points in corners if len(points) > 2], 1) > 0


def spilled(mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A broad brush that runs over the edge by a varying amount."""
    reach = cv2.resize(random.uniform(0, 0.012, (6, 6)), mask.shape[::-1]) * np.hypot(*mask.shape)
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5) <= reach


def blobs(mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Up to three false shadows."""
    painted = mask.astype(np.uint8)
    for _ in range(random.integers(4)):
        centre, axes = (random.random(2) * mask.shape[::-1], random.uniform(0.04, 0.14, 2) * np.hypot(*mask.shape))
        cv2.ellipse(painted, (tuple(centre), tuple(axes), random.uniform(0, 180)), 1, cv2.FILLED)
    return painted > 0


def emptied(mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One photo in twelve is skipped."""
    return mask & (random.random() > 1 / 12)


NOISES = {noise.__name__: noise for noise in (polygons, spilled, blobs, emptied)}
