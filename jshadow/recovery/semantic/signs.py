"""A few numbers that describe how a mask relates to its photo and to the set's prediction, and their medians."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jshadow.recovery.semantic.describe import Labels
from jshadow.recovery.semantic.within import PerRegion, means_by_colour
from jshadow.regions.photometry import LOG_FLOOR


class Signs(NamedTuple):
    """Of one photo, of each photo, or of the set's median photo."""

    marked: ArrayLike  # The share of the labelled area that is marked.
    sure: ArrayLike  # The share that other photos are sure is shadow.
    misses: ArrayLike  # The share of that sure shadow which the mask leaves out.
    excess: ArrayLike  # The share of the mask that other photos are sure is not shadow.
    agreement: ArrayLike  # The correlation of the mask with their prediction.
    score_inside: ArrayLike  # Their mean prediction within the mask,
    score_outside: ArrayLike  # and outside it.
    coherence: ArrayLike  # The correlation of the mask with its own mean over each colour.
    cuts: ArrayLike  # Of the regions that the mask's outline runs through, the share on its lesser side.
    thickness: ArrayLike  # How much of its region a marked pixel's mark fills.
    darkness: ArrayLike  # By how much the marked part is darker than the rest, in log lightness.
    prior_agreement: ArrayLike  # The correlation of the mask with the prior.
    prior_misses: ArrayLike  # The share of the prior's shadow that the mask leaves out.
    prior_excess: ArrayLike  # The share of the mask that the prior calls lit.


def take_signs(centres: Float[Array, "regions 5"], labels: Labels, scores: PerRegion, prior: PerRegion) -> Signs:
    """Measure how one photo's mask relates to its scores and colours."""
    shares, weights = labels
    inside, outside = weights * shares, weights * (1 - shares)
    # A dark object seldom counts as sure shadow, since its colour also occurs where scores are low.
    score_of_colour, share_of_colour = means_by_colour(centres, jnp.stack([scores, shares]), weights)
    sure, lesser_side = score_of_colour**4, jnp.minimum(shares, 1 - shares)
    lightness = jnp.log(centres[:, 0] + LOG_FLOOR)
    return Signs(
        marked=_mean(shares, weights),
        sure=_mean(sure, weights),
        misses=_mean(1 - shares, weights * sure, slack=0.5),
        excess=_mean((1 - score_of_colour) ** 4, inside),
        agreement=correlation(shares, scores, weights),
        score_inside=_mean(scores, inside),
        score_outside=_mean(scores, outside),
        coherence=correlation(shares, share_of_colour, weights),
        cuts=_mean(lesser_side, weights * (lesser_side > 0), slack=1),
        thickness=_mean(shares, inside),
        darkness=_mean(lightness - _mean(lightness, inside), outside) * (inside.sum() > 0),
        prior_agreement=correlation(shares, prior, weights),
        prior_misses=_mean(1 - shares, weights * prior**2, slack=0.5),
        prior_excess=_mean((1 - prior) ** 2, inside),
    )


def typical(signs: Signs, chosen: np.ndarray) -> Signs:
    """The medians over the `chosen` photos, or zeros if there are none."""
    return Signs(*(np.float32(np.median(np.asarray(sign)[chosen]) if chosen.any() else 0) for sign in signs))


def agreement_of(labels: Labels, scores: ArrayLike) -> float:
    """The correlation between a mask and the scores, weighted by area."""
    return float(correlation(labels.shares, scores, labels.weights))


@jax.jit
def correlation(first: ArrayLike, second: ArrayLike, weights: ArrayLike) -> Array:
    """Near 0 if either is constant."""
    first, second = (values - _mean(values, weights) for values in (first, second))
    variances = (_mean(values * values, weights) + 1e-4 for values in (first, second))
    return _mean(first * second, weights) / jnp.sqrt(jnp.prod(jnp.array(list(variances))))


def _mean(values: ArrayLike, weights: ArrayLike, slack: float = 1e-3) -> Array:
    return jnp.sum(values * weights) / (jnp.sum(weights) + slack)
