"""Boxes round objects, in the formats of labelling tools and tracking benchmarks."""

from jshadow.data.boxes.entries import Boxes, FrameBoxes, Size
from jshadow.data.boxes.reading import coco_results, read_annotations, read_boxes, read_coco_ids

__all__ = ["Boxes", "FrameBoxes", "Size", "coco_results", "read_annotations", "read_boxes", "read_coco_ids"]
