"""Rid a probability map of the specks and pinholes that a surface's grain leaves in it."""

import cv2
import numpy as np
from jaxtyping import Float

# Of the photo's area: 25 pixels of a VGA photo. Going by area spares thin shadows, which a blur would erase.
SPECK_SHARE = 1 / 12_000


def without_specks(probability: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "height width"]:
    """Mirror the probability about a half in every tiny piece of shadow, and then in every tiny hole. In place."""
    for is_shadow in (True, False):
        side = (probability > 0.5) == is_shadow
        _, pieces, statistics, _ = cv2.connectedComponentsWithStats(side.view(np.uint8))
        is_tiny = statistics[:, cv2.CC_STAT_AREA] < SPECK_SHARE * probability.size
        is_tiny[0] = False  # The other side.
        if is_tiny.any():
            np.subtract(1, probability, out=probability, where=is_tiny.take(np.asarray(pieces)))
    return probability
