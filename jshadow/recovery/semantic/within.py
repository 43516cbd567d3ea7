"""Evidence from the photo itself: what do the labels say at places that look like this one?"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jshadow import lssvm
from jshadow.lssvm.linalg import matmul
from jshadow.recovery.semantic.describe import Labels
from jshadow.regions.bilateral import bilateral_means
from jshadow.regions.photometry import LOG_FLOOR

_REG = 3.0
# The deviations of the regions' Gaussian kernels: in log lightness, in a and b, and in pixels of the canvas.
_LOG_DEVIATION, _CHROMA_DEVIATION, _PLACE_DEVIATION = 0.35, 10, 40
_APPEARANCE_DEVIATION = 1.25  # For the root mean square difference of standardised tokens.
_LIKE_COLOUR, _SAME_COLOUR = 1.5, 3  # How many times stricter than those the two plain means are.
# The grid of colours: a cell's size in log lightness and in a and b, where grey lies, and the number of cells.
_LOG_CELL, _CHROMA_CELL, _GREY_CELL, _COLOUR_CELLS = 0.12, 4, 14, (24, 32, 36)


def alike_labels(
    centres: Float[Array, "regions 5"], tokens: Float[Array, "regions d"], labels: Labels
) -> Float[Array, " regions"]:
    """Each region's leave-one-out prediction from colour and from `tokens`, whose channels have unit variance."""
    points = jnp.hstack([_scaled_colours(centres), tokens / (_APPEARANCE_DEVIATION * tokens.shape[1] ** 0.5)])
    errors = lssvm.loo_errors(lssvm.rbf_kernel(points, gamma=0.5), labels.shares, _REG, labels.weights > 0)
    return labels.shares + jnp.nan_to_num(errors)  # With under two labelled regions, the labels stand.


def adjacent_labels(centres: Float[Array, "regions 5"], labels: Labels) -> Float[Array, " regions"]:
    """The mean label of each region's like-coloured neighbours.

    It is the part of `alike_labels` that comes from the regions of one missed shadow vouching for each other.
    """
    points = jnp.hstack([_LIKE_COLOUR * _scaled_colours(centres), centres[:, 3:] / _PLACE_DEVIATION])
    return _gaussian_means(points, labels.shares, labels.weights > 0)


def means_by_colour(
    centres: Float[Array, "regions 5"], values: Float[Array, " regions"], weights: Float[Array, " regions"]
) -> Float[Array, " regions"]:
    """The weighted mean of `values` over the regions of each one's colour, anywhere in the photo."""
    return _gaussian_means(_SAME_COLOUR * _scaled_colours(centres), values, weights)


def colour_means(
    log: Float[Array, "height width"],
    chroma: Float[Array, "2 height width"],
    values: Float[Array, "k height width"],
    weights: Float[Array, "k height width"],
) -> Float[Array, "k height width"]:
    """Means over the pixels of each one's colour, anywhere in the photo. `log` is their `log_lightness`."""
    coordinates = jnp.stack([log / _LOG_CELL, *(chroma / _CHROMA_CELL + _GREY_CELL)])
    return bilateral_means(coordinates, _COLOUR_CELLS, values, weights)


def intricacy(
    mask: Float[Array, "height width"], smoothed: Float[Array, "height width"], known: Float[Array, "height width"]
) -> Float[Array, ""]:
    """High for a mask with much fine outline, which is one that somebody took care over; about 0 for most."""
    fine_detail = jnp.mean(jnp.abs(mask - smoothed) * known)
    return jnp.log((fine_detail + 0.002) / (mask.mean() + 0.02)) + 2


def _scaled_colours(centres: Float[Array, "regions 5"]) -> Float[Array, "regions 3"]:
    return jnp.column_stack([jnp.log(centres[:, 0] + LOG_FLOOR) / _LOG_DEVIATION, centres[:, 1:3] / _CHROMA_DEVIATION])


def _gaussian_means(
    points: Float[Array, "regions d"], values: Float[Array, " regions"], weights: Array
) -> Float[Array, " regions"]:
    """The weighted mean of `values` around each point, under a Gaussian of unit deviation."""
    nearness = jnp.exp(-0.5 * sum((column[:, None] - column) ** 2 for column in points.T))
    sums, totals = matmul(jnp.stack([weights * values, weights]), nearness)
    return sums / (totals + 1e-6)
