"""Someone's predictions as evidence, for the errors that a whole set shares."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from jshadow.detection import Detector
from jshadow.io.fingerprints import are_copies, fingerprint, unpack
from jshadow.io.images import Photo
from jshadow.io.outputs import file_digest
from jshadow.recovery.columns import Column, Shared, derive, digest
from jshadow.recovery.driver import Driver
from jshadow.recovery.semantic.canvas import SIDE, to_canvas
from jshadow.recovery.settings import Settings


class Prior(NamedTuple):
    """A prediction for one photo."""

    levels: UInt8[np.ndarray, "columns side side"]  # The probability on the canvas, in 255ths.
    is_given: Bool[np.ndarray, ""]  # False without a prior, and for a photo that its detector was trained on.


_ABSENT = Prior(np.zeros((1, SIDE, SIDE), np.uint8), np.array(False))


def find_priors(driver: Driver, settings: Settings) -> Column[Prior]:
    """From the predictions that came with the photos, or else from the detector that the settings name."""
    if driver.photos.predictions is not None:
        given = driver.by_content("Checking the prior", driver.photos.predictions)
        return driver.keep("Reading the prior", Prior, derive(_as_prior, given))
    if settings.prior is None:
        return Column([""] * len(driver.everything), lambda index: _ABSENT)
    detector = Detector(settings.prior, settings.backbone)
    files = sorted(path for path in detector.model.folder.iterdir() if path.suffix in (".json", ".safetensors"))
    model = Shared(digest(*map(file_digest, files)), (detector, unpack(detector.model.fingerprints())))
    return driver.keep("Running the prior", Prior, derive(_detect, driver.photo_of(driver.pairs), model=model))


def _detect(photo: Photo, *, model: tuple[Detector, np.ndarray]) -> Prior:
    detector, seen = model
    return _ABSENT if are_copies(unpack([fingerprint(photo)]), seen).any() else _as_prior(detector.probability(photo))


def _as_prior(probability: Float[np.ndarray, "height width"]) -> Prior:
    return Prior(cv2.convertScaleAbs(to_canvas(probability), alpha=255)[None], np.array(True))
