"""The refiner's file. Beside the weights it names their inputs and the backbone, so that neither can drift."""

import json
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.models.dinov2 import REPOSITORY
from jshadow.models.layers import fastest_dtype
from jshadow.models.pretrained import PINS
from jshadow.recovery.semantic.evidence import CELL_NAMES, PHOTO_NAMES, PIXEL_NAMES
from jshadow.recovery.semantic.features import LAYERS
from jshadow.recovery.semantic.mixture import State
from jshadow.recovery.semantic.refiner import SET_NAMES, Refiner

WEIGHTS = Path(__file__).with_name("refiner.safetensors")
DESCRIPTION = {
    "refiner_format": 1,
    "inputs": {"pixel": PIXEL_NAMES, "cell": CELL_NAMES, "photo": PHOTO_NAMES, "set": SET_NAMES},
    "states": [state.name.lower() for state in State],
    "backbone": {"repository": REPOSITORY, "digest": PINS[REPOSITORY].digest, "layers": LAYERS},
}
_METADATA = {"jshadow": json.dumps(DESCRIPTION)}


def save_refiner(path: Path, refiner: Refiner) -> None:
    """Write the weights in half precision."""
    arrays = {_name(place): np.asarray(value[...]) for place, value in nnx.to_flat_state(nnx.state(refiner))}
    write_tensors(path, {name: array.astype(np.float16) for name, array in arrays.items()}, _METADATA)


def load_refiner() -> Refiner:
    """The shipped refiner."""
    arrays, metadata = read_tensors(WEIGHTS)
    if metadata != _METADATA:
        raise ValueError(f"{WEIGHTS}: was fitted on other inputs or another backbone, and must be fitted again.")
    refiner = Refiner(fastest_dtype(), np.random.default_rng(0))
    for place, value in nnx.to_flat_state(nnx.state(refiner)):
        value.set_value(jax.device_put(arrays[_name(place)].astype(np.float32)))
    return refiner


def _name(place: tuple) -> str:
    return ".".join(map(str, place))
