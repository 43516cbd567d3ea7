"""From a video's high dynamic range (ITU-R BT.2100) to the colours of an ordinary photo."""

import cv2
import numpy as np
from jaxtyping import UInt16

from jshadow.io.images import Photo

PQ, HLG = 16, 18  # The transfer functions' numbers in ITU-T H.273.
_WHITE = 203  # cd/m², of a white surface, by ITU-R BT.2408.
_KNEE = 0.6  # Of white. Darker light is kept as it is, and all brighter is squeezed into the rest.
_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])


def tone_map(samples: UInt16[np.ndarray, "height width 3"], transfer: int) -> Photo:
    """8-bit BT.709 from 16-bit BT.2020."""
    signal = np.linspace(0, 1, 65536)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        light = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    light = light.astype(np.float32)[samples]
    if transfer == HLG:  # So far that is the scene's light. This is a display's, whose peak is 1,000 cd/m².
        light *= 1000 * cv2.transform(light, _LUMINANCE)[..., None] ** 0.2
    light = cv2.transform(light, _TO_BT709 / _WHITE).clip(0)
    excess = (light - _KNEE).clip(0)
    shown = light - excess + excess / (1 + excess / (1 - _KNEE))
    return cv2.convertScaleAbs(cv2.pow(shown, 1 / 2.4), alpha=255)
