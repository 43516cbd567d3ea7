"""Evidence from the photo itself: what do the labels say at places that look like this one?"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jshadow import lssvm
from jshadow.lssvm.linalg import matmul
from jshadow.recovery.semantic.describe import Labels
from jshadow.regions.bilateral import bilateral_means
from jshadow.regions.photometry import LOG_FLOOR

PerRegion = Float[Array, " regions"]

_REG = 3.0
_REACH_STEPS = 3
_AROUND_DEVIATION = 25  # Pixels of the canvas.
# The deviations of the regions' Gaussian kernels: in log lightness, in a and b, and in pixels of the canvas.
_LOG_DEVIATION, _CHROMA_DEVIATION, _PLACE_DEVIATION = 0.35, 10, 40
_APPEARANCE_DEVIATION = 1.25  # For the root mean square difference of standardised tokens.
_LIKE_COLOUR, _SAME_COLOUR = 1.5, 3  # How many times stricter than those the two plain means are.
# The grid of colours: a cell's size in log lightness and in a and b, where grey lies, and the number of cells.
_LOG_CELL, _CHROMA_CELL, _GREY_CELL, _COLOUR_CELLS = 0.12, 4, 14, (24, 32, 36)


def consult_regions(
    centres: Float[Array, "regions 5"],
    tokens: Float[Array, "regions d"],
    labels: Labels,
    scores: PerRegion,
    prior: PerRegion,
) -> dict[str, PerRegion]:
    """The regions' part of the decision's `Terms`. The channels of `tokens` have unit variance."""
    colours, places = _scaled_colours(centres), centres[:, 3:]
    shares, known = labels.shares, (labels.weights > 0).astype(jnp.float32)
    looks = jnp.hstack([colours, tokens / (_APPEARANCE_DEVIATION * tokens.shape[1] ** 0.5)])
    kernel = jnp.exp(-0.5 * lssvm.squared_distances(looks))  # `rbf_kernel` has a loop, at which a GPU would wait.
    errors = lssvm.loo_errors(kernel, shares, _REG, known)
    alike_mask, alike_score = _means(kernel, jnp.stack([shares, scores]), known)
    # The regions of one missed shadow vouch for each other. Their neighbours' labels let the decision discount that.
    adjacency = _gaussian(jnp.hstack([_LIKE_COLOUR * colours, places / _PLACE_DEVIATION]))
    adjacent_mask, adjacent_score, adjacent_prior = _means(adjacency, jnp.stack([shares, scores, prior]), known)
    reach = adjacent_mask
    for _ in range(_REACH_STEPS):
        (reach,) = _means(adjacency, jnp.maximum(reach, shares)[None], known)
    around_mask, around_score = _means(_gaussian(places / _AROUND_DEVIATION), jnp.stack([shares, scores]), known)
    return {
        "score": scores,
        "alike": shares + jnp.nan_to_num(errors),  # With under two labelled regions, the labels stand.
        "alike_mask": alike_mask,
        "alike_score": alike_score,
        "likeness": matmul(known * shares, kernel) / (jnp.sum(known * shares) + 1),
        "adjacent_mask": adjacent_mask,
        "adjacent_score": adjacent_score,
        "adjacent_prior": adjacent_prior,
        "reach": reach,
        "around_mask": around_mask,
        "around_score": around_score,
    }


def means_by_colour(
    centres: Float[Array, "regions 5"], values: Float[Array, "k regions"], weights: PerRegion
) -> Float[Array, "k regions"]:
    """The weighted means of `values` over the regions of each one's colour, anywhere in the photo."""
    return _means(_gaussian(_SAME_COLOUR * _scaled_colours(centres)), values, weights)


def colour_means(
    log: Float[Array, "height width"],
    chroma: Float[Array, "2 height width"],
    values: Float[Array, "k height width"],
    weights: Float[Array, "k height width"],
) -> Float[Array, "k height width"]:
    """Means over the pixels of each one's colour, anywhere in the photo. `log` is their `log_lightness`."""
    coordinates = jnp.stack([log / _LOG_CELL, *(chroma / _CHROMA_CELL + _GREY_CELL)])
    return bilateral_means(coordinates, _COLOUR_CELLS, values, weights)


def _scaled_colours(centres: Float[Array, "regions 5"]) -> Float[Array, "regions 3"]:
    return jnp.column_stack([jnp.log(centres[:, 0] + LOG_FLOOR) / _LOG_DEVIATION, centres[:, 1:3] / _CHROMA_DEVIATION])


def _gaussian(points: Float[Array, "regions d"]) -> Float[Array, "regions regions"]:
    return jnp.exp(-0.5 * sum((column[:, None] - column) ** 2 for column in points.T))


def _means(
    nearness: Float[Array, "regions regions"], values: Float[Array, "k regions"], weights: PerRegion
) -> Float[Array, "k regions"]:
    sums = matmul(jnp.vstack([weights * values, weights]), nearness)
    return sums[:-1] / (sums[-1] + 1e-6)
