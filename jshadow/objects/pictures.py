"""What the commands draw: intrinsic images and detections."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jshadow.io.images import Photo
from jshadow.objects.intrinsic import intrinsic_image, well_exposed
from jshadow.objects.overlap import Detections

_CHUNK = 2**18  # Pixels. Photos of all sizes then share one compiled program.
_CYAN = (0, 255, 255)


def intrinsic_photo(photo: Photo, angle: float, linear: bool = False) -> Float[np.ndarray, "height width"]:
    """`intrinsic_image` of a photo of any size, with NaN where it is black or clipped."""
    pixels = photo.reshape(-1, 3)
    result = np.empty(len(pixels), np.float32)
    for start in range(0, len(pixels), _CHUNK):
        part = pixels[start : start + _CHUNK]
        padded = np.pad(part, ((0, _CHUNK - len(part)), (0, 0)))
        values = np.asarray(intrinsic_image(padded.astype(np.float32) if linear else padded, angle))
        result[start : start + _CHUNK] = np.where(well_exposed(part), values[: len(part)], np.nan)
    return result.reshape(photo.shape[:2])


def stretch_intrinsic(intrinsic: Float[np.ndarray, "height width"]) -> UInt8[np.ndarray, "height width"]:
    """For viewing: log I from its 1st to its 99th percentile, with the median where it is unknown."""
    logs = np.log(intrinsic)
    known = logs[np.isfinite(logs)]
    sample = known[:: len(known) // _CHUNK + 1] if len(known) else np.zeros(1)
    low, middle, high = np.percentile(sample, [1, 50, 99]).tolist()
    # The floor keeps the rounding errors of a flat picture from filling the range.
    gain = 255 / max(high - low, 0.1)
    return ((np.nan_to_num(logs, nan=middle) - (low + high) / 2) * gain + 128).clip(0, 255).astype(np.uint8)


def draw_detections(frame: Photo, detections: Detections) -> Photo:
    """A copy with each box and its score, in cyan as in the paper's Fig. 3."""
    drawn = frame.copy()
    width = max(1, round(max(frame.shape) / 500))
    for box, score in zip(detections.boxes.round().astype(int).tolist(), detections.scores, strict=True):
        cv2.rectangle(drawn, box[:2], box[2:], _CYAN, width + 1)
        corner = box[0] + 4 * width, box[1] + 14 * width
        cv2.putText(drawn, f"{score:.1f}", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * width, _CYAN, width, cv2.LINE_AA)
    return drawn
