"""Boxes round objects, in the formats of labelling tools and tracking benchmarks."""

from jshadow.formats.boxes.entries import Boxes, FrameBoxes, Size

__all__ = ["Boxes", "FrameBoxes", "Size"]
