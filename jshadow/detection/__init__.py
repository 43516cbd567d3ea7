"""A trained model applied to photos of any size."""

from jshadow.detection.detector import Detector
from jshadow.detection.folder import write_masks
from jshadow.detection.function import shadow_function

__all__ = ["Detector", "shadow_function", "write_masks"]
