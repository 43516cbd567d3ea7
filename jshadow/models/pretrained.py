"""Pretrained weights, from the Hugging Face hub or from the user's disk."""

from pathlib import Path

import numpy as np
from jaxtyping import Array, Float, Real
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jshadow.errors import UserError

Weights = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

WEIGHTS_FILE = "model.safetensors"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def normalise(photos: Real[Array, "*pixels 3"]) -> Float[Array, "*pixels 3"]:
    """Scale colours from 0–255 as both ImageNet backbones expect."""
    return (photos - 255 * IMAGENET_MEAN) / (255 * IMAGENET_DEVIATION)


def weights_path(repository: str, source: Path | None = None) -> Path:
    """The file of a hub repository's weights, or of the copy at `source` (a safetensors file or its folder)."""
    path = Path(source) if source else _download(repository)
    return path / WEIGHTS_FILE if path.is_dir() else path


def load_weights(repository: str, shapes: Shapes, source: Path | None = None) -> Weights:
    """Read the file that `weights_path` names, and check that it holds these arrays."""
    path = weights_path(repository, source)
    try:
        weights = load_file(path)
    except (OSError, SafetensorError, TypeError) as error:
        raise UserError(f"{path}: cannot read the weights of {repository} ({error})") from error
    for name, shape in shapes.items():
        if name not in weights or weights[name].shape != shape:
            raise UserError(f"{path}: not the weights of {repository} (no {name} of shape {shape})")
    return weights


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

    # The cache comes first, so that a second run neither needs the network nor waits for it.
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return Path(cached)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        raise UserError(
            f"cannot download {repository} from the Hugging Face hub ({type(error).__name__}). Check the "
            f"connection, or fetch its {WEIGHTS_FILE} elsewhere and name the folder with --backbone."
        ) from error
