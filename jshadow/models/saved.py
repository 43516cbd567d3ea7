"""A trained model on disk: a run's folder, or the one that ships in the package.

config.json           format version, kind of model, size and everything else that decides the result
fingerprints.json     of the photos that it was trained and validated on
<stage>.safetensors   the trained parameters of each stage, written when the stage ends
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from flax import nnx

from jshadow.errors import UserError
from jshadow.io.outputs import file_digest
from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.models.names import CONFIG

Network = TypeVar("Network", bound=nnx.Module)

# In format 1, the semantic model saw photos in their own proportions. For format 2, see `to_flax_axes`.
FORMAT = 3
FLAX_AXES = {"kernels": "flax"}  # In the metadata of weights and checkpoints. A resumed run may hold both kinds.
SHIPPED = Path(__file__).with_name("shipped")
FINGERPRINTS = "fingerprints.json"
STAGES = {"semantic": ("semantic",), "fcn": ("fcn",), "patch": ("patch",), "stacked": ("fcn", "patch")}


@dataclass(frozen=True)
class SavedModel:
    """The folder of a training run, with its configuration."""

    folder: Path
    config: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "SavedModel":
        """A run in any state; see `is_finished`."""
        path = folder / CONFIG
        if not path.is_file():
            raise UserError(f"{folder}: not a trained model (no {CONFIG}). Give the --out folder of `jshadow train`.")
        config = _read_json(path)
        if not isinstance(config, dict) or "format" not in config:
            raise UserError(f"{path}: not the configuration of a jshadow model.")
        if config["format"] not in (1, 2, FORMAT):
            raise UserError(f"{path}: has format {config['format']}, and this jshadow reads up to {FORMAT}. Upgrade.")
        if config.get("model") not in tuple(STAGES) or not isinstance(config.get("size"), int):
            raise UserError(f"{path}: damaged (no valid model and size).")
        return cls(folder, config)

    @property
    def has_square_view(self) -> bool:
        """Whether the model sees photos stretched to a square. Those of format 1 keep their shape."""
        return self.config["format"] > 1

    def weights_path(self, stage: str) -> Path:
        """Where the weights of that stage are, once it has finished."""
        return self.folder / f"{stage}.safetensors"

    def is_finished(self) -> bool:
        """Whether every stage has written its weights."""
        return all(self.weights_path(stage).is_file() for stage in STAGES[self.config["model"]])

    def digest(self) -> str:
        """It changes with any trained weight."""
        files = "".join(file_digest(self.weights_path(stage)) for stage in STAGES[self.config["model"]])
        return hashlib.sha256(files.encode()).hexdigest()

    def fingerprints(self) -> list[str]:
        """The fingerprints of the photos that the model was trained on."""
        marks = _read_json(path := self.folder / FINGERPRINTS)
        if not (isinstance(marks, list) and all(re.fullmatch("[0-9a-f]{64}", str(mark)) for mark in marks)):
            raise UserError(f"{path}: damaged (not a list of fingerprints).")
        return marks

    def load(self, stage: str, network: Network) -> Network:
        """Give `network` the stage's trained parameters."""
        path = self.weights_path(stage)
        stored, metadata = read_tensors(path)
        stored = {name: to_flax_axes(array, stage, metadata) for name, array in stored.items()}
        for name, parameter in _parameters(network).items():
            if name not in stored or stored[name].shape != parameter.shape:
                raise UserError(f"{path}: does not fit the {stage} network (no {name} of {parameter.shape}).")
            parameter.set_value(stored[name].astype(np.float32, copy=False))
        return network

    def save(self, stage: str, network: nnx.Module) -> None:
        """Write the trainable weights of one stage."""
        arrays = {name: value[...] for name, value in _parameters(network).items()}
        write_tensors(self.weights_path(stage), arrays, FLAX_AXES)


def to_flax_axes(array: np.ndarray, stage: str, metadata: Mapping[str, Any]) -> np.ndarray:
    """Up to format 2, the kernels of the FCN and the patch-CNN had their inputs before their columns."""
    is_current = stage == "semantic" or array.ndim != 4 or FLAX_AXES.items() <= metadata.items()
    return array if is_current else np.ascontiguousarray(array.swapaxes(1, 2))


def open_finished(model: str | os.PathLike[str]) -> SavedModel:
    """The model that the word "shipped" or a run's folder names."""
    saved = SavedModel.open(SHIPPED if model == "shipped" else Path(model))
    if not saved.is_finished():
        raise UserError(f"{model}: its training has not finished. Repeat the command to resume it.")
    return saved


def _parameters(network: nnx.Module) -> dict[str, nnx.Param]:
    nodes = nnx.iter_graph(network)
    return {".".join(map(str, path)): node for path, node in nodes if isinstance(node, nnx.Param)}


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read ({error}).") from error
