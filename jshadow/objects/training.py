"""Train a detector: boost, mine the mistakes, and boost again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Float, UInt8

from jshadow.data.boxes import FrameBoxes
from jshadow.data.images import PhotoSource, read_photo
from jshadow.errors import UserError
from jshadow.objects.angle import NoColourError, estimate_angle
from jshadow.objects.boosting import Samples, boost
from jshadow.objects.detector import Detector, smallest_height
from jshadow.objects.hog import BINS, KINDS, DenseHog, Representation, dense_hog, kind_channels
from jshadow.objects.overlap import box_sizes
from jshadow.objects.pyramid import Octaves, Window
from jshadow.objects.refinement import fit_refinement
from jshadow.objects.sampling import Sampler
from jshadow.parallel import Tracker, thread_map, untracked

MAX_FRAME_BYTES = 4 * 2**30
MAX_SAMPLES = 30_000
MAX_FEATURES = 5000
MAX_ELONGATION = 8
MIN_SIDE = 8

_DRAFTS = (24, 64)  # Features of the detectors whose mistakes are mined.
_CANDIDATES = 16
_MINED_SHARE = 0.4  # Of the background, replaced after each draft.
_JITTER = 2.0  # Half the stride: the furthest that an object can be from a window.
_REFINEMENT_JITTER = 4.5
_POLARITY = 0.04  # The share of contrast that objects have in common: 0.11 for a face, 0.01 for pedestrians.
_REJECTION = 4.0  # A window is dropped once this many typical features have voted fully against it.
_ANGLE_FRAMES = 24
_CHUNK = 100


@dataclass(frozen=True)
class Settings:
    representation: Representation = "fused"
    features: int = 200
    samples: int = 3000  # Copies of the objects. Twice as many background windows go with them.
    angle: float | None = None  # θ in degrees. Estimated from the frames by default.
    signed: bool | None = None  # Bins over 360° or 180°. By default, chosen from the objects.
    shadow_share: float = 0.6  # Of the training windows, which get a simulated shadow.
    seed: int = 0

    def __post_init__(self) -> None:
        if self.representation not in KINDS:
            raise UserError(f"the representation is one of {', '.join(KINDS)}, not {self.representation!r}.")
        if self.angle is not None and not np.isfinite(self.angle):
            raise UserError(f"the angle must be a number of degrees, not {self.angle}.")
        for name, low, high in (("features", 1, MAX_FEATURES), ("samples", 10, MAX_SAMPLES), ("shadow_share", 0, 1)):
            if not low <= getattr(self, name) <= high:
                raise UserError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")


def train_detector(
    frames: Iterable[PhotoSource],
    truth: Sequence[FrameBoxes],
    settings: Settings = Settings(),
    track: Tracker = untracked,
) -> Detector:
    """Learn one class of object. Whatever has no box in a frame is taken for background."""
    window, heights = _measure_objects(truth)
    min_height = smallest_height(heights)
    octaves, angle = _load(frames, len(truth), window.object_height / min_height, settings, track)
    random = np.random.default_rng(settings.seed)
    sampler = Sampler(octaves, truth, window, min_height, settings.shadow_share, random)
    kinds = kind_channels(settings.representation)

    objects, _ = sampler.objects(settings.samples, _JITTER)
    pixels, owners = map(np.concatenate, zip(objects, sampler.random_background(2 * settings.samples), strict=True))
    is_object = np.arange(len(pixels)) < settings.samples
    no_refinement = np.zeros((np.prod(window.cells) * BINS + 1, 4), np.float32)

    signed = _keeps_polarity(objects.pixels) if settings.signed is None else settings.signed

    def fit(features: int, candidates: int) -> tuple[Detector, Float[np.ndarray, " samples"]]:
        hog = describe(pixels, settings.representation, angle, signed)
        samples = Samples(*jax.device_put((*hog, is_object, owners)))
        del hog
        weak, scores = boost(samples, kinds, features, random, candidates, track)
        rejection = -_REJECTION * float(np.abs(weak.confidences).max(axis=1).mean())
        parts = settings.representation, angle, signed, window, weak, no_refinement, heights, rejection
        return Detector(*parts), scores

    for features in _DRAFTS:
        draft, scores = fit(min(features, settings.features), _CANDIDATES // 2)
        hard = sampler.hard_background(draft, int(_MINED_SHARE * 2 * settings.samples), track)
        if len(hard.frames):
            easiest = np.argsort(np.where(is_object, np.inf, scores))[: len(hard.frames)]
            pixels[easiest], owners[easiest] = hard
    detector, _ = fit(settings.features, _CANDIDATES)

    shifted, corrections = sampler.objects(settings.samples, _REFINEMENT_JITTER)
    roots = describe(shifted.pixels, settings.representation, angle, signed).roots[0]
    return replace(detector, refinement=fit_refinement(np.moveaxis(np.asarray(roots), -1, 0), corrections))


def describe(
    crops: UInt8[np.ndarray, "samples height width 3"], representation: Representation, angle: float, signed: bool
) -> DenseHog:
    """The crops' descriptors with the samples last, in chunks of one size."""

    def chunk(start: int) -> list[np.ndarray]:
        hog = dense_hog(crops.take(range(start, start + _CHUNK), 0, mode="clip"), representation, angle, signed)
        return [np.moveaxis(np.asarray(part)[: len(crops) - start], 0, -1).copy() for part in hog]

    chunks = thread_map(chunk, range(0, len(crops), _CHUNK))
    return DenseHog._make(np.concatenate(parts, axis=-1) for parts in zip(*chunks, strict=True))


