"""Masks as annotation tools export them: COCO, LabelMe, YOLO and Label Studio."""
