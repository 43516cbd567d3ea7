"""Train a HOG detector: boost, mine the mistakes, and boost again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

import jax
import numpy as np
from jaxtyping import Float, UInt8

from jshadow.datasets.boxes import FrameBoxes
from jshadow.io.images import PhotoSource
from jshadow.objects.angle import NoColourError, estimate_angle
from jshadow.objects.boosting import Samples, boost
from jshadow.objects.detector import Detector
from jshadow.objects.hog import BINS, KINDS, DenseHog, Representation, dense_hog, kind_channels
from jshadow.objects.pyramid import Octaves, Window
from jshadow.objects.refinement import fit_refinement
from jshadow.objects.sampling import Sampler
from jshadow.objects.settings import Settings
from jshadow.objects.sizes import height_range, hold_frames, measure_objects
from jshadow.parallel import Tracker, thread_map

SAMPLES = 3000  # Copies of the objects, by default. Twice as many background windows go with them.

_DRAFTS = (24, 64)  # Features of the detectors whose mistakes are mined.
_CANDIDATES = 16
_MINED_SHARE = 0.4  # Of the background, replaced after each draft.
_JITTER = 2.0  # Half the stride: the furthest that an object can be from a window.
_REFINEMENT_JITTER = 4.5
_POLARITY = 0.04  # The share of contrast that objects have in common: 0.11 for a face, 0.01 for pedestrians.
_REJECTION = 4.0  # A window is dropped once this many typical features have voted fully against it.
_ANGLE_FRAMES = 24
_CHUNK = 100


def train_hog(
    frames: Iterable[PhotoSource], truth: Sequence[FrameBoxes], settings: Settings, track: Tracker
) -> Detector:
    """`train_detector` for the paper's representations."""
    representation, count = cast(Representation, settings.representation), settings.samples or SAMPLES
    aspect, heights = measure_objects(truth)
    window, min_height = Window.for_aspect(aspect), height_range(heights)[0]
    octaves = hold_frames(frames, len(truth), window.object_height / min_height, track)
    angle = _camera_angle(octaves, representation) if settings.angle is None else float(settings.angle)
    random = np.random.default_rng(settings.seed)
    sampler = Sampler(octaves, truth, window, min_height, settings.shadow_share, random)
    kinds = kind_channels(representation)

    objects, _ = sampler.objects(count, _JITTER)
    pixels, owners = map(np.concatenate, zip(objects, sampler.random_background(2 * count), strict=True))
    is_object = np.arange(len(pixels)) < count
    no_refinement = np.zeros((np.prod(window.cells) * BINS + 1, 4), np.float32)

    signed = _keeps_polarity(objects.pixels) if settings.signed is None else settings.signed

    def fit(features: int, candidates: int) -> tuple[Detector, Float[np.ndarray, " samples"]]:
        hog = describe(pixels, representation, angle, signed)
        samples = Samples(*jax.device_put((*hog, is_object, owners)))
        del hog
        weak, scores = boost(samples, kinds, features, random, candidates, track)
        rejection = -_REJECTION * float(np.abs(weak.confidences).max(axis=1).mean())
        parts = representation, angle, signed, window, weak, no_refinement, heights, rejection
        return Detector(*parts), scores

    for features in _DRAFTS:
        draft, scores = fit(min(features, settings.features), _CANDIDATES // 2)
        hard = sampler.hard_background(draft, int(_MINED_SHARE * 2 * count), track)
        if len(hard.frames):
            easiest = np.argsort(np.where(is_object, np.inf, scores))[: len(hard.frames)]
            pixels[easiest], owners[easiest] = hard
    detector, _ = fit(settings.features, _CANDIDATES)

    shifted, corrections = sampler.objects(count, _REFINEMENT_JITTER)
    roots = describe(shifted.pixels, representation, angle, signed).roots[0]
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


def _camera_angle(frames: Sequence[Octaves], representation: Representation) -> float:
    if "intrinsic" not in KINDS[representation]:
        return 0.0
    try:
        return estimate_angle(frame.largest for frame in frames[:: -(-len(frames) // _ANGLE_FRAMES)]).angle
    except NoColourError:
        if representation == "intrinsic":
            raise
        return 0.0  # Without colour II-HOG is empty at any angle, and boosting passes over it.