def _keeps_polarity(objects: UInt8[np.ndarray, "samples height width 3"]) -> bool:
    """Whether edges are bright on the same side in most objects: so in a face, but not in clothes."""
    roots = describe(objects[:500], "gray", 0.0, signed=True).roots[0, 2:-2, 2:-2]
    contrasts = roots[:, :, : BINS // 2] - roots[:, :, BINS // 2 :]
    return bool((contrasts.mean(axis=-1) ** 2).mean() > _POLARITY * (contrasts**2).mean())


def _measure_objects(truth: Sequence[FrameBoxes]) -> tuple[Window, Float[np.ndarray, " quantiles"]]:
    sizes = box_sizes(np.vstack([np.empty((0, 4)), *(frame.boxes for frame in truth)]))
    if not len(sizes):
        raise UserError("there are no boxes to learn from.")
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise UserError("a box must be (left, top, right, bottom), with a positive width and height.")
    aspect = float(np.median(sizes[:, 0] / sizes[:, 1]))
    if max(aspect, 1 / aspect) > MAX_ELONGATION or np.median(sizes.max(axis=1)) < MIN_SIDE:
        width, height = np.median(sizes, axis=0)
        raise UserError(
            f"the typical box is {width:.3g}×{height:.3g} pixels. It must be at least {MIN_SIDE} pixels "
            f"long, and at most {MAX_ELONGATION} times as long as it is broad."
        )
    return Window.for_aspect(aspect), np.quantile(sizes[:, 1], (np.arange(100) + 0.5) / 100)


def _load(
    frames: Iterable[PhotoSource], count: int, largest_scale: float, settings: Settings, track: Tracker
) -> tuple[list[Octaves], float]:
    """The frames, no larger than scanning needs them, and the camera's angle."""
    octaves, held = [], 0
    for photo in track(thread_map(read_photo, frames), "Reading frames", count):
        octaves.append(Octaves(photo, largest_scale))
        if (held := held + octaves[-1].nbytes) > MAX_FRAME_BYTES:
            raise UserError(
                f"only {len(octaves) - 1} of the {count} frames fit in {MAX_FRAME_BYTES >> 30} GiB. "
                "Choose fewer with --frames."
            )
    if len(octaves) != count:
        raise UserError(f"there are {len(octaves)} frames, but boxes for {count}.")
    if settings.angle is not None or "intrinsic" not in KINDS[settings.representation]:
        return octaves, float(settings.angle or 0)
    try:
        return octaves, estimate_angle(frame.largest for frame in octaves[:: -(-count // _ANGLE_FRAMES)]).angle
    except NoColourError:
        if settings.representation == "intrinsic":
            raise
        return octaves, 0.0  # Without colour II-HOG is empty at any angle, and boosting passes over it.
