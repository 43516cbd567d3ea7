"""The stages that look at each photo alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jshadow import devices, hosts
from jshadow.detection import Detector
from jshadow.errors import UserError
from jshadow.io.outputs import file_digest
from jshadow.models import dinov2
from jshadow.models.layers import fastest_dtype
from jshadow.models.pretrained import PINS, weights_path
from jshadow.recovery.driver import Driver
from jshadow.recovery.placing import Given, Placed, place_photos
from jshadow.recovery.semantic import describe
from jshadow.recovery.semantic.describe import Labels, Regions, Views
from jshadow.recovery.semantic.prior import Prior, no_prior, run_detector
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest
from jshadow.regions.canvas import Canvas

# As one program with `describe`, XLA would repeat the last assignment of pixels for each use of it.
segment_batch = devices.batched(describe.segment, static=["canvas"])
describe_batch = devices.batched(describe.describe, static=["canvas"])
label_batch = devices.batched(describe.label, static=["canvas"])


class Described(NamedTuple):
    """The readers of this host's described photos."""

    canvas: Canvas
    placed: Callable[[int], Placed]
    given: Callable[[int], Given]
    regions: Callable[[int], Regions]
    labels: Callable[[int], Labels]
    prior: Callable[[int], Prior]
    key: str  # Of the whole set, as it was described.


def describe_photos(driver: Driver, settings: Settings) -> Described:
    """Describe every photo's regions and labels, or find them in the store."""
    canvas, precision = Canvas.for_superpixels(settings.superpixels), fastest_dtype()
    source = Path(settings.backbone) if settings.backbone else None
    try:
        backbone = devices.replicate(dinov2.load_dinov2(source, precision, depth=max(describe.LAYERS)))
    except UserError as error:
        raise UserError(f"{error}\nThe method 'paper' needs no backbone.") from error
    # The hub's copy has just been checked against its pin.
    weights = file_digest(weights_path(dinov2.REPOSITORY, source)) if source else PINS[dinov2.REPOSITORY].digest
    describer = digest(canvas, weights, precision, devices.describe_kind())
    detector = None if settings.prior is None else Detector(settings.prior, settings.backbone)
    placed, given = place_photos(driver, canvas)

    def views(index: int) -> Views:
        photo = placed(index)
        return Views(photo.photo, photo.upright((describe.SIDE, describe.SIDE)), np.bool_(photo.is_tall))

    regions = driver.keep(
        "Running the backbone",
        Regions,
        [digest(describer, key) for key in driver.photos.photo_keys],
        load=views,
        stage=lambda batch: describe_batch((batch, segment_batch(batch.photo, canvas=canvas)), backbone, canvas=canvas),
    )
    label_keys = [digest(describer, key) for key in driver.photos.pair_keys]
    labels = driver.keep(
        "Labelling regions",
        Labels,
        label_keys,
        load=lambda index: (regions(index).choice, placed(index).marks),
        stage=partial(label_batch, canvas=canvas),
    )
    absent = no_prior(canvas)
    prior, prior_key = (lambda index: absent), None
    if detector is not None:
        prior, prior_key = run_detector(driver, detector, placed, regions, canvas, describer)
    key = digest(hosts.gather_records(hosts.share(label_keys)), prior_key)
    return Described(canvas, placed, given, regions, labels, prior, key)
