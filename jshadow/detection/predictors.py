"""Each kind of trained model, from a photo at its working size to a map of the probability of shadow."""

from functools import partial
from pathlib import Path
from typing import Protocol

import cv2
import jax
import numpy as np
from jaxtyping import Float, UInt8

from jshadow.cpu import WIDE_VECTORS
from jshadow.data.images import Photo, fit_within, resize
from jshadow.devices import for_threads
from jshadow.models import semantic
from jshadow.models.fcn import STRIDE, Fcn
from jshadow.models.fusion import fuse
from jshadow.models.layers import fastest_dtype
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.saved import SavedModel

Probability = Float[np.ndarray, "height width"]

MAX_DETAIL = 2048  # The longer side at which the semantic model reads colours; beyond it lies mostly noise.

compiled = partial(jax.jit, compiler_options=WIDE_VECTORS)
forward = compiled(lambda network, photos: network(photos))
_fuse = compiled(fuse)


class Predictor(Protocol):
    def __call__(self, photo: Photo) -> Probability:
        """A map of the whole photo, at whatever resolution suits the model."""


def at_working_size(photo: Photo, size: int) -> Photo:
    """The longer side near `size`, and both multiples of 32: hundreds of sizes share a dozen programs."""
    return resize(photo, tuple(max(1, round(side / STRIDE)) * STRIDE for side in fit_within(photo.shape, size)))


class SemanticPredictor:
    def __init__(self, network: semantic.Semantic, size: int) -> None:
        for layer in network.backbone.linear_layers():
            layer.merge_adapter()
        self.network, self.size = for_threads(jax.device_put(network)), size
        self._log_colours = np.asarray(semantic.log_colour(np.arange(256, dtype=np.uint8)))

    def __call__(self, photo: Photo) -> Probability:
        if max(photo.shape) > MAX_DETAIL:
            photo = resize(photo, fit_within(photo.shape, MAX_DETAIL))
        classifiers = forward(self.network, at_working_size(photo, self.size)[None])
        return self.classify(np.asarray(classifiers)[0], photo)

    def classify(self, classifiers: Float[np.ndarray, "rows columns 4"], photo: Photo) -> Probability:
        """What `Semantic.logits` does, on the host, so that no photo's own size needs compiling."""
        *slopes, logits = (resize(plane, photo.shape) for plane in cv2.split(classifiers))
        for slope, channel in zip(slopes, cv2.split(photo), strict=True):
            logits += slope * cv2.LUT(channel, self._log_colours)
        return 0.5 + 0.5 * np.tanh(0.5 * logits)


class FcnPredictor:
    def __init__(self, network: Fcn, size: int) -> None:
        for layer in network.vgg:  # Rounded once, instead of for every photo.
            layer.kernel.set_value(layer.kernel[...].astype(layer.dtype))
        self.network, self.size = for_threads(jax.device_put(network)), size

    def __call__(self, photo: Photo) -> Probability:
        return np.asarray(forward(self.network, at_working_size(photo, self.size)[None]))[0]

    def with_prior(self, photo: Photo) -> UInt8[np.ndarray, "height width 4"]:
        """The photo as RGBP."""
        return np.dstack([photo, (255 * resize(self(photo), photo.shape)).round().astype(np.uint8)])


class PatchPredictor:
    """The patch-CNN on RGB or, given the FCN, the stacked-CNN."""

    def __init__(self, network: PatchCnn, size: int, prior: FcnPredictor | None = None) -> None:
        self.network, self.size, self.prior = for_threads(jax.device_put(network)), size, prior

    def __call__(self, photo: Photo) -> Probability:
        photo = at_working_size(photo, self.size)
        return np.asarray(_fuse(self.network, self.prior.with_prior(photo) if self.prior else photo))


def load_fcn(model: SavedModel) -> FcnPredictor:
    return FcnPredictor(model.load("fcn", Fcn(fastest_dtype())), model.config["size"])


def load_predictor(model: SavedModel, backbone: Path | None = None) -> Predictor:
    kind, size, dtype = model.config["model"], model.config["size"], fastest_dtype()
    if kind == "semantic":
        frozen = semantic.load_backbone(backbone, dtype, model.config.get("backbone_sha256"))
        network = semantic.Semantic(frozen, np.random.default_rng(0))
        return SemanticPredictor(model.load(kind, network), size)
    if kind == "fcn":
        return load_fcn(model)
    prior = load_fcn(model) if kind == "stacked" else None
    return PatchPredictor(model.load("patch", PatchCnn(4 if prior else 3, dtype)), size, prior)
