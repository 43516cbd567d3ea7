"""Train and run a detector of either kind: boosted HOG, or the semantic one.

The semantic one is imported only when it is used, since Flax would add a tenth to a short run with HOG.
"""

from collections.abc import Iterable, Iterator, Sequence

from jshadow.datasets.boxes import FrameBoxes
from jshadow.errors import note
from jshadow.io.images import PhotoSource
from jshadow.objects.detector import Detector
from jshadow.objects.overlap import Detections
from jshadow.objects.scanning import detect_hog
from jshadow.objects.semantic.detector import SemanticDetector
from jshadow.objects.settings import DEFAULTS, Settings
from jshadow.objects.training import train_hog
from jshadow.parallel import Tracker, untracked


def train_detector(
    frames: Iterable[PhotoSource],
    truth: Sequence[FrameBoxes],
    settings: Settings = DEFAULTS,
    track: Tracker = untracked,
) -> Detector | SemanticDetector:
    """Learn one class of object. Whatever has no box in a frame is taken for background.

    Args:
        frames: paths or RGB arrays.
        truth: the boxes of each frame.
        settings: above all, the representation.
        track: shows progress.

    Returns:
        A detector for `detect_objects` and `save_detector`.

    Example:
        >>> from jshadow.objects import Settings, train_detector
        >>> train_detector(frames, truth, Settings(features=20, samples=100)).features
        20
    """
    is_semantic = settings.representation == "semantic"
    for name in ("features", "angle", "signed") if is_semantic else ("backbone",):
        if getattr(settings, name) != getattr(DEFAULTS, name):
            note(f"The setting `{name}` has no effect on the {settings.representation} representation.")
    if is_semantic:
        from jshadow.objects.semantic.training import train_semantic

        return train_semantic(frames, truth, settings, track)
    return train_hog(frames, truth, settings, track)


def detect_objects(
    detector: Detector | SemanticDetector,
    frames: Iterable[PhotoSource],
    threshold: float = 0.0,
    min_height: float | None = None,
    max_height: float | None = None,
) -> Iterator[Detections]:
    """Find the objects in each frame. Many frames in one call are faster than one by one.

    Args:
        detector: from `train_detector` or `load_detector`.
        frames: paths or RGB arrays.
        threshold: the least score to keep, which is β of the paper's Eq. 6.
        min_height, max_height: in pixels. By default, objects are expected at the heights seen in training. Giving
            either limit makes all heights between the limits equally likely.

    Yields:
        Each frame's `Detections`, best first.

    Example:
        >>> from jshadow.objects import detect_objects, overlap_ratio
        >>> (found,) = detect_objects(detector, frames[:1])
        >>> bool(overlap_ratio(found.boxes, truth[0].boxes)[0, 0] > 0.5)
        True
    """
    if isinstance(detector, SemanticDetector):
        from jshadow.objects.semantic.scanning import detect_semantic

        return detect_semantic(detector, frames, threshold, min_height, max_height)
    return detect_hog(detector, frames, threshold, min_height, max_height)
