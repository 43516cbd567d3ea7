"""An argmin that compiles to one vectorised pass, which XLA's own does not on a CPU."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int


def tagged_distance(
    points: Float[Array, "d *points"], centre: Float[Array, "d *#points"], index: ArrayLike, bits: int
) -> Int[Array, " *points"]:
    """The squared distance as an integer of the same order, with `index` in its lowest `bits`."""
    distance = sum((a - b) ** 2 for a, b in zip(points, centre, strict=True))
    return lax.bitcast_convert_type(jnp.float32(distance), jnp.int32) & -(1 << bits) | jnp.int32(index)


def tag(tagged: Int[Array, " *points"], bits: int) -> Int[Array, " *points"]:
    return tagged & (1 << bits) - 1
