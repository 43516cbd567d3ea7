"""Detection and a training step of the semantic model, with random weights, each checked in float64."""

import jax
import numpy as np

from jshadow.data.sample import generate_scene
from jshadow.detection.predictors import forward
from jshadow.models import dinov2, semantic
from jshadow.models.pretrained import random_weights
from jshadow.throughput.measure import Measurement, peak_bytes
from jshadow.throughput.presets import Preset
from jshadow.throughput.timing import time_warm
from jshadow.training.loop import Task, Trainer, network_loss
from jshadow.training.recipes import RECIPES, Schedule
from jshadow.training.sampling import crop_side


def _network(dtype: str | None = None) -> semantic.Semantic:
    backbone = dinov2.Dinov2(random_weights(dinov2.weight_shapes()), dtype, depth=max(semantic.LAYERS))
    network = semantic.Semantic(backbone, random := np.random.default_rng(0))
    for head in (network.prior, network.classifiers):  # At zero, they would hide every error.
        head.kernel.set_value(0.1 * random.standard_normal(head.kernel[...].shape, np.float32))
    return network


def detection(preset: Preset) -> Measurement:
    """Time the semantic model on a batch of generated photos."""
    side = preset.network_side
    view = (semantic.view_side(side),) * 2
    photos = np.stack([generate_scene(seed, view)[0] for seed in range(preset.detection_batch)])
    network, on_device = jax.device_put((semantic.merge_adapters(_network()), photos))
    found, seconds, compiling = time_warm(lambda: forward(network, on_device))
    memory = peak_bytes()
    with jax.enable_x64():
        exact = np.asarray(forward(_network("float64"), photos[:1]))
    error = float(np.linalg.norm(np.asarray(found[:1]) - exact) / np.linalg.norm(exact))
    return Measurement("detection, the network alone", seconds, compiling, {"photos": len(photos)}, memory, error, side)


def training_step(preset: Preset) -> Measurement:
    """Time one step of training the semantic model."""
    side = crop_side(preset.network_side, 32)
    batch = RECIPES["cpu" if jax.default_backend() == "cpu" else "gpu"].schedules["semantic"].batch * jax.device_count()
    scenes = (generate_scene(seed, (side, side)) for seed in range(batch))
    crops = np.stack([np.dstack([photo, mask * np.uint8(255)]) for photo, mask, _ in scenes])
    trainer = Trainer(Task(_network(), lambda step, place, _: crops[place]), Schedule(100, batch, 1e-5), seed=0)
    state, on_device = trainer.start(), jax.device_put(crops, trainer.sharded)

    def step() -> jax.Array:
        nonlocal state
        state, loss = trainer.update(state, on_device, 1)
        return loss

    first_loss, seconds, compiling = time_warm(step)
    memory = peak_bytes()
    with jax.enable_x64():
        exact = float(jax.jit(network_loss)(_network("float64"), crops))
    error = abs(float(first_loss) / exact - 1)
    return Measurement("training step", seconds, compiling, {"crops": batch}, memory, error, side)
