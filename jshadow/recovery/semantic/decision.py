"""The decision: a small network turns the evidence at a pixel into its log-odds of shadow.

    hidden   = max(0, terms · A + context · B + b)
    log-odds = hidden · C + terms · D + context · E + c

It has one output for a pixel that the mask leaves unmarked, and one for a marked pixel. A term is evidence at the
pixel, and the context describes the photo and the set. `python -m benchmarks.weights.decision` refits the weights.
"""

from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jshadow.io.tensors import read_tensors
from jshadow.lssvm.linalg import matmul

WEIGHTS = Path(__file__).with_name("decision.safetensors")


class Rule(IntEnum):
    """Each has weights of its own. Those without `PRIOR` were fitted without it."""

    MEND = 0
    FILL = 1  # For a photo without a usable mask. The set's prediction stands in for it.
    MEND_WITH_PRIOR = 2
    FILL_WITH_PRIOR = 3


class Terms(NamedTuple):
    """Planes of the canvas, each about 1 where it speaks for shadow and 0 where it speaks against.

    A score is other photos' prediction. The first six differ from pixel to pixel, and the rest from region to region.
    """

    blurred_mask: ArrayLike  # The mask, averaged over the nearest pixels.
    nearby_mask: ArrayLike  # The mask, averaged over near pixels of this lightness.
    nearby_score: ArrayLike
    colour_mask: ArrayLike  # The mask, averaged over all pixels of this colour.
    colour_score: ArrayLike
    prior: ArrayLike
    score: ArrayLike
    alike: ArrayLike  # The leave-one-out prediction from regions of like colour and appearance.
    alike_mask: ArrayLike  # Their mean label.
    alike_score: ArrayLike
    likeness: ArrayLike  # How like the marked regions this one is.
    adjacent_mask: ArrayLike  # The mean label of like-coloured neighbours.
    adjacent_score: ArrayLike
    adjacent_prior: ArrayLike
    reach: ArrayLike  # `adjacent_mask`, spread on from neighbour to neighbour.
    around_mask: ArrayLike  # The mean label of all neighbours.
    around_score: ArrayLike


class Weights(NamedTuple):
    """The formula's matrices, with one of each for every `Rule`. A 1 in the context stands for b and c."""

    terms: Float[ArrayLike, "*rules terms outputs"]  # A beside D. The last two columns are those of D.
    context: Float[ArrayLike, "*rules contexts outputs"]  # B beside E.
    hidden: Float[ArrayLike, "*rules hidden 2"]  # C.
    limits: Float[ArrayLike, "*rules 2 contexts"]  # The context's range in the fit. Beyond it, nothing is known.


def load_weights() -> Weights:
    """The shipped weights of the decision."""
    return Weights(**read_tensors(WEIGHTS)[0])


def log_odds(terms: Terms, context: Float[Array, " contexts"], weights: Weights) -> Float[Array, "2 ..."]:
    """Of shadow at each pixel: if it is unmarked, and if it is marked. `weights` are those of one rule."""
    shift = matmul(jnp.clip(context, *jnp.asarray(weights.limits)), jnp.asarray(weights.context))
    planes = jnp.stack(terms)
    outputs = matmul(jnp.asarray(weights.terms).T, planes.reshape(len(terms), -1)) + shift[:, None]
    found = matmul(jnp.asarray(weights.hidden).T, jax.nn.relu(outputs[:-2])) + outputs[-2:]
    return found.reshape(2, *planes.shape[1:])
