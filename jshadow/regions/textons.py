"""Texton dictionaries: k-means on filter responses, and the nearest word of each response."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Complex, Float, Int, PRNGKeyArray, UInt8

from jshadow.cpu import WIDE_VECTORS
from jshadow.regions.texture import dense_responses

WORDS = 128
LOCATIONS = 2000
_WORDS_AT_ONCE = 16
_SEEDING_POINTS = 16384


def balanced_locations(
    mask: Bool[np.ndarray, "height width"], random: np.random.Generator
) -> Int[np.ndarray, "locations 2"]:
    """Rows and columns, half in shadow and half outside it; all from one if the other is missing."""
    classes = [pixels for pixels in (np.flatnonzero(mask), np.flatnonzero(~mask)) if len(pixels)]
    chosen = np.concatenate([random.choice(pixels, LOCATIONS // len(classes)) for pixels in classes])
    return np.stack(np.unravel_index(chosen, mask.shape), axis=1).astype(np.int32)


def nearest_words(points: Float[Array, "d n"], words: Float[Array, "words d"]) -> Int[Array, " n"]:
    """The index of the word that is closest to each point."""
    return lax.platform_dependent(points, words, cpu=_nearest_by_tags, default=_nearest)


def _nearest(points: Float[Array, "d n"], words: Float[Array, "words d"]) -> Int[Array, " n"]:
    return jnp.argmin(_squared_distances(points[:, None], words.T[..., None]), axis=0).astype(jnp.int32)


def _nearest_by_tags(points: Float[Array, "d n"], words: Float[Array, "words d"]) -> Int[Array, " n"]:
    """A positive float has the order of its bits, so a minimum can carry each word's index in the lowest of them.

    That is one vectorised pass. With an argmin, `recover --method paper` takes 11.4 s for 40 photos, not 8.9.
    """
    index_bits = (1 << (len(words) - 1).bit_length()) - 1

    def tagged(word: Array, index: Array) -> Array:
        distances = _squared_distances(points, word).astype(jnp.float32)
        return lax.bitcast_convert_type(distances, jnp.int32) & ~index_bits | index

    def compare(best: Array, chunk: tuple[Array, Array]) -> tuple[Array, None]:
        return reduce(jnp.minimum, map(tagged, *chunk), best), None

    at_once = np.gcd(len(words), _WORDS_AT_ONCE)
    chunks = words.reshape(-1, at_once, len(points)), jnp.arange(len(words), dtype=jnp.int32).reshape(-1, at_once)
    return lax.scan(compare, jnp.full(points.shape[1:], np.iinfo(np.int32).max, jnp.int32), chunks)[0] & index_bits


def _squared_distances(first: Float[Array, "d ..."], second: Float[Array, "d ..."]) -> Array:
    return reduce(jnp.add, ((a - b) ** 2 for a, b in zip(first, second, strict=True)))


@partial(jax.jit, static_argnames=("count", "iterations"), compiler_options=WIDE_VECTORS)
def learn_words(
    points: Float[Array, "d n"], key: PRNGKeyArray, count: int = WORDS, iterations: int = 25
) -> Float[Array, "count d"]:
    """Lloyd's k-means from a k-means++ start."""
    pool = points[:, :: max(1, points.shape[1] // _SEEDING_POINTS)]

    def seed(distances: Array, draw: Array) -> tuple[Array, Array]:
        totals = jnp.cumsum(distances)
        word = pool[:, jnp.sum(totals < draw * totals[-1])]
        return jnp.minimum(distances, jnp.square(pool - word[:, None]).sum(axis=0)), word

    # Sums of whole numbers do not depend on their order, which a GPU's scatter does not fix.
    unit = (jnp.abs(points).max() + 1e-30) / (2**30 // points.shape[1])
    terms = jnp.concatenate([jnp.round(points / unit), jnp.ones_like(points[:1])]).T.astype(jnp.int32)

    def move(_: int, words: Array) -> Array:
        sums = jax.ops.segment_sum(terms, nearest_words(points, words), count)
        return jnp.where(sums[:, -1:] > 0, unit * sums[:, :-1] / sums[:, -1:], words).astype(words.dtype)

    _, words = lax.scan(seed, jnp.full_like(pool[0], 1e20), jax.random.uniform(key, (count,), points.dtype))
    return lax.fori_loop(0, iterations, move, words)


def texton_maps(
    photo: UInt8[Array, "height width 3"],
    transfers: Complex[Array, "19 _height _width"],
    dictionaries: Float[Array, "2 words 8"],
) -> UInt8[Array, "2 half_height half_width"]:
    """The word of the photo and of its density map, at even rows and columns."""
    responses = dense_responses(photo, transfers)
    words = lax.map(lambda pair: nearest_words(*pair), (responses.reshape(2, 8, -1), dictionaries))
    return words.reshape(2, *responses.shape[2:]).astype(jnp.uint8)
