"""The semantic detector applied to frames, in overlapping views of one size."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8

from jshadow import devices, lssvm
from jshadow.cpu import WIDE_VECTORS
from jshadow.io.images import PhotoSource, read_photo
from jshadow.models.dinov2 import Dinov2, load_dinov2
from jshadow.models.dinov2_sizes import PATCH
from jshadow.objects.overlap import Detections, box_sizes, boxes_around, suppress, within_frame
from jshadow.objects.pyramid import Octaves
from jshadow.objects.semantic.detector import SemanticDetector
from jshadow.objects.semantic.tokens import tokens_of
from jshadow.objects.sizes import check_enlargement, height_range, scanned_range
from jshadow.parallel import thread_map

_FAINTEST = -4.0  # Tokens that score less are background, whatever the threshold.
_SUPPRESSING_OVERLAP = 0.45
_VIEW_OVERLAP = 0.4  # Of a view's side, so that an object at the rim of one lies well inside the next.
_HEIGHT_SLACK = 1.1  # By this factor a box may miss the heights that were asked for.


def detect_semantic(
    detector: SemanticDetector,
    frames: Iterable[PhotoSource],
    threshold: float,
    min_height: float | None,
    max_height: float | None,
) -> Iterator[Detections]:
    """`detect_objects` for a semantic detector."""
    optics = detector.optics
    backbone = devices.for_threads(load_dinov2(detector.backbone, expected=detector.backbone_digest))
    model = jax.device_put(lssvm.Model(detector.coefficients, detector.bias))  # type: ignore[arg-type]
    low, high = scanned_range(detector.heights, min_height, max_height)
    learned_sizes = min_height is None and max_height is None

    def detect_in_view(frame: Octaves, scale: float, across: np.ndarray, down: np.ndarray) -> Detections:
        centre, start, stop = np.transpose([across, down])
        outputs = np.asarray(_outputs(backbone, model, frame.render(centre, scale, optics.size)), float)
        sizes = np.exp(outputs[:, 3:].clip(-3, 6))
        boxes = boxes_around(optics.patch_centres() + outputs[:, 1:3] * sizes, sizes)
        corner = centre - optics.size / scale / 2
        places = corner + PATCH * optics.patch_centres() / scale
        is_kept = (
            (outputs[:, 0] > _FAINTEST) & ((places >= start) & (places < stop)).all(axis=1) & optics.in_band(boxes)
        )
        return Detections(np.tile(corner, 2) + PATCH * boxes / scale, outputs[:, 0]).select(is_kept)

    def detect(source: PhotoSource) -> Detections:
        photo = read_photo(source)
        top = height_range(detector.heights)[1] if learned_sizes else max(low, min(high, len(photo)))
        scales = optics.scales(low, top)
        check_enlargement(photo.shape[1::-1], scales[0], low)
        frame = Octaves.of(photo, scales[0])
        found = Detections.join(
            detect_in_view(frame, scale, *spans)
            for scale in scales
            for spans in product(*map(_spans, frame.size, optics.size / scale))
        )
        boxes, scores = within_frame(suppress(found, threshold, _SUPPRESSING_OVERLAP), frame.size)
        heights = box_sizes(boxes)[:, 1]
        is_asked = learned_sizes | ((heights * _HEIGHT_SLACK >= low) & (heights <= high * _HEIGHT_SLACK))
        return Detections(boxes, scores).select(is_asked)

    return thread_map(detect, frames)


def _spans(length: float, view: float) -> Float[np.ndarray, "views 3"]:
    """Along one side of a frame: each view's centre, and the start and stop of the part that it answers for."""
    count = 1 + max(0, int(np.ceil((length - view) / (view * (1 - _VIEW_OVERLAP)))))
    centres = np.linspace(view / 2, length - view / 2, count) if count > 1 else np.array([length / 2])
    borders = np.concatenate([[0], (centres[1:] + centres[:-1]) / 2, [length]])
    return np.column_stack([centres, borders[:-1], borders[1:]])


@partial(jax.jit, compiler_options=WIDE_VECTORS)
def _outputs(backbone: Dinov2, model: lssvm.Model, view: UInt8[Array, "height width 3"]) -> Float[Array, "patches 5"]:
    return lssvm.predict(model, tokens_of(backbone, view))
