"""The paper's regions and their features (section 7.3): three Lab histograms and two texton histograms."""

import zlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8, UInt16

from jshadow import devices
from jshadow.fourier import REPEATABLE_TRANSFORMS
from jshadow.labels import SHADOW
from jshadow.recovery.columns import Column, derive, listed, shared
from jshadow.recovery.driver import Driver
from jshadow.recovery.paper.canvas import Pixels, Placed
from jshadow.regions.canvas import Canvas
from jshadow.regions.connectivity import connect
from jshadow.regions.histograms import COLOUR_BINS, colour_bins, region_histograms
from jshadow.regions.lsc import cluster_photo
from jshadow.regions.textons import WORDS, balanced_locations, learn_words, texton_maps
from jshadow.regions.texture import mr8_transfers, responses_at

BINS = 3 * COLOUR_BINS + 2 * WORDS
_CUT = 0.02  # The mask's outline runs through a region that has more than this share on each side.
_DICTIONARY_PHOTOS = 500  # A million samples settle 128 words; beyond that, photos are drawn at random.
_RUN = 4


class Segments(NamedTuple):
    """A photo's superpixels, and their colour histograms."""

    regions: UInt16[np.ndarray, "height width"]
    colours: Float[np.ndarray, "regions colour_bins"]


class Dictionaries(NamedTuple):
    """The two dictionaries of textons."""

    words: Float[np.ndarray, "2 words 8"]


class Table(NamedTuple):
    """One row for each region of a photo."""

    features: Float[np.ndarray, "regions bins"]
    labels: UInt8[np.ndarray, " regions"]  # By the majority of its labelled pixels.
    cut: Bool[np.ndarray, " regions"]
    known: Bool[np.ndarray, " regions"]  # Whether most of it is labelled.


def sample_responses(photo: tuple[Pixels, Int[Array, "locations 2"]]) -> Float[Array, "2 8 locations"]:
    """The texture filters' responses at the sampled places, from which the textons are learnt."""
    pixels, locations = photo
    return responses_at(jnp.asarray(pixels), locations).astype(np.float16)


cluster_batch = devices.batched(cluster_photo, static=["canvas"])
sample_batch = devices.batched(sample_responses)
texton_batch = devices.batched(texton_maps, compiler_options=REPEATABLE_TRANSFORMS)


def describe_regions(
    driver: Driver, placed: Column[Placed], canvas: Canvas, superpixels: int, seed: int
) -> tuple[Column[Segments], Column[Table]]:
    """Cut every photo into superpixels, and describe each by histograms of colour and texture."""
    photos, most = driver.photo_of(placed, canvas=canvas), listed([superpixels] * len(placed.keys))
    segments = driver.map(
        "Finding superpixels", Segments, cluster_batch, photos, finish=_segments, beside=[most], canvas=canvas
    )
    words = driver.once(Dictionaries, _learn_dictionaries, placed, seed).value.words
    filters = shared(mr8_transfers(canvas.shape)), shared(words)
    tables = driver.map(
        "Describing regions", Table, texton_batch, photos, *filters, finish=_table, beside=[segments, placed]
    )
    return segments, tables


def _segments(
    found: tuple[Int[np.ndarray, "height width"], Float[np.ndarray, "3 height width"]], most: int
) -> Segments:
    clusters, lab = found
    regions = connect(clusters, lab, most)
    colours = region_histograms(regions, int(regions.max()) + 1, colour_bins(lab), COLOUR_BINS)
    return Segments(regions, colours.astype(np.float16))


def _table(textons: UInt8[np.ndarray, "2 half_height half_width"], segments: Segments, placed: Placed) -> Table:
    regions, colours = segments
    textures = region_histograms(regions[::2, ::2], len(colours), textons, WORDS)
    lit, shadow, void = region_histograms(regions, len(colours), np.minimum(placed.labels, 2)[None], 3).T
    return Table(
        features=np.concatenate([colours, textures], axis=1, dtype=np.float16),
        labels=(shadow > lit).astype(np.uint8),
        cut=np.minimum(shadow, lit) > _CUT,
        known=void < 0.5,
    )


def _learn_dictionaries(driver: Driver, placed: Column[Placed], seed: int) -> Dictionaries:
    # Neighbours belong to different hosts, so drawing them in runs gives each host an equal part.
    runs = np.random.default_rng(seed).permutation(range(0, len(driver.everything), _RUN))
    chosen = [index for start in runs.tolist() for index in driver.everything[start : start + _RUN]]
    locations = derive(_sampled_locations, placed, seed=seed)
    responses = driver.sample("Sampling textures", sample_batch, locations, chosen[:_DICTIONARY_PHOTOS])
    samples = np.concatenate(responses, axis=2, dtype=np.float32)
    words = driver.spread(lambda plane: np.asarray(learn_words(plane, jax.random.key(seed))), list(samples))
    return Dictionaries(np.stack(words))


def _sampled_locations(placed: Placed, *, seed: int) -> tuple[Pixels, Int[np.ndarray, "locations 2"]]:
    mask = placed.labels == SHADOW
    return placed.photo, balanced_locations(mask, np.random.default_rng([seed, zlib.crc32(mask.data)]))
