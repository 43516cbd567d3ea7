"""The last stage: the classifier of states is fitted again, on a frozen encoder and in large batches.

EM multiplies the likelihoods of a whole set, so a small bias that training in small batches leaves would decide it.
"""

from collections.abc import Iterable

import jax
import numpy as np
import optax
from flax import nnx

from benchmarks.weights.refiner.batches import Row
from jshadow.cpu import WIDE_VECTORS
from jshadow.parallel import thread_map
from jshadow.recovery.semantic.evidence import Case, gather_evidence
from jshadow.recovery.semantic.mixture import State
from jshadow.recovery.semantic.refiner import Perceptron, Refiner

_STEPS, _BATCH, _RATE, _PENALTY = 3000, 1024, 3e-3, 5e-4


def encode_batches(refiner: Refiner, batches: Iterable[Row]) -> tuple[np.ndarray, np.ndarray]:
    """The classifier's inputs, and the states."""

    def encode(refiner: Refiner, cases: Case) -> jax.Array:
        return refiner.encode(jax.lax.map(gather_evidence, cases)).cues

    compiled = jax.jit(encode, compiler_options=WIDE_VECTORS)
    cues, states = zip(
        *thread_map(lambda rows: (np.asarray(compiled(refiner, rows.case)), rows.state), batches), strict=True
    )
    return np.concatenate(cues), np.concatenate(states)


def fit_classifier(cues: np.ndarray, states: np.ndarray, random: np.random.Generator) -> Perceptron:
    """Its outputs are log-likelihoods, since the states' frequencies are added to them while it is fitted."""
    log_frequencies = np.log(np.bincount(states, minlength=len(State)) / len(states))
    graph, parameters = nnx.split(Perceptron(cues.shape[1], len(State), random, starts_open=False))
    optimiser = optax.adam(optax.cosine_decay_schedule(_RATE, _STEPS))

    def loss(parameters: nnx.State, cues: jax.Array, states: jax.Array) -> jax.Array:
        logits = nnx.merge(graph, parameters)(cues) + log_frequencies
        penalty = sum((leaf**2).sum() for leaf in jax.tree.leaves(parameters) if leaf.ndim > 1)
        return optax.softmax_cross_entropy_with_integer_labels(logits, states).mean() + _PENALTY * penalty

    @jax.jit
    def step(parameters: nnx.State, moments: optax.OptState, *batch: jax.Array) -> tuple:
        changes, moments = optimiser.update(jax.grad(loss)(parameters, *batch), moments)
        return optax.apply_updates(parameters, changes), moments

    moments = optimiser.init(parameters)
    for rows in random.integers(len(states), size=(_STEPS, _BATCH)):
        parameters, moments = step(parameters, moments, cues[rows], states[rows])
    return nnx.merge(graph, parameters)
