"""The first half of the method: each photo's features, the scenes, and what the scenes predict of each other."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from jshadow import devices
from jshadow.errors import UserError
from jshadow.io.fingerprints import fingerprint
from jshadow.io.outputs import file_digest
from jshadow.labels import SHADOW
from jshadow.models import dinov2
from jshadow.models.layers import fastest_dtype
from jshadow.models.pretrained import PINS, weights_path
from jshadow.recovery.columns import Column, Shared, derive, digest, listed, zipped
from jshadow.recovery.driver import Driver, Labelled
from jshadow.recovery.plan import members_of
from jshadow.recovery.semantic.canvas import Marks, Pixels, marks_of, to_canvas
from jshadow.recovery.semantic.features import FEATURES, LAYERS, Features, embed
from jshadow.recovery.semantic.scenes import find_scenes
from jshadow.recovery.semantic.scores import Models, Scores, deal_folds, fit_without, photo_moments, predict

CLASSES = (SHADOW,)  # Those that get a column. The rest of a photo is what none of them takes.

embed_batch = devices.batched(embed)
moments_batch = devices.batched(photo_moments)
predict_batch = devices.batched(predict)


class OnCanvas(NamedTuple):
    """A photo and its `Marks`."""

    photo: Pixels
    shares: UInt8[np.ndarray, "columns side side"]
    known: UInt8[np.ndarray, "side side"]


class Identity(NamedTuple):
    """What a photo's scene is recognised by."""

    signature: Float[np.ndarray, " width"]
    fingerprint: np.ndarray


class Scenes(NamedTuple):
    """The number of each photo's scene."""

    numbers: Int[np.ndarray, " photos"]


def load_backbone(folder: str | None) -> Shared[dinov2.Dinov2]:
    """The hub's copy, or the one in this folder."""
    source, precision = Path(folder) if folder else None, fastest_dtype()
    try:
        backbone = dinov2.load_dinov2(source, precision, depth=max(LAYERS))
    except UserError as error:
        raise UserError(f"{error}\nThe method 'paper' needs no backbone.") from error
    # The hub's copy has just been checked against its pin.
    weights = file_digest(weights_path(dinov2.REPOSITORY, source)) if source else PINS[dinov2.REPOSITORY].digest
    return Shared(digest(weights, precision), backbone)


def read_photos(driver: Driver) -> tuple[Column[Pixels], Column[Marks]]:
    """Every photo and its marks, on the canvas."""
    on_canvas = driver.keep("Reading photos", OnCanvas, derive(_on_canvas, driver.pairs))
    return driver.photo_of(on_canvas), derive(_marks, on_canvas)


def group_scenes(driver: Driver, photos: Column[Pixels], features: Column[Features]) -> Scenes:
    """Photos that look alike, or are copies, are of one scene."""
    identities = driver.collect(Identity, derive(_identify, photos, features), "Grouping scenes")
    signatures, fingerprints = zip(*identities, strict=True)
    return Scenes(find_scenes(np.stack(signatures), [*map(str, fingerprints)], driver.spread))


def cross_fit(driver: Driver, features: Column[Features], marks: Column[Marks], scenes: Scenes) -> Column[Scores]:
    """Each photo's scores, from a model of all the folds but its own."""
    folds = deal_folds(scenes.numbers)
    models = driver.once(Models, _fit_folds, zipped(features, marks), folds)
    own_models = derive(_model_of, listed(folds.tolist()), models=models)
    return driver.map("Leaving scenes out", Scores, predict_batch, zipped(features, own_models))


def _on_canvas(pair: Labelled) -> OnCanvas:
    return OnCanvas(to_canvas(pair[0]), *map(np.asarray, marks_of(pair[1], CLASSES)))


def _marks(placed: OnCanvas) -> Marks:
    return Marks(placed.shares, placed.known)


def _identify(photo: Pixels, features: Features) -> Identity:
    return Identity(np.asarray(features.signature), np.array(fingerprint(np.asarray(photo))))


def _fit_folds(driver: Driver, labelled: Column[tuple], folds: Int[np.ndarray, " photos"]) -> Models:
    terms = FEATURES + len(CLASSES) + 1
    sums = driver.sum("Learning from the set", moments_batch, labelled, members_of(folds), (terms, terms))
    total = sums.sum(axis=0)
    fitted = np.stack(driver.spread(lambda fold: np.vstack(fit_without(fold, total)), list(sums)))  # type: ignore[arg-type]
    return Models(fitted[:, :-1], fitted[:, -1])


def _model_of(fold: int, *, models: Models) -> Models:
    return Models(*(np.asarray(part)[fold] for part in models))
