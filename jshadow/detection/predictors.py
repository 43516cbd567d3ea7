"""Each kind of trained model, from a photo at its working size to a map of the probability of shadow."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import cv2
import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, UInt8

from jshadow.batching import Batcher
from jshadow.cpu import WIDE_VECTORS
from jshadow.detection.specks import without_specks
from jshadow.devices import for_threads, is_cpu, replicate, shard
from jshadow.io.images import Photo, fit_within, resize, stretch
from jshadow.models import semantic
from jshadow.models.fcn import STRIDE, Fcn
from jshadow.models.fusion import fuse
from jshadow.models.layers import fastest_dtype
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.saved import SavedModel
from jshadow.parallel import WORKERS

Probability = Float[np.ndarray, "height width"]

MAX_DETAIL = 2048  # The longer side at which the semantic model reads colours; beyond it lies mostly noise.
ACCELERATOR_BATCH = 8
_PIXELS_AT_ONCE = 100_000_000  # Of the photos that threads hold together. Each pixel takes about 12 bytes.

compiled = partial(jax.jit, compiler_options=WIDE_VECTORS)
forward = compiled(lambda network, photos: network(photos))
_fuse = compiled(fuse)


class Predictor(Protocol):
    """Any trained model, as a function from a photo to its probabilities of shadow."""

    def __call__(self, photo: Photo) -> Probability:
        """A map of the whole photo, at whatever resolution suits the model."""


def working_shape(shape: tuple[int, ...], size: int, is_square: bool = False) -> tuple[int, ...]:
    """The semantic model's square, or the longer side near `size` and both multiples of 32."""
    if is_square:
        return (semantic.view_side(size),) * 2
    return tuple(max(1, round(side / STRIDE)) * STRIDE for side in fit_within(shape, size))


def at_working_size(photo: Photo, size: int) -> Photo:
    """The photo at the size that the paper's networks were trained on."""
    return resize(photo, working_shape(photo.shape, size))


def batch_length() -> int:
    """Photos in a batch on all local devices. A CPU is fastest with one at a time."""
    return jax.local_device_count() * (1 if is_cpu() else ACCELERATOR_BATCH)


def photos_at_once(pixels: int) -> int:
    """How many threads should each take a photo of this size, to keep the cores busy and the batches full."""
    most = max(WORKERS, 2 * batch_length())
    return max(min(most, _PIXELS_AT_ONCE // max(pixels, 1)), min(most, 2))


class SemanticPredictor:
    """It takes a network whose adapters are merged. Calls from several threads share batches."""

    def __init__(self, network: semantic.Semantic, size: int, is_square: bool = True) -> None:
        self.network, self.size, self.is_square = replicate(network), size, is_square
        self._log_colours = np.asarray(semantic.log_colour(np.arange(256, dtype=np.uint8)))
        self.run_network: Callable[[Photo], np.ndarray] = Batcher(self._run_batch, batch_length())

    def __call__(self, photo: Photo) -> Probability:
        if max(photo.shape) > MAX_DETAIL:
            photo = resize(photo, fit_within(photo.shape, MAX_DETAIL))
        view = stretch(photo, working_shape(photo.shape, self.size, self.is_square))
        return without_specks(self.classify(self.run_network(view), photo))

    def classify(self, classifiers: Float[np.ndarray, "rows columns 4"], photo: Photo) -> Probability:
        """What `Semantic.logits` does, on the host, so that no photo's own size needs compiling."""
        *slopes, logits = (resize(plane, photo.shape) for plane in cv2.split(classifiers))
        for slope, channel in zip(slopes, cv2.split(photo), strict=True):
            logits += slope * cv2.LUT(channel, self._log_colours)
        return 0.5 + 0.5 * np.tanh(0.5 * logits)

    def _run_batch(self, views: list[Photo]) -> np.ndarray:
        return np.asarray(forward(self.network, shard(views, batch_length())))


class FcnPredictor:
    """The paper's FCN, run on whole photos."""

    def __init__(self, network: Fcn, size: int) -> None:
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
    """The FCN of a run, in the fastest precision of this device."""
    dtype = fastest_dtype()
    network = model.load("fcn", nnx.eval_shape(lambda: Fcn(dtype, rngs=nnx.Rngs(0))))
    for layer in network.vgg:  # Rounded once, instead of for every photo.
        layer.kernel.set_value(layer.kernel[...].astype(dtype))
    return FcnPredictor(network, model.config["size"])


def load_semantic(model: SavedModel, dtype: str, backbone: Path | None = None) -> semantic.Semantic:
    """The trained network, ready for prediction."""
    frozen = semantic.load_backbone(backbone, dtype, model.config.get("backbone_sha256"))
    return semantic.merge_adapters(model.load("semantic", semantic.Semantic(frozen, np.random.default_rng(0))))


def load_predictor(model: SavedModel, backbone: Path | None = None) -> Predictor:
    """The networks of a finished run, of whichever kind it is."""
    kind, size, dtype = model.config["model"], model.config["size"], fastest_dtype()
    if kind == "semantic":
        return SemanticPredictor(load_semantic(model, dtype, backbone), size, model.has_square_view)
    if kind == "fcn":
        return load_fcn(model)
    prior = load_fcn(model) if kind == "stacked" else None
    network = nnx.eval_shape(lambda: PatchCnn(4 if prior else 3, dtype, rngs=nnx.Rngs(0)))
    return PatchPredictor(model.load("patch", network), size, prior)
