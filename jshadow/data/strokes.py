"""Stroke images from a paint program: white for shadow and red for the rest, on a clear layer or over the photo."""

from pathlib import Path

import cv2
import numpy as np

from jshadow.data.images import Photo, open_image, read_photo, resize, upright
from jshadow.data.masks import Mask, fit_mask
from jshadow.errors import UserError

_SAME_COLOUR = 40  # A pixel this close to the photo's is the photo's, saved again.


def read_strokes(path: Path, photo: Photo) -> tuple[Mask, Mask]:
    """The shadow strokes and the other strokes, at the photo's size."""
    image = upright(open_image(path))
    pixels = read_photo(image)
    red, green, blue = cv2.split(pixels)
    painted = np.asarray(image.convert("RGBA").getchannel("A")) > 127
    if painted.all():
        differs = np.maximum.reduce(cv2.split(cv2.absdiff(pixels, resize(photo, pixels.shape)))) > _SAME_COLOUR
        # Over the photo, its own white sky or red car is no stroke. On a black sheet there is none.
        if np.mean(cv2.max(red, cv2.max(green, blue)) < 8) < np.mean(~differs):
            painted = differs
    strokes = []
    for colour in (np.minimum(red, np.minimum(green, blue)) > 220, (red > 170) & (np.maximum(green, blue) < 90)):
        # Specks are the photo's highlights, moved a little by compression or resizing.
        _, pieces, statistics, _ = cv2.connectedComponentsWithStats((colour & painted).view(np.uint8))
        strokes.append(colour & painted & (statistics[:, cv2.CC_STAT_AREA] >= 9).take(np.asarray(pieces, int)))
    shadow, other = (fit_mask(stroke, photo.shape, path, keep_thin=True) for stroke in strokes)
    if not other.any():
        raise UserError(f"{path}: has no red stroke. Mark at least one place that is not shadow in red.")
    if strokes[0].mean() > 0.6:
        raise UserError(f"{path}: is mostly white. Draw on a transparent layer or over the photo, not on white.")
    return shadow & ~other, other
