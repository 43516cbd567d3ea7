"""A trained detector as evidence, for the errors that a whole set shares."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, UInt8

from jshadow.detection import Detector
from jshadow.io.fingerprints import THUMBNAIL, are_copies, fingerprint, unpack
from jshadow.io.images import fit_within
from jshadow.io.outputs import file_digest
from jshadow.recovery.driver import Driver
from jshadow.recovery.placing import Placed
from jshadow.recovery.semantic.describe import Regions
from jshadow.recovery.store import digest
from jshadow.regions.canvas import Canvas
from jshadow.regions.cells import region_numbers


class Prior(NamedTuple):
    """A detector's opinion of one photo."""

    levels: UInt8[ArrayLike, "height width"]  # The probability of shadow on the canvas, in 255ths.
    shares: Float[ArrayLike, " regions"]  # Its mean over each region.
    is_given: Bool[ArrayLike, ""]  # False without a detector, and for a photo that it was trained on.


def no_prior(canvas: Canvas) -> Prior:
    """The prior of a photo on which no detector has an opinion."""
    return Prior(np.zeros(canvas.shape, np.uint8), np.zeros(canvas.rows * canvas.columns, np.float32), np.bool_(False))


def run_detector(
    driver: Driver,
    detector: Detector,
    placed: Callable[[int], Placed],
    regions: Callable[[int], Regions],
    canvas: Canvas,
    describer: str,
) -> tuple[Callable[[int], Prior], str]:
    """The reader of each of this host's photos' prior, and a key that changes with the model."""
    known = unpack(detector.model.fingerprints())
    files = sorted(path for path in detector.model.folder.iterdir() if path.suffix in (".json", ".safetensors"))
    model_key = digest(describer, [file_digest(path) for path in files])
    keys = [digest(model_key, key) for key in driver.photos.photo_keys]

    def detect(index: int) -> None:
        photo, prior = placed(index), no_prior(canvas)
        if not are_copies(unpack([fingerprint(photo.upright((THUMBNAIL, THUMBNAIL)))]), known).any():
            upright = photo.upright(fit_within(tuple(photo.shape), max(canvas.shape)))
            probability = detector.probability(upright)
            on_canvas = cv2.resize(probability.T if photo.is_tall else probability, canvas.shape[::-1])
            numbers = np.asarray(region_numbers(regions(index).choice, canvas)).ravel()
            sums, areas = (
                np.bincount(numbers, each, len(np.asarray(prior.shares))) for each in (on_canvas.ravel(), None)
            )
            shares = (sums / np.maximum(areas, 1)).astype(np.float32)
            prior = Prior(cv2.convertScaleAbs(on_canvas, alpha=255), shares, np.bool_(True))
        driver.store.save(keys[index], prior)

    driver.each("Running the prior", detect, driver.missing(Prior, keys))
    return driver.reader(Prior, keys), model_key
