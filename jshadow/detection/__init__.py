"""A trained model applied to photos of any size."""

from jshadow.detection.detector import Detector

__all__ = ["Detector"]
