"""Pretrained weights, from the Hugging Face hub or from the user's disk."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Real
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jshadow.errors import UserError, note
from jshadow.io.tensors import digest_arrays

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

WEIGHTS_FILE = "model.safetensors"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Pin(NamedTuple):
    """The exact version of a pretrained model that is downloaded."""

    revision: str
    digest: str  # `digest_arrays` of all its arrays.
    landmarks: dict[str, str]  # The start of that of two small ones, by which a damaged copy is recognised.


PINS = {
    "facebook/dinov2-small": Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "d91d36fd7dad62e03f68fd105b4b37ce9d75a4e862f098c8284b171c517c39d7",
        {"embeddings.cls_token": "ea99d9af31bfe1b5", "layernorm.weight": "75248450bbe7ab8e"},
    ),
    "timm/vgg16.tv_in1k": Pin(
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "4e9e1991b0bed9173cdf7d65c2c3e260800795fbecfb76c76f5246bdb8316599",
        {"features.0.bias": "cfc3a3fb4f25647e", "pre_logits.fc2.bias": "c7d2ee2688844cd6"},
    ),
}


def normalise(photos: Real[Array, "*pixels 3"]) -> Float[Array, "*pixels 3"]:
    """Scale colours from 0–255 as both ImageNet backbones expect."""
    return (photos - 255 * IMAGENET_MEAN) / (255 * IMAGENET_DEVIATION)


def weights_path(repository: str, source: Path | None = None) -> Path:
    """The file of a hub repository's weights, or of the copy at `source` (a safetensors file or its folder)."""
    path = Path(source) if source else _download(repository)
    return path / WEIGHTS_FILE if path.is_dir() else path


def load_weights(repository: str, shapes: Shapes, source: Path | None = None, expected: str | None = None) -> Weights:
    """Read the file that `weights_path` names, and check that it holds these arrays.

    They must be those that a trained model has `expected`, by their `weights_digest`. Otherwise they must be the
    published ones, unless the user has chosen a `source` with different weights altogether.
    """
    path = weights_path(repository, source)
    weights, digest = _read(repository, path)
    for name, shape in shapes.items():
        if name not in weights or weights[name].shape != shape:
            raise UserError(f"{path}: not the weights of {repository} (no {name} of shape {shape})")
    pin = PINS[repository]
    if digest != pin.digest:
        landmarks = {name: digest_arrays({name: weights[name]})[:16] for name in pin.landmarks if name in weights}
        if source is None or landmarks.items() & pin.landmarks.items():
            raise UserError(f"{path}: a damaged or altered copy of {repository}. Delete it, and fetch it again.")
        if expected is None:
            note(f"{path}: holds other weights than those of {repository}, for which jshadow is tuned.")
    if expected not in (None, digest):
        raise UserError(f"{path}: not the backbone that the model was trained with. Name that with --backbone.")
    return weights


def weights_digest(repository: str, source: Path | None = None) -> str:
    """A digest of the pretrained arrays, which does not depend on how their file was saved."""
    return _read(repository, weights_path(repository, source))[1]


def _read(repository: str, path: Path) -> tuple[Weights, str]:
    try:
        weights = load_file(path)
    except (OSError, SafetensorError, TypeError) as error:
        raise UserError(f"{path}: cannot read the weights of {repository} ({error})") from error
    return weights, digest_arrays(weights)


def random_weights(shapes: Shapes, seed: int = 0) -> Weights:
    """Stand-ins that keep activations in range, for benchmarks and tests that must not download."""
    generator = np.random.default_rng(seed)
    return {
        name: (generator.random(shape, np.float32) - 0.5) * np.float32(np.sqrt(24 / np.prod(shape[1:])))
        if len(shape) > 1
        else generator.random(shape, np.float32) * (0.1 if name.endswith("bias") else 1)
        for name, shape in shapes.items()
    }


def _download(repository: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    revision = PINS[repository].revision
    # The cache comes first, so that a second run neither needs the network nor waits for it.
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE, revision=revision), str):
        return Path(cached)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE, revision=revision))
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        raise UserError(
            f"cannot download {repository} from the Hugging Face hub ({type(error).__name__}). Check the "
            f"connection, or fetch its {WEIGHTS_FILE} elsewhere and name the folder with --backbone."
        ) from error
