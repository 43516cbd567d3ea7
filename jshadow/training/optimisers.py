"""The optimisers, and the course of their learning rate."""

import jax
import optax
from flax import nnx
from optax.contrib import MuonDimensionNumbers

from jshadow.training.recipes import Optimiser, Schedule

_WARMUP_PARTS = 20  # The rate rises during the first of so many parts of the steps.
_MUON_GAIN = 2.0  # Muon's steps are this much larger than Adam's at the same learning rate.
_ADAM_STEP_RMS = 0.2  # The usual size of Adam's updates, at a rate of 1.
_LEAST_MATRIX_OUTPUTS = 8  # The output layers are narrower, and are left to Adam.


def build_optimiser(kind: Optimiser, schedule: Schedule) -> optax.GradientTransformation:
    """Adam, or Muon (Jordan et al., 2024), which orthogonalises the update of each matrix."""
    peak = schedule.learning_rate * (_MUON_GAIN if kind == "muon" else 1)
    warmup = schedule.steps // _WARMUP_PARTS
    rate = optax.warmup_cosine_decay_schedule(peak / (warmup + 1), peak, warmup, schedule.steps)
    if kind == "adam":
        return optax.adam(rate, b2=0.99)
    muon = optax.contrib.muon(
        rate, muon_weight_dimension_numbers=as_matrices, consistent_rms=_ADAM_STEP_RMS, adam_b2=0.99
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def as_matrices(parameters: nnx.State) -> nnx.State:
    """For each kernel, its axes of inputs and its axis of outputs."""

    def axes(array: jax.Array) -> MuonDimensionNumbers | None:
        if array.ndim < 2 or array.shape[-1] < _LEAST_MATRIX_OUTPUTS:
            return None
        return MuonDimensionNumbers(tuple(range(array.ndim - 1)), array.ndim - 1)

    return jax.tree.map(axes, parameters)
