"""Training windows: distorted copies of the objects, and background that is random or hard."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from jshadow.datasets.boxes import Boxes, FrameBoxes
from jshadow.errors import UserError
from jshadow.io.images import Photo
from jshadow.objects.detector import Detector
from jshadow.objects.overlap import Detections, box_centres, box_sizes, boxes_around, overlap_ratio, share_inside
from jshadow.objects.pyramid import Octaves, Window
from jshadow.objects.scanning import scan
from jshadow.parallel import Tracker, untracked

_BACKGROUND_OVERLAP = 0.3  # A window that overlaps every object by less is background.
_TILT = 25.0  # Degrees, for a square object. A longer one is tilted less.
_STRETCH = 0.15
_SKY_TINT = np.array([0.92, 1.0, 1.12], np.float32)
_MINED_FRAMES = 96
_DRAWS = 20  # Random windows tried for each one wanted.


class Crops(NamedTuple):
    """Training windows, and the frame that each was cut from."""

    pixels: UInt8[np.ndarray, "crops height width 3"]
    frames: Int[np.ndarray, " crops"]


@dataclass
class Sampler:
    """Cuts windows of objects and of background from the training frames."""

    frames: Sequence[Octaves]
    truth: Sequence[FrameBoxes]
    window: Window
    min_height: float
    shadow_share: float
    random: np.random.Generator

    def objects(self, count: int, jitter: float) -> tuple[Crops, Float[np.ndarray, "count 4"]]:
        """Copies shifted by up to `jitter` window pixels, and the corrections that give back their boxes."""
        boxes = np.concatenate([frame.boxes for frame in self.truth])
        owners = np.repeat(np.arange(len(self.truth)), [len(frame.boxes) for frame in self.truth])
        chosen = np.resize(self.random.permutation(len(boxes)), count)
        boxes, size = boxes[chosen], np.array(self.window)

        zoom, *shift = self.random.uniform(-1, 1, (3, count))
        scales = size[1] / box_sizes(boxes)[:, 1] * np.exp(0.03 * jitter * zoom)
        distortions = self._distortions(count)
        shifts = jitter * np.transpose(shift)  # Where the object's centre lands in the window.
        centres = box_centres(boxes) - np.einsum("nij,nj->ni", distortions, shifts) / scales[:, None]
        sizes = box_sizes(boxes) * scales[:, None] / np.linalg.norm(distortions, axis=1)
        corrections = np.hstack([shifts / size, np.log(sizes / size)])
        return self._crop(owners[chosen], centres, scales, distortions), corrections

    def random_background(self, count: int) -> Crops:
        """Windows of random place and size that show no object."""
        owners, boxes = [], []
        draws = -(-_DRAWS * count // len(self.frames))
        for index, frame in enumerate(self.frames):
            largest = (frame.size / self.window).min()
            zooms = np.geomspace(min(self.min_height / self.window.object_height, largest), largest, draws)
            sizes = zooms[:, None] * self.window
            drawn = boxes_around(sizes / 2 + self.random.random((draws, 2)) * (frame.size - sizes), sizes)
            boxes.append(drawn[self._is_background(index, drawn)])
            owners += [index] * len(boxes[-1])
        if not owners:
            raise UserError("the boxes leave no background to learn from. Add frames with no object.")
        chosen = np.resize(self.random.permutation(len(owners)), count)
        # Distorted like the objects, or a tilted edge would itself be the sign of an object.
        return self._crop_boxes(np.array(owners)[chosen], np.concatenate(boxes)[chosen], strength=1)

    def hard_background(self, detector: Detector, count: int, track: Tracker = untracked) -> Crops:
        """Up to `count` of the detector's most confident mistakes."""
        chosen = self.random.permutation(len(self.frames))[:_MINED_FRAMES]
        scanned = scan(detector, (self.frames[index] for index in chosen), self.min_height, np.inf, True)
        mistakes = [
            found.select(self._is_background(index, found.boxes))
            for (_, found), index in zip(track(scanned, "Mining mistakes", len(chosen)), chosen, strict=True)
        ]
        owners = np.repeat(chosen, [len(found.scores) for found in mistakes])
        boxes, scores = Detections.join(mistakes)
        worst = np.argsort(-scores, kind="stable")[:count]
        return self._crop_boxes(owners[worst], boxes[worst], strength=0)

    def _is_background(self, frame: int, boxes: Boxes) -> Bool[np.ndarray, " boxes"]:
        objects, ignored = self.truth[frame]
        apart = (overlap_ratio(boxes, np.vstack([objects, ignored])) < _BACKGROUND_OVERLAP).all(axis=1)
        return np.asarray(apart & (share_inside(boxes, ignored) < 0.5).all(axis=1))

    def _distortions(self, count: int, strength: float = 1.0) -> Float[np.ndarray, "count 2 2"]:
        return random_distortions(self.random, count, self.window.object_width / self.window.object_height, strength)

    def _crop_boxes(self, owners: Int[np.ndarray, " boxes"], boxes: Boxes, strength: float) -> Crops:
        scales = self.window.object_height / box_sizes(boxes)[:, 1]
        return self._crop(owners, box_centres(boxes), scales, self._distortions(len(boxes), strength))

    def _crop(
        self,
        owners: Int[np.ndarray, " crops"],
        centres: Float[np.ndarray, "crops 2"],
        scales: Float[np.ndarray, " crops"],
        distortions: Float[np.ndarray, "crops 2 2"],
    ) -> Crops:
        crops = []
        for owner, centre, scale, distortion in zip(owners, centres, scales, distortions, strict=True):
            crop = self.frames[owner].view(centre, scale, self.window.cells, distortion)
            crops.append(self._shade(crop) if self.random.random() < self.shadow_share else crop)
        return Crops(np.array(crops), owners)

    def _shade(self, crop: Photo) -> Photo:
        """Simulated shadows: bluish blobs of random size, depth and softness."""
        height, width = crop.shape[:2]
        noise = self.random.standard_normal((self.random.integers(2, 7),) * 2, np.float32)
        blobs = cv2.resize(noise, (max(height, width),) * 2, interpolation=cv2.INTER_CUBIC)[:height, :width]
        shade = np.clip(0.5 + blobs * self.random.uniform(1, 8), 0, 1)
        return darken(crop, shade, self.random.uniform(0.4, 0.8))


def random_distortions(
    random: np.random.Generator, count: int, aspect: float, strength: float
) -> Float[np.ndarray, "count 2 2"]:
    """Mirrorings, stretches and tilts, for objects with this ratio of width to height."""
    stretch, tilt = random.uniform(-strength, strength, (2, count))
    width = np.exp(_STRETCH * stretch) * random.choice([-1, 1], count)
    tilt = np.deg2rad(_TILT * min(aspect, 1 / aspect) * tilt)
    cos, sin = np.cos(tilt), np.sin(tilt)
    return np.column_stack([width * cos, -sin, width * sin, cos]).reshape(count, 2, 2)


def darken(pixels: Photo, shade: Float[np.ndarray, "height width"], brightness: float) -> Photo:
    """Where `shade` is 1, only bluish skylight of this brightness is left."""
    gains = cv2.merge([1 + shade * (gain - 1) for gain in brightness * _SKY_TINT])
    return cv2.multiply(pixels, gains, dtype=cv2.CV_8U)
