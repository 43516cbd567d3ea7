"""Training views: frames that are zoomed, tilted, mirrored and shaded, and what each token should say of them."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float

from jshadow.datasets.boxes import Boxes, FrameBoxes
from jshadow.io.images import Photo
from jshadow.models.dinov2_sizes import PATCH
from jshadow.objects.overlap import box_centres, box_sizes, boxes_around
from jshadow.objects.pyramid import Octaves
from jshadow.objects.sampling import darken, random_distortions
from jshadow.objects.semantic.detector import Optics

_ZOOM = 0.25  # The most that a view's scale departs from its band's, as a logarithm.
_DISTORTION = 0.6  # As a share of that of HOG's windows.
_AIMED_SHARE = 0.8  # Of the views, which are placed round an object.
_SPREAD = 0.15  # The heat's deviation, as a share of the box's side. It is at least half a patch.
_VOTING_HEAT = 0.1  # Tokens with less learn nothing of the box.
_LARGEST_SHADOW = 8.0  # A shadow's width and length are each from one patch to this many.


class View(NamedTuple):
    """A training crop, and what each of its patches should predict."""

    pixels: Photo
    heat: Float[np.ndarray, " patches"]  # A Gaussian round each box's centre, with a peak of 1.
    heat_weights: Float[np.ndarray, " patches"]  # Zero beyond the frame, and in ignored boxes.
    boxes: Float[np.ndarray, "patches 4"]  # See `OUTPUTS`.
    box_weights: Float[np.ndarray, " patches"]


def draw_view(
    frame: Octaves,
    truth: FrameBoxes,
    optics: Optics,
    scales: Float[np.ndarray, " scales"],
    shadow_share: float,
    random: np.random.Generator,
) -> View:
    """A random crop of the frame at one of the scales, perhaps under a simulated shadow."""
    scale, aim, aspect = random.choice(scales), random.uniform(0, frame.size), 1.0
    if len(truth.boxes):
        box = truth.boxes[[random.integers(len(truth.boxes))]]
        width, height = box_sizes(box)[0]
        aspect = width / height
        if random.random() < _AIMED_SHARE:
            scale, aim = scales[np.abs(np.log(scales * height / optics.object_height)).argmin()], box_centres(box)[0]
    scale *= np.exp(random.uniform(-_ZOOM, _ZOOM))
    reach = optics.size / scale / 2
    # A view stays inside a larger frame, and a smaller frame inside the view.
    limits = np.sort([reach, frame.size - reach], axis=0)
    centre = np.clip(aim + random.uniform(-0.7, 0.7, 2) * reach, *limits)
    (distortion,) = random_distortions(random, 1, aspect, _DISTORTION)
    pixels = frame.render(centre, scale, optics.size, distortion)

    def in_view(boxes: Boxes) -> Boxes:
        centres = (box_centres(boxes) - centre) @ np.linalg.inv(distortion).T * scale + optics.size / 2
        return boxes_around(centres, box_sizes(boxes) * scale / np.linalg.norm(distortion, axis=0)) / PATCH

    places = centre + (PATCH * optics.patch_centres() - optics.size / 2) @ distortion.T / scale
    objects = in_view(truth.boxes)
    is_wanted = optics.in_band(objects)
    ignored = np.vstack([in_view(truth.ignored), objects[~is_wanted]])
    heat, boxes = _targets(optics.patch_centres(), objects[is_wanted])
    in_frame = _inside(places, np.array([[0, 0, *frame.size]]))
    weights = in_frame & ((heat > _VOTING_HEAT) | ~_inside(optics.patch_centres(), ignored))
    pixels = _cast_shadows(pixels, random) if random.random() < shadow_share else pixels
    numbers = (heat, weights, boxes, heat * (heat > _VOTING_HEAT) * in_frame)
    return View(pixels, *(part.astype(np.float32) for part in numbers))


def _inside(points: Float[np.ndarray, "n 2"], boxes: Boxes) -> Bool[np.ndarray, " n"]:
    return np.any(np.all((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:]), axis=2), axis=1)


def _targets(
    points: Float[np.ndarray, "n 2"], boxes: Boxes
) -> tuple[Float[np.ndarray, " n"], Float[np.ndarray, "n 4"]]:
    """Each point's heat, and its hottest box."""
    if not len(boxes):
        return np.zeros(len(points)), np.zeros((len(points), 4))
    centres, sizes = box_centres(boxes), box_sizes(boxes)
    heats = np.exp(-0.5 * np.square((centres - points[:, None]) / np.maximum(_SPREAD * sizes, 0.5)).sum(axis=2))
    hottest = heats.argmax(axis=1)
    return heats.max(axis=1), np.hstack([(centres[hottest] - points) / sizes[hottest], np.log(sizes[hottest])])


def _cast_shadows(pixels: Photo, random: np.random.Generator) -> Photo:
    """Dapples or streaks, as of leaves and fences: smooth noise, stretched, turned and cut at a random level."""
    height, width = pixels.shape[:2]
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 180), 1)
    to_noise = turn / (PATCH * _LARGEST_SHADOW ** random.random((2, 1)))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    noise = random.standard_normal((32, 32), np.float32)
    field = cv2.warpAffine(noise, to_noise, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)
    shade = np.clip(0.5 + (field - random.uniform(0, 0.8)) * random.uniform(2, 16), 0, 1)
    return darken(pixels, shade, random.uniform(0.3, 0.7))
