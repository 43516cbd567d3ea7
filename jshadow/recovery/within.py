"""Evidence from the photo itself: what do the labels say at places that look like this one?"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8, UInt16

from jshadow import lssvm
from jshadow.colour import rgb_to_lab
from jshadow.regions.bilateral import bilateral_means, log_lightness, nearby_means
from jshadow.regions.photometry import LOG_FLOOR

_REG = 3.0


@jax.jit
def region_evidence(
    centres: Float[Array, "regions 5"],
    appearance: Float[Array, "regions d"],
    labels: Float[Array, " regions"],
    weights: Float[Array, " regions"],
) -> dict[str, Float[Array, " regions"]]:
    """`alike` is the leave-one-out prediction from colour and appearance (features of unit variance).

    `adjacent` is the mean label of like-coloured neighbours. It is the part of `alike` that comes from
    the regions of one missed shadow vouching for each other, and the decision takes it off again.
    """
    colour = jnp.column_stack([jnp.log(centres[:, 0] + LOG_FLOOR) / 0.35, centres[:, 1:3] / 10])
    teaches = (weights > 0).astype(labels.dtype)
    similar = lssvm.rbf_kernel(jnp.hstack([colour, appearance * (0.64 / appearance.shape[1]) ** 0.5]), gamma=0.5)
    near = lssvm.rbf_kernel(jnp.hstack([1.5 * colour, centres[:, 3:] / 40]), gamma=0.5) * teaches
    return {
        # With under two labelled regions there is no prediction, and the labels stand.
        "alike": labels + jnp.nan_to_num(lssvm.loo_errors(similar, labels, _REG, teaches)),
        "adjacent": (near * labels).sum(axis=1) / (near.sum(axis=1) + 1e-6),
    }


@jax.jit
def pixel_evidence(
    placed: UInt8[Array, "rows columns 3"],
    mask: Bool[Array, "rows columns"],
    known: Bool[Array, "rows columns"],
    regions: UInt16[Array, "rows columns"],
    semantic: Float[Array, " regions"],
) -> dict[str, Float[Array, "..."]]:
    """The mask and the semantic scores, averaged over pixels of one colour, and over near ones of one lightness.

    These carry the regions' evidence to the photo's own edges.
    """
    lightness, a, b = jnp.moveaxis(rgb_to_lab(placed.astype(jnp.float32) / 255), -1, 0)
    log = log_lightness(lightness)
    values = jnp.stack([mask, semantic[regions.astype(jnp.int32)]]).astype(jnp.float32)
    weights = jnp.stack([known, jnp.ones_like(known)]).astype(jnp.float32)
    by_colour = bilateral_means(jnp.stack([log / 0.12, a / 4 + 14, b / 4 + 14]), (24, 32, 36), values, weights)
    nearby = nearby_means(log, values, weights)
    misfit = jnp.mean(jnp.abs(values[0] - nearby[0]) * weights[0])
    return {
        "colour_mask": by_colour[0],
        "colour_semantic": by_colour[1],
        "nearby_mask": nearby[0],
        "nearby_semantic": nearby[1],
        # High for a mask with much fine outline, which is one that somebody took care over.
        "intricacy": jnp.log((misfit + 0.002) / (values[0].mean() + 0.02)) + 2,
    }
