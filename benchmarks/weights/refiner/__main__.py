"""Train the refiner. Everything is kept under SCRATCH, and a repeat of the command carries on from there."""

from functools import partial
from itertools import islice
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import typer
from flax import nnx

from benchmarks.weights.refiner.batches import Row, draw_batches
from benchmarks.weights.refiner.classifier import encode_batches, fit_classifier
from benchmarks.weights.refiner.sets import Annotated, draw_sets
from benchmarks.weights.refiner.views import load_views
from jshadow.cpu import WIDE_VECTORS, keep_freed_memory
from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.models.cpu_layers import reverse_mode_only
from jshadow.models.layers import fastest_dtype
from jshadow.parallel import thread_map
from jshadow.recovery.semantic.canvas import SIDE, TOKENS, pool
from jshadow.recovery.semantic.evidence import gather_evidence, to_cells
from jshadow.recovery.semantic.refiner import HANDS, Refiner, outline_at
from jshadow.recovery.semantic.weights import save_refiner
from jshadow.training.optimisers import as_matrices

SETS_A_STEP, _CLASSIFIER_BATCHES = 2, 5000
_RATE, _DECAY, _REPORT_EVERY = 3e-3, 0.05, 250
_LOSS_WEIGHTS = np.float32([1, 0.025, 0.012, 0.3])  # Of the pixels, the states, the hands and the errors.


def losses(network: Refiner, rows: Row) -> tuple[jax.Array, jax.Array]:
    """The loss of one set's photos; and its parts, beside the shares of wrong pixels before and after."""
    evidence = jax.lax.map(gather_evidence, rows.case)
    encoded = network.encode(evidence)
    set_embedding = jnp.broadcast_to(encoded.embedding.mean(axis=0), encoded.embedding.shape)
    both = network.decode(evidence, encoded, set_embedding, rows.statistics)
    marked, truth = (jax.vmap(to_cells)(plane) for plane in (rows.marked, rows.truth))
    logits = jnp.where(marked, both[..., 1, :], both[..., 0, :])

    def weighted_mean(values: jax.Array) -> jax.Array:
        return jnp.mean(rows.pixel_weight * values.mean(axis=(1, 2, 3)))

    of_pixels = weighted_mean(optax.sigmoid_binary_cross_entropy(logits, truth))
    of_states = optax.softmax_cross_entropy_with_integer_labels(encoded.log_likelihoods, rows.state).mean()
    of_hands = 0
    for hands in encoded.hands:
        surprises = -jnp.sum(jax.nn.log_softmax(hands) * jax.nn.one_hot(rows.hand, HANDS)[:, None, None], axis=-1)
        of_hands += jnp.sum(outline_at(evidence, hands) * surprises) / len(hands)
    errors = pool(jnp.stack([rows.truth > rows.marked, rows.truth < rows.marked]), SIDE // TOKENS)
    of_errors = weighted_mean(optax.sigmoid_binary_cross_entropy(encoded.errors, jnp.moveaxis(errors, 0, -1)))

    parts = jnp.stack([of_pixels, of_states, of_hands, of_errors])
    wrong = [100 * weighted_mean(labels != truth) for labels in (marked, logits > 0)]
    return parts @ _LOSS_WEIGHTS, jnp.hstack([parts, *wrong])


def main(scratch: Path, steps: int = 12_500) -> None:
    """Write SCRATCH/refiner.safetensors."""
    keep_freed_memory()
    sets = list(draw_sets(load_views(scratch), np.random.default_rng(0)))
    refiner, random = train(sets, steps, scratch / "checkpoint.safetensors"), np.random.default_rng(2)
    cues, states = encode_batches(refiner, islice(draw_batches(sets, random), _CLASSIFIER_BATCHES))
    refiner.classify = fit_classifier(cues, states, random)
    save_refiner(scratch / "refiner.safetensors", refiner)


def train(sets: list[Annotated], steps: int, checkpoint: Path) -> Refiner:
    """The whole network, with Muon."""
    graph, parameters = nnx.split(Refiner(fastest_dtype(), np.random.default_rng(0)))
    warmup, cooldown = 100, steps * 7 // 10
    ramps = [optax.linear_schedule(0, _RATE, warmup), optax.linear_schedule(_RATE, 0, cooldown)]
    rate = optax.join_schedules(ramps, [steps - cooldown])
    muon = optax.contrib.muon(
        rate, weight_decay=_DECAY, muon_weight_dimension_numbers=as_matrices, consistent_rms=0.2, adam_b2=0.99
    )
    optimiser = optax.chain(optax.clip_by_global_norm(0.3), muon)

    @partial(jax.jit, compiler_options=WIDE_VECTORS)
    def gradient(parameters: nnx.State, rows: Row) -> tuple[nnx.State, jax.Array]:
        with reverse_mode_only(True):
            return jax.grad(lambda trained: losses(nnx.merge(graph, trained), rows), has_aux=True)(parameters)

    @partial(jax.jit, compiler_options=WIDE_VECTORS)
    def update(parameters: nnx.State, moments: optax.OptState, gradients: tuple[nnx.State, ...]) -> tuple:
        mean = jax.tree.map(lambda *parts: sum(parts) / len(parts), *gradients)
        changes, moments = optimiser.update(mean, moments, parameters)
        return optax.apply_updates(parameters, changes), moments

    moments, done = optimiser.init(parameters), 0
    if checkpoint.exists():
        arrays = read_tensors(checkpoint)[0]
        structure = jax.tree.structure((parameters, moments, done))
        parameters, moments, done = jax.tree.unflatten(structure, [arrays[name] for name in sorted(arrays)])

    def finished(parameters: nnx.State, rows: Row) -> tuple[nnx.State, jax.Array]:
        return jax.block_until_ready(gradient(parameters, rows))

    batches, figures = draw_batches(sets, np.random.default_rng([1, int(done)])), []
    for step in range(int(done) + 1, steps + 1):
        gradients, found = zip(*thread_map(partial(finished, parameters), islice(batches, SETS_A_STEP)), strict=True)
        parameters, moments = update(parameters, moments, gradients)
        figures += jax.device_get(found)
        if step % _REPORT_EVERY == 0 or step == steps:
            leaves = jax.tree.leaves((parameters, moments, np.array(step)))
            write_tensors(checkpoint, {f"{number:04}": leaf for number, leaf in enumerate(leaves)})
            print(step, "losses, and wrong pixels before and after:", np.mean(figures, 0).round(4), flush=True)
            figures = []
    return nnx.merge(graph, parameters)


if __name__ == "__main__":
    typer.run(main)
