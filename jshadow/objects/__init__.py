"""Objects under cast shadows, after Scandaliaris, Villamizar and Sanfeliu (ICPR 2010)."""

from jshadow.datasets.boxes import FrameBoxes, read_boxes
from jshadow.objects.angle import AngleEstimate, estimate_angle
from jshadow.objects.detecting import detect_objects, train_detector
from jshadow.objects.detector import Detector
from jshadow.objects.evaluation import Evaluation, evaluate_detections
from jshadow.objects.footage import Footage
from jshadow.objects.found_files import write_detections
from jshadow.objects.hog import DenseHog, dense_hog, hog_descriptors
from jshadow.objects.intrinsic import intrinsic_image, log_chromaticity, well_exposed
from jshadow.objects.intrinsic_files import write_intrinsic_images
from jshadow.objects.model_file import load_detector, save_detector
from jshadow.objects.overlap import Detections, overlap_ratio, suppress
from jshadow.objects.semantic.detector import SemanticDetector
from jshadow.objects.settings import Settings

__all__ = [
    "AngleEstimate",
    "DenseHog",
    "Detections",
    "Detector",
    "Evaluation",
    "Footage",
    "FrameBoxes",
    "SemanticDetector",
    "Settings",
    "dense_hog",
    "detect_objects",
    "estimate_angle",
    "evaluate_detections",
    "hog_descriptors",
    "intrinsic_image",
    "load_detector",
    "log_chromaticity",
    "overlap_ratio",
    "read_boxes",
    "save_detector",
    "suppress",
    "train_detector",
    "well_exposed",
    "write_detections",
    "write_intrinsic_images",
]
