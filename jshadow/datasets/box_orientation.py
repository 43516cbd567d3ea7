"""Boxes on photos with an EXIF rotation, which some labelling tools apply and others ignore."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from jshadow.datasets.boxes import BoxedFrame, Boxes, FrameBoxes
from jshadow.errors import UserError
from jshadow.io.decoding import read_header
from jshadow.io.images import Size, turned_shape
from jshadow.parallel import thread_map

DrawnOn = Literal["shown", "stored"]

_SLACK = 2  # Pixels by which a box may overhang its photo.


def upright_boxes(
    frames: Sequence[BoxedFrame], photos: Sequence[Path], drawn_on: DrawnOn | None = None
) -> list[FrameBoxes]:
    """The boxes on the photos as they are shown. A photo that could be either way follows the others, if they agree."""
    headers = list(thread_map(read_header, photos))
    ways = [drawn_on or _way(boxed, *header) for boxed, header in zip(frames, headers, strict=True)]
    known = set(ways) - {None}
    upright = []
    for photo, boxed, (shape, orientation), way in zip(photos, frames, headers, ways, strict=True):
        if way is None and orientation != 1 and np.vstack(boxed.frame).size and len(known) != 1:
            raise UserError(
                f"{photo}: has an EXIF rotation, and nothing shows whether its boxes were drawn with or without it. "
                "Pass `drawn_on=shown` if the labelling tool showed the photo upright, or else `drawn_on=stored`."
            )
        is_stored = way == "stored" or (way is None and known == {"stored"})
        frame = boxed.in_pixels(shape if is_stored else turned_shape(shape, orientation))
        upright.append(FrameBoxes(*(turn_boxes(boxes, shape, orientation) for boxes in frame)) if is_stored else frame)
    return upright


def turn_boxes(boxes: Boxes, shape: Size, orientation: int) -> Boxes:
    """What `images.turn` does to the pixels of a picture of this height and width."""
    corners = boxes.reshape(-1, 2, 2)[..., ::-1] if orientation >= 5 else boxes.reshape(-1, 2, 2)
    is_mirrored = [orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)]
    corners = np.where(is_mirrored, np.array(turned_shape(shape, orientation)[::-1]) - corners, corners)
    return np.sort(corners, axis=1).reshape(-1, 4)


def _way(boxed: BoxedFrame, shape: Size, orientation: int) -> DrawnOn | None:
    """By the size that the annotation states, or else by where the boxes have room. Shares fit either way."""
    frame, stated = boxed.frame, boxed.annotation.size
    sizes: dict[DrawnOn, Size] = {"stored": shape, "shown": turned_shape(shape, orientation)}
    reach = np.vstack(frame)[:, 2:].max(axis=0, initial=0)
    roomy = [way for way, size in sizes.items() if (reach <= np.add(size[::-1], _SLACK)).all()]
    for fitting in (roomy, [way for way, size in sizes.items() if size == stated]):
        if len(fitting) == 1:
            return fitting[0]
    return None
