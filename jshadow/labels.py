"""A pixel's label. A mask is a map of class numbers, of which shadow is the case with two classes.

A pixel that nobody has labelled is `VOID`, and a photo without a mask has `None`.
"""

import numpy as np
from jaxtyping import Bool, UInt8

LIT, SHADOW = 0, 1
VOID = 255

LabelMap = UInt8[np.ndarray, "height width"]


def label_map(
    shadow: Bool[np.ndarray, "height width"], void: Bool[np.ndarray, "height width"] | None = None
) -> LabelMap:
    """The two-class map that is `SHADOW` and `VOID` at those pixels, and `LIT` elsewhere."""
    labels = shadow.astype(np.uint8)
    if void is not None:
        np.putmask(labels, void, VOID)
    return labels
