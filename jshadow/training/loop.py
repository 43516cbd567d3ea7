"""The one training loop: parameters replicated, and each batch sharded, over every device of every host."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, UInt8

from jshadow.cpu import WIDE_VECTORS
from jshadow.errors import UserError
from jshadow.metrics import Counts
from jshadow.models.cpu_layers import reverse_mode_only
from jshadow.models.layers import blocks
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.training.checkpoints import Checkpoints
from jshadow.training.optimisers import build_optimiser
from jshadow.training.recipes import Optimiser, Schedule
from jshadow.training.sampling import Sampler

Crops = UInt8[Array, "batch side side channels"]
Row = dict[str, Any]

LOG_ROWS = 50
CHECKPOINTS = 5
MAX_STEPS_BETWEEN_CHECKPOINTS = 2500


@dataclass(frozen=True)
class Task:
    """A network, and the crops that it learns from."""

    network: Any  # An nnx.Module whose `logits(inputs, key)` lists its result, then any coarser guesses.
    sampler: Sampler
    shadow_weight: float = 1.0
    validation_sampler: Sampler | None = None
    validation_steps: int = 1
    has_unlabelled: bool = False
    optimiser: Optimiser = "adam"


class State(NamedTuple):
    """All that a step changes, and that a checkpoint holds."""

    parameters: nnx.State
    optimiser: optax.OptState


class Truth(NamedTuple):
    """The share of each pixel that is labelled as shadow, and as lit. What is left is unlabelled."""

    shadow: Float[Array, "batch side side"]
    lit: Float[Array, "batch side side"]


def split_crops(crops: Crops, has_unlabelled: bool) -> tuple[Crops, Truth]:
    """The network's input, and the labels."""
    shadow = crops[..., -1] / 255
    if has_unlabelled:
        return crops[..., :-2], Truth(shadow, jnp.maximum(1 - shadow - crops[..., -2] / 255, 0))
    return crops[..., :-1], Truth(shadow, 1 - shadow)


