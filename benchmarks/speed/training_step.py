"""A training step against the same network's in PyTorch: python -m benchmarks.speed.training_step fcn|patch

Both get the CPU recipe's batch, the same allocator settings, and Adam (PyTorch's fused one).
bfloat16 is timed only where the CPU has instructions for it.
"""

import argparse
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import torch
from flax import nnx

from benchmarks.peers.torch_models import TorchFcn, TorchPatchCnn, channels_first
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import has_bfloat16, keep_freed_memory
from jshadow.models import fcn
from jshadow.models.patch_cnn import PatchCnn
from jshadow.throughput.timing import interleaved
from jshadow.training.loop import Task, Trainer
from jshadow.training.recipes import RECIPES


def jax_steps(network: object, stage: str, crops: np.ndarray, steps: int) -> Callable[[], None]:
    trainer = Trainer(Task(network, lambda *_: crops[0]), RECIPES["cpu"].schedules[stage], seed=0)
    state, batch = trainer.start(), jax.device_put(crops, trainer.sharded)

    def run() -> None:
        nonlocal state
        for _ in range(steps):
            state, _ = trainer.update(state, batch, 1)
        jax.block_until_ready(state)

    return run


def torch_steps(network: torch.nn.Module, crops: np.ndarray, steps: int) -> Callable[[bool], None]:
    optimiser = torch.optim.Adam(network.parameters(), 1e-5, fused=True)
    inputs, truth = channels_first(crops[..., :-1]), torch.tensor(crops[..., -1]) / 255

    def run(autocast: bool) -> None:
        for _ in range(steps):
            optimiser.zero_grad()
            with torch.autocast("cpu", enabled=autocast):
                logits = network(inputs)
            torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), truth).backward()
            optimiser.step()

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["fcn", "patch"])
    stage = parser.parse_args().stage
    keep_freed_memory()
    enable_compilation_cache()
    random = np.random.default_rng(0)

    def build(dtype: str) -> fcn.Fcn | PatchCnn:
        if stage == "patch":
            return PatchCnn(4, dtype, rngs=nnx.Rngs(0))
        (network := fcn.Fcn(dtype, rngs=nnx.Rngs(0))).initialise(fcn.load_vgg16())
        return network

    shape, steps = ((192, 192, 4), 1) if stage == "fcn" else ((32, 32, 5), 10)
    crops = random.integers(256, size=(RECIPES["cpu"].schedules[stage].batch, *shape), dtype=np.uint8)
    network = build("float32")
    peer = torch_steps((TorchFcn if stage == "fcn" else TorchPatchCnn)(network), crops, steps)
    contenders = {"jshadow, float32": jax_steps(network, stage, crops, steps), "PyTorch, float32": partial(peer, False)}
    if has_bfloat16():
        contenders["jshadow, bfloat16"] = jax_steps(build("bfloat16"), stage, crops, steps)
        contenders["PyTorch, bfloat16 autocast"] = partial(peer, True)
    for name, seconds in interleaved(contenders, 3 if stage == "fcn" else 7).items():
        print(f"{name:<30}{1000 * seconds / steps:8.1f} ms a step")


if __name__ == "__main__":
    main()
