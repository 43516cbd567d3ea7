"""Detection and a training step of the semantic model, with random weights."""

from collections.abc import Iterator

import jax
import numpy as np

from jshadow.detection.predictors import SemanticPredictor, forward
from jshadow.models import dinov2, semantic
from jshadow.models.pretrained import random_weights
from jshadow.throughput.measure import Measurement, peak_bytes, time_warm
from jshadow.throughput.presets import Preset
from jshadow.training.loop import Task, Trainer
from jshadow.training.recipes import RECIPES, Schedule
from jshadow.training.sampling import crop_side


def _network() -> semantic.Semantic:
    backbone = dinov2.Dinov2(random_weights(dinov2.weight_shapes()), depth=max(semantic.LAYERS))
    return semantic.Semantic(backbone, np.random.default_rng(0))


def networks(preset: Preset) -> Iterator[Measurement]:
    random, side = np.random.default_rng(0), preset.network_side
    shape = (preset.detection_batch, crop_side(side, 32), side, 3)
    model, photos = (
        SemanticPredictor(_network(), side).network,
        jax.device_put(random.integers(256, size=shape, dtype=np.uint8)),
    )
    _, seconds, compiling = time_warm(lambda: forward(model, photos))
    yield Measurement(
        "detection, the network alone", seconds, compiling, {"photos": len(photos)}, peak_bytes(), size=side
    )

    batch = RECIPES["cpu" if jax.default_backend() == "cpu" else "gpu"].schedules["semantic"].batch * jax.device_count()
    crops = random.integers(256, size=(batch, *[crop_side(side, 32)] * 2, 4), dtype=np.uint8)
    trainer = Trainer(Task(_network(), lambda step, place, _: crops[place]), Schedule(100, batch, 1e-5), seed=0)
    state, on_device = trainer.start(), jax.device_put(crops, trainer.sharded)

    def step() -> jax.Array:
        nonlocal state
        state, loss = trainer.update(state, on_device, 1)
        return loss

    _, seconds, compiling = time_warm(step)
    yield Measurement("training step", seconds, compiling, {"crops": batch}, peak_bytes(), size=crops.shape[1])
