"""Keep a video's masks from flickering.

Each pixel's probability is a running mean that follows the camera. The mean starts afresh wherever the picture itself
has changed, as it does under a moving shadow, so nothing trails.
"""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jshadow.detection.predictors import Probability
from jshadow.io.images import Photo, fit_within, resize

Plane = Float[np.ndarray, "rows columns"]
Motion = Float[np.ndarray, "2 3"]  # From a pixel's x and y to those that it had in the previous frame.

MOTION_SIDE = 512  # The longer side at which motion and change are measured.
MEMORY_FRAMES = 12
CHANGE = (0.025, 0.07)  # Of log-brightness. Below the first it is noise; above the second, another surface or light.
REVERSAL = (0.6, 0.9)  # Of the probability. From the second on, the past is dropped.
RELUCTANCE = 0.15  # How far a probability is pulled towards the side of the threshold that it was on.
LEAST_UNCHANGED_SHARE = 0.5  # With less, the frame follows a cut.
_LEAST_FLOW_SIDE, _FLOW_SPACING = 64, 16  # Pixels.


class Memory(NamedTuple):
    """What is carried from one frame to the next."""

    grey: UInt8[np.ndarray, "rows columns"]  # Small.
    frames: Plane  # Small. How many frames each pixel's mean spans.
    mean: Probability
    shown: Probability  # The mean, after the pull.


def steady(memory: Memory | None, frame: Photo, probability: Probability, threshold: float) -> Memory:
    """The memory after this frame, given the frame's own `probability`. Its `shown` is the steadied probability."""
    small = tuple(max(side, _LEAST_FLOW_SIDE) for side in fit_within(frame.shape, min(MOTION_SIDE, max(frame.shape))))
    grey = resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), small)
    fresh = Memory(grey, np.ones(small, np.float32), probability, probability)
    if memory is None or memory.mean.shape != probability.shape:
        return fresh
    motion = _camera_motion(grey, memory.grey)
    trust = _unchanged(grey, _follow(memory.grey, motion))
    if trust.mean() < LEAST_UNCHANGED_SHARE:
        return fresh
    frames = 1 + trust * np.minimum(_follow(memory.frames, motion), MEMORY_FRAMES - 1)

    motion = _enlarged(motion, small, probability.shape)
    earlier = _follow(memory.mean, motion, cv2.INTER_CUBIC)  # Bilinear steps would blur it more with every frame.
    news = probability - earlier
    # A faint shadow can move without the picture changing much, but the detector then changes its mind outright.
    weight = np.maximum(resize(1 / frames, probability.shape), _ramp(np.abs(news), *REVERSAL))
    mean = (earlier + weight * news).clip(0, 1)
    side = np.where(_follow(memory.shown, motion) > threshold, np.float32(1), np.float32(-1))
    # The pull fades towards 0 and 1, so that the result stays a probability.
    pull = side * resize(4 * RELUCTANCE * trust, probability.shape) * mean * (1 - mean)
    return Memory(grey, frames, mean, mean + pull)


def _camera_motion(grey: UInt8[np.ndarray, "rows columns"], earlier: UInt8[np.ndarray, "rows columns"]) -> Motion:
    """The affine map that fits most of the optical flow. The flow itself would half follow a shadow, and smear it."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST).calc(grey, earlier, None)  # type: ignore[call-overload]
    rows, columns = np.mgrid[: grey.shape[0] : _FLOW_SPACING, : grey.shape[1] : _FLOW_SPACING].reshape(2, -1)
    places = np.column_stack([columns, rows]).astype(np.float32)
    motion, _ = cv2.estimateAffine2D(places, places + flow[rows, columns], ransacReprojThreshold=0.5)
    return np.eye(2, 3) if motion is None else motion


def _enlarged(motion: Motion, small: tuple[int, ...], shape: tuple[int, ...]) -> Motion:
    """The same motion, in a picture of another size."""
    x, y = shape[1] / small[1], shape[0] / small[0]
    enlarge = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return (enlarge @ np.vstack([motion, [0, 0, 1]]) @ np.linalg.inv(enlarge))[:2]


def _follow(plane: np.ndarray, motion: Motion, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A plane of the previous frame, moved onto this one."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, motion, plane.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _unchanged(grey: UInt8[np.ndarray, "rows columns"], earlier: UInt8[np.ndarray, "rows columns"]) -> Plane:
    """1 where two aligned frames differ only by noise, falling to 0 at and beside a real change."""
    now, before = (np.log(cv2.GaussianBlur(plane.astype(np.float32), (0, 0), 1.5) + 30) for plane in (grey, earlier))
    change = cv2.dilate(np.abs(now - before), np.ones((3, 3), np.uint8))
    return 1 - _ramp(change, *CHANGE)


def _ramp(values: Plane, low: float, high: float) -> Plane:
    return ((values - low) / (high - low)).clip(0, 1)
