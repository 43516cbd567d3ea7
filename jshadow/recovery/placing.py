"""The first stage of both methods: each photo and its mask on the canvas, where all later stages work."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Int, Int8, UInt8

from jshadow.datasets.examples import Annotated
from jshadow.io.images import resize
from jshadow.recovery.driver import Driver
from jshadow.recovery.store import digest
from jshadow.regions.canvas import Canvas

SHADOW, LIT, IGNORED = 1, 0, -1
Marks = Int8[Array | np.ndarray, "height width"]  # One of those three for each pixel.
Pixels = UInt8[Array | np.ndarray, "height width 3"]


class Placed(NamedTuple):
    """A photo and its labels on the canvas, which has one shape for all photos."""

    photo: Pixels
    marks: Marks
    shape: Int[np.ndarray, "2"]  # The photo's own height and width.

    @property
    def is_tall(self) -> bool:
        """Whether the photo lies transposed on the canvas."""
        return bool(self.shape[0] > self.shape[1])

    def upright(self, shape: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
        """The photo the right way up, at another size."""
        photo = np.asarray(self.photo)
        return np.ascontiguousarray(resize(photo, shape[::-1]).swapaxes(0, 1)) if self.is_tall else resize(photo, shape)


class Given(NamedTuple):
    """A mask as it was given, a bit a pixel, so that revising it decodes nothing."""

    shape: Int[np.ndarray, "2"]
    bits: UInt8[np.ndarray, "2 _bytes"]

    def unpack(self) -> Bool[np.ndarray, "2 height width"]:
        """The mask, and the pixels to be ignored."""
        return np.unpackbits(self.bits, axis=1, count=self.shape.prod()).view(bool).reshape(2, *self.shape)


def place(annotated: Annotated, canvas: Canvas) -> Placed:
    """Resize a photo, its mask and its ignored pixels to the canvas."""
    marks = canvas.place(annotated.mask).astype(np.int8)
    if annotated.ignored.any():
        marks[canvas.place(annotated.ignored)] = IGNORED
    return Placed(canvas.place(annotated.photo), marks, np.array(annotated.mask.shape))


def place_photos(driver: Driver, canvas: Canvas) -> tuple[Callable[[int], Placed], Callable[[int], Given]]:
    """Decode this host's photos, unless the store has them. Returns the readers of both records."""
    keys = [digest(key, canvas) for key in driver.photos.pair_keys]
    missing = {kind: set(driver.missing(kind, keys)) for kind in (Placed, Given)}

    def read_and_place(index: int) -> None:
        annotated = driver.photos.read(index)
        placed = place(annotated, canvas)
        given = Given(placed.shape, np.stack([np.packbits(annotated.mask), np.packbits(annotated.ignored)]))
        for record in (placed, given):
            if index in missing[type(record)]:
                driver.store.save(keys[index], record)

    driver.each("Reading photos", read_and_place, sorted(missing[Placed] | missing[Given]))
    return driver.reader(Placed, keys), driver.reader(Given, keys)