def pixel_loss(logits: Float[Array, "batch rows columns"], truth: Truth, shadow_weight: float) -> Array:
    """The mean negative log-likelihood of the pixels, with the labels averaged down to the logits' size."""
    shadow, lit = (blocks(plane[..., None], plane.shape[1] // logits.shape[1]).mean(axis=(2, 4, 5)) for plane in truth)
    return jnp.mean(shadow_weight * shadow * nnx.softplus(-logits) + lit * nnx.softplus(logits))


def network_loss(
    network: Any, crops: Crops, shadow_weight: float = 1.0, key: Array | None = None, has_unlabelled: bool = False
) -> Array:
    """The mean cross-entropy of the network's result and of its coarser guesses."""
    inputs, truth = split_crops(crops, has_unlabelled)
    with reverse_mode_only(True):
        guesses = network.logits(inputs, key)
    return jnp.stack([pixel_loss(logits, truth, shadow_weight) for logits in guesses]).mean()


class Trainer:
    """A task's compiled steps and its input, on the mesh of all devices."""

    def __init__(self, task: Task, schedule: Schedule, seed: int) -> None:
        self.task, self.schedule, self.seed = task, schedule, seed
        mesh = Mesh(jax.devices(), "data")
        self.sharded = NamedSharding(mesh, PartitionSpec("data"))
        self.replicated = NamedSharding(mesh, PartitionSpec())
        self.graph = nnx.graphdef(task.network)
        self.frozen = self._replicate(nnx.state(task.network, nnx.Not(nnx.Param)))
        self.optimiser = build_optimiser(task.optimiser, schedule)
        compiled = partial(jax.jit, out_shardings=self.replicated, compiler_options=WIDE_VECTORS)
        self._start = compiled(lambda parameters: State(parameters, self.optimiser.init(parameters)))
        self._update = compiled(self._step, donate_argnums=0)
        self._score = compiled(self._loss_and_counts)

    def start(self) -> State:
        """The state before the first step."""
        return self._start(self._replicate(nnx.state(self.task.network, nnx.Param)))

    def update(self, state: State, crops: Crops, step: int) -> tuple[State, Array]:
        """The next state, in the memory of the old one, and the batch's loss."""
        return self._update(state, self.frozen, crops, step)

    def batches(self, sampler: Sampler, steps: Iterable[int]) -> Iterator[Crops]:
        """Each example depends on the seed, the step and its place alone: not on hosts or restarts."""
        places = np.split(np.arange(self.schedule.batch), jax.process_count())[jax.process_index()]

        def batch(step: int) -> Crops:
            crops = [sampler(step, place, np.random.default_rng([self.seed, step, place])) for place in places]
            return jax.make_array_from_process_local_data(self.sharded, np.stack(crops))

        return thread_map(batch, steps)

    def validate(self, state: State) -> Row:
        """The loss and the BER on the same held-out crops every time."""
        if self.task.validation_sampler is None:
            return {}
        batches = self.batches(self.task.validation_sampler, range(self.task.validation_steps))
        scores = [jax.device_get(self._score(state.parameters, self.frozen, crops)) for crops in batches]
        losses, counts = zip(*scores, strict=True)
        ber = Counts(*map(int, np.array(counts, np.int64).sum(axis=0))).scores()["ber"]
        return {"validation_loss": float(np.mean(losses)), "validation_ber": ber}

    def _replicate(self, arrays: nnx.State) -> nnx.State:
        return jax.make_array_from_process_local_data(self.replicated, jax.device_get(arrays))

    def _step(self, state: State, frozen: nnx.State, crops: Crops, step: Array) -> tuple[State, Array]:
        def loss(parameters: nnx.State) -> Array:
            key = jax.random.fold_in(jax.random.key(self.seed), step)
            network = nnx.merge(self.graph, parameters, frozen)
            return network_loss(network, crops, self.task.shadow_weight, key, self.task.has_unlabelled)

        value, gradient = jax.value_and_grad(loss)(state.parameters)
        updates, optimiser = self.optimiser.update(gradient, state.optimiser, state.parameters)
        return State(optax.apply_updates(state.parameters, updates), optimiser), value

    def _loss_and_counts(self, parameters: nnx.State, frozen: nnx.State, crops: Crops) -> tuple[Array, Array]:
        inputs, truth = split_crops(crops, self.task.has_unlabelled)
        logits = nnx.merge(self.graph, parameters, frozen).logits(inputs)[0]
        shadow, lit, found = truth.shadow > 0.5, truth.lit > 0.5, logits > 0
        counts = jnp.stack([shadow, shadow & ~found, lit, lit & found]).sum(axis=(1, 2, 3))
        return pixel_loss(logits, truth, self.task.shadow_weight), counts


def fit(
    task: Task,
    schedule: Schedule,
    seed: int,
    checkpoints: Checkpoints,
    log: Callable[[Row], None],
    track: Tracker = untracked,
) -> None:
    """Train `task.network` in place, from the latest checkpoint if there is one."""
    trainer = Trainer(task, schedule, seed)
    done, state = checkpoints.restore(trainer.start())
    steps = range(done + 1, schedule.steps + 1)
    save_every = min(math.ceil(schedule.steps / CHECKPOINTS), MAX_STEPS_BETWEEN_CHECKPOINTS)
    log_every = math.ceil(schedule.steps / LOG_ROWS)
    batches = trainer.batches(task.sampler, steps)
    losses: list[Array] = []
    started, waited = time.perf_counter(), 0.0

    def stop_unless(is_finite: bool, step: int) -> None:
        if not is_finite:
            raise UserError(
                f"{checkpoints.folder}: the loss is not finite at step {step}. "
                "The last checkpoint is intact. Start another run with a lower --learning-rate."
            )

    for step in track(steps, f"Training {checkpoints.folder.name}"):
        asked = time.perf_counter()
        crops = next(batches)
        waited += time.perf_counter() - asked
        state, loss = trainer.update(state, crops, step)
        if losses:  # One step behind, so that the device always has work queued.
            stop_unless(math.isfinite(losses[-1]), step - 1)
        losses.append(loss)
        is_milestone = step % save_every == 0 or step == schedule.steps
        if is_milestone or step % log_every == 0:
            stop_unless(math.isfinite(loss), step)
            row: Row = {"step": step, "loss": float(np.mean(jax.device_get(losses)))}
            row |= {"seconds": time.perf_counter() - started, "seconds_waiting_for_input": waited}
            if is_milestone:
                row |= trainer.validate(state)
                stop_unless(bool(_is_finite(state)) and math.isfinite(row.get("validation_loss", 0)), step)
            log(row)
            if is_milestone and step < schedule.steps:
                checkpoints.save(step, state)
            losses, started, waited = [], time.perf_counter(), 0.0
    nnx.update(task.network, jax.device_get(state.parameters))


@jax.jit
def _is_finite(state: State) -> Array:
    return jnp.stack([jnp.isfinite(leaf.sum()) for leaf in jax.tree.leaves(state)]).all()
