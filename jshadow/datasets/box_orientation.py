"""Boxes on photos with an EXIF rotation, which some labelling tools apply and others ignore."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from jshadow.datasets.boxes import Annotation, in_pixels
from jshadow.errors import UserError
from jshadow.formats.boxes.entries import Boxes, FrameBoxes, Size
from jshadow.io.decoding import read_header
from jshadow.io.images import turned_shape
from jshadow.parallel import thread_map

DrawnOn = Literal["shown", "stored"]

_SLACK = 2  # Pixels by which a box may overhang its photo.


def upright_boxes(
    annotations: Sequence[Annotation], photos: Sequence[Path], drawn_on: DrawnOn | None = None
) -> list[FrameBoxes]:
    """The boxes on the photos as they are shown. A photo that could be either way follows the others, if they agree."""
    headers = list(thread_map(read_header, photos))
    ways = [drawn_on or _way(annotation, *header) for annotation, header in zip(annotations, headers, strict=True)]
    known = set(ways) - {None}
    upright = []
    for photo, annotation, (shape, orientation), way in zip(photos, annotations, headers, ways, strict=True):
        frame = annotation.frame
        if way is None and orientation != 1 and np.vstack(frame).size and len(known) != 1:
            raise UserError(
                f"{photo}: has an EXIF rotation, and nothing shows whether its boxes were drawn with or without it. "
                "Pass --boxes-on shown if the labelling tool showed the photo upright, or else --boxes-on stored."
            )
        is_stored = way == "stored" or (way is None and known == {"stored"})
        frame = in_pixels(annotation, (shape if is_stored else turned_shape(shape, orientation))[::-1])
        upright.append(FrameBoxes(*(turn_boxes(boxes, shape, orientation) for boxes in frame)) if is_stored else frame)
    return upright


def turn_boxes(boxes: Boxes, shape: tuple[int, int], orientation: int) -> Boxes:
    """What `images.turn` does to the pixels of a picture of this height and width."""
    corners = boxes.reshape(-1, 2, 2)[..., ::-1] if orientation >= 5 else boxes.reshape(-1, 2, 2)
    is_mirrored = [orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)]
    corners = np.where(is_mirrored, np.array(turned_shape(shape, orientation)[::-1]) - corners, corners)
    return np.sort(corners, axis=1).reshape(-1, 4)


def _way(annotation: Annotation, shape: tuple[int, int], orientation: int) -> DrawnOn | None:
    """By the size that the annotation states, or else by where the boxes have room. Shares fit either way."""
    frame, stated = annotation.frame, annotation.size
    sizes: dict[DrawnOn, Size] = {"stored": shape[::-1], "shown": turned_shape(shape, orientation)[::-1]}
    reach = np.vstack(frame)[:, 2:].max(axis=0, initial=0)
    roomy = [way for way, size in sizes.items() if (reach <= np.add(size, _SLACK)).all()]
    for fitting in (roomy, [way for way, size in sizes.items() if size == stated]):
        if len(fitting) == 1:
            return fitting[0]
    return None
