"""From samples of any depth to 8 bits. Cameras and satellites put 8 to 16 bits into 16, or floats, and seldom say."""

import numpy as np
from jaxtyping import Shaped, UInt8

from jshadow.errors import UserError, note

Samples = Shaped[np.ndarray, "..."]

OVERSHOOT = 1.5  # Resampling and highlights take floats somewhat past their white.
_BRIGHT = 99  # The percentile that stands for the brightest, so that glints and hot pixels do not count.
_LEAST_COUNTED_WHITE = 16  # Floats that reach no higher than this may be radiance as well as counts.
_SATURATED = 65535


def to_eight_bits(samples: Samples, white: float) -> UInt8[np.ndarray, "..."]:
    """What is brighter than `white` is white, and what is no number is black."""
    scaled = np.nan_to_num(samples * np.float32(255 / white), copy=False, posinf=0)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def find_white(samples: Samples) -> int:
    """The least usual range that holds nearly all of these samples of a picture. A note says which."""
    samples = samples[np.isfinite(samples)]
    lit = samples[(samples > 0) & (samples != _SATURATED)]
    if not len(lit) and (samples < 0).any():
        raise UserError("has no positive sample, as radar in decibels has none. Scale its samples to 0–1.")
    if samples.dtype.kind != "f" and (not len(lit) or np.mean(lit % 257 == 0) > 0.9):  # Stretched from 8 bits.
        white = _SATURATED
    else:
        white = _full_scale(float(np.percentile(lit, _BRIGHT)) if len(lit) else 0, samples.dtype.kind == "f")
    note(f"Some {samples.dtype.name} pictures are read with {white} as white. `white=` gives another level.")
    return white


def check_white(white: float | None) -> float | None:
    """The level that the user has given, if it can be one."""
    if white is not None and not 0 < white < np.inf:
        raise UserError(f"`white=` takes a positive level, not {white:g}.")
    return white


def _full_scale(high: float, is_float: bool) -> int:
    if is_float and high <= OVERSHOOT:
        return 1
    if (is_float and high < _LEAST_COUNTED_WHITE) or not high <= _SATURATED:
        raise UserError(f"its samples reach {high:g}, so its white is unknown. Give `white=`, or scale them to 0–1.")
    bits = 8 if is_float and high <= 255 * OVERSHOOT else max(int(high).bit_length(), 8)
    return 2**bits - 1
