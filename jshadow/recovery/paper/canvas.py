"""Each photo and its mask on the canvas of the superpixels, where all later stages work."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Int, UInt8

from jshadow.io.images import resize
from jshadow.labels import SHADOW, VOID, LabelMap, label_map
from jshadow.recovery.driver import Labelled
from jshadow.regions.canvas import Canvas

Pixels = UInt8[Array | np.ndarray, "height width 3"]


class Placed(NamedTuple):
    """A photo and its labels on the canvas, which has one shape for all photos."""

    photo: Pixels
    labels: LabelMap
    shape: Int[np.ndarray, "2"]  # The photo's own height and width.
    bits: UInt8[np.ndarray, "2 _bytes"]  # The given shadow and void at that size, so that revising decodes nothing.

    def upright(self, shape: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
        """The photo the right way up, at another size."""
        photo = np.asarray(self.photo)
        is_tall = self.shape[0] > self.shape[1]
        return np.ascontiguousarray(resize(photo, shape[::-1]).swapaxes(0, 1)) if is_tall else resize(photo, shape)

    def given(self) -> LabelMap:
        """The labels at the photo's own size."""
        return label_map(*np.unpackbits(self.bits, axis=1, count=self.shape.prod()).view(bool).reshape(2, *self.shape))


def place(pair: Labelled, *, canvas: Canvas) -> Placed:
    """Resize a photo and its labels to the canvas. The paper's method takes no photo without a mask."""
    photo, labels = pair
    shadow, void = np.equal(labels, SHADOW), np.equal(labels, VOID)  # type: ignore[arg-type]
    on_canvas = label_map(canvas.place(shadow), canvas.place(void) if void.any() else None)
    bits = np.stack([np.packbits(shadow), np.packbits(void)])
    return Placed(canvas.place(photo), on_canvas, np.array(shadow.shape), bits)
