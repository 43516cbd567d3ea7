"""The decision: one logistic rule for unmarked pixels, and another for marked ones.

    log-odds of shadow = Σᵢ Σⱼ termᵢ × Wᵢⱼ × contextⱼ
    W = reliability × W_together + (1 − reliability) × W_alone

A term is evidence at a pixel, and the context describes the whole photo and the set. Both say only how labels agree
with each other, so the rules assume nothing about shadows. `python -m benchmarks.fit_decision` refits the weights.
"""

import json
from importlib.resources import files
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

# Log-odds of shadow above which a pixel is added, and below which one is removed. They lie under zero
# because a missed shadow pixel costs the BER about four times what a false one does.
ADD_ABOVE, REMOVE_BELOW = -0.7, -1.0
PIXEL_KINDS = ("unmarked", "marked")


class Terms(NamedTuple):
    """Planes of the canvas, each about 1 where it speaks for shadow and 0 where it speaks against."""

    constant: ArrayLike
    alike: ArrayLike  # What regions of like colour and appearance in this photo are labelled.
    adjacent: ArrayLike  # What the like-coloured neighbours are labelled.
    blurred_mask: ArrayLike  # The mask, averaged over the nearest pixels.
    nearby_mask: ArrayLike  # The mask, averaged over near pixels of this lightness.
    colour_mask: ArrayLike  # The mask, averaged over all pixels of this colour.
    colour_mask_squared: ArrayLike
    # The rest come from other photos, and have no weight in `Rules.alone`.
    nearby_semantic: ArrayLike  # Their prediction, averaged as `nearby_mask` is.
    colour_semantic: ArrayLike  # Their prediction, averaged as `colour_mask` is.
    nearby_agreement: ArrayLike  # nearby_mask × nearby_semantic
    colour_agreement: ArrayLike  # colour_mask × colour_semantic


class Context(NamedTuple):
    """Numbers that say how far this photo's mask is to be believed."""

    constant: ArrayLike
    intricacy: ArrayLike  # How much fine outline the mask has.
    # The rest come from other photos too.
    misses: ArrayLike  # How much of the predicted shadow this mask leaves out.
    laziness: ArrayLike  # How much the set's masks leave out.
    lazy_misses: ArrayLike  # misses × laziness
    looseness: ArrayLike  # How far the set's outlines stray from the photos' edges.


class Rules(NamedTuple):
    """W for an unmarked pixel, and for a marked one."""

    alone: Float[np.ndarray, "2 terms contexts"]  # Where other photos predict nothing.
    together: Float[np.ndarray, "2 terms contexts"]  # Where they predict the set's labels well.


class Margins(NamedTuple):
    """`slopes * grey + offsets` is `flip_margins`. Both are smooth, so they can be enlarged to the photo's size."""

    slopes: Float[Array | np.ndarray, "2 height width"]
    offsets: Float[Array | np.ndarray, "2 height width"]


def load_rules() -> Rules:
    """`decision.json` holds, for each rule, each kind of pixel and each term, one weight for each context."""
    stored = json.loads(files(__package__).joinpath("decision.json").read_text())

    def weights(rule: str) -> np.ndarray:
        return np.array([[stored[rule][kind][term] for term in Terms._fields] for kind in PIXEL_KINDS], np.float32)

    return Rules(alone=weights("alone"), together=weights("together"))


def flip_margins(
    terms: Terms, context: Context, rules: Rules, reliability: ArrayLike
) -> Float[Array, "2 height width"]:
    """By how many log-odds each pixel should be added if it is unmarked, and removed if it is marked."""
    blended = jnp.asarray(reliability) * rules.together + (1 - jnp.asarray(reliability)) * rules.alone
    weights = jnp.sum(blended * jnp.array(context), axis=-1)
    unmarked, marked = (sum(weight * term for weight, term in zip(row, terms, strict=True)) for row in weights)
    return jnp.stack([unmarked - ADD_ABOVE, REMOVE_BELOW - marked])
