"""The paper's regions and their features (section 7.3): three Lab histograms and two texton histograms."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8, UInt16

from jshadow import devices, hosts
from jshadow.fourier import REPEATABLE_TRANSFORMS
from jshadow.recovery.driver import Driver
from jshadow.recovery.placing import IGNORED, SHADOW, Pixels, Placed
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest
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


class Described(NamedTuple):
    """The readers of this host's described photos."""

    segments: Callable[[int], Segments]
    tables: Callable[[int], Table]
    key: str  # Of the whole set, as it was described.


def sample_responses(photo: tuple[Pixels, Int[Array, "locations 2"]]) -> Float[Array, "2 8 locations"]:
    """The texture filters' responses at the sampled places, from which the textons are learnt."""
    pixels, locations = photo
    return responses_at(jnp.asarray(pixels), locations).astype(np.float16)


cluster_batch = devices.batched(cluster_photo, static=["canvas"])
sample_batch = devices.batched(sample_responses)
texton_batch = devices.batched(texton_maps, compiler_options=REPEATABLE_TRANSFORMS)


def describe_regions(driver: Driver, placed: Callable[[int], Placed], canvas: Canvas, settings: Settings) -> Described:
    """Cut every photo into superpixels, and describe each by histograms of colour and texture."""
    describer = digest(settings.superpixels, devices.describe_kind())
    segments = driver.keep(
        "Finding superpixels",
        Segments,
        [digest(describer, key) for key in driver.photos.photo_keys],
        load=lambda index: placed(index).photo,
        stage=partial(cluster_batch, canvas=canvas),
        finish=lambda index, found: _segments(found[0], found[1], settings.superpixels),
    )
    key = digest(hosts.gather_records([describer])[0], driver.photos.pair_keys, settings.seed)
    words = driver.keep_for_set(Dictionaries, key, lambda: _learn_dictionaries(driver, placed, settings.seed)).words
    shared = devices.replicate((mr8_transfers(canvas.shape), words))
    tables = driver.keep(
        "Describing regions",
        Table,
        [digest(key, index) for index in driver.everything],
        load=lambda index: placed(index).photo,
        stage=lambda photos: texton_batch(photos, *shared),
        finish=lambda index, textons: _table(segments(index), textons, np.asarray(placed(index).marks)),
    )
    return Described(segments, tables, key)


def _segments(
    clusters: Int[np.ndarray, "height width"], lab: Float[np.ndarray, "3 height width"], most: int
) -> Segments:
    regions = connect(clusters, lab, most)
    colours = region_histograms(regions, int(regions.max()) + 1, colour_bins(lab), COLOUR_BINS)
    return Segments(regions, colours.astype(np.float16))


def _table(segments: Segments, textons: UInt8[np.ndarray, "2 half_height half_width"], marks: np.ndarray) -> Table:
    regions, colours = segments
    textures = region_histograms(regions[::2, ::2], len(colours), textons, WORDS)
    shares = region_histograms(regions, len(colours), marks[None] - IGNORED, SHADOW - IGNORED + 1)
    ignored, lit, shadow = shares.T
    return Table(
        features=np.concatenate([colours, textures], axis=1, dtype=np.float16),
        labels=(shadow > lit).astype(np.uint8),
        cut=np.minimum(shadow, lit) > _CUT,
        known=ignored < 0.5,
    )


def _learn_dictionaries(driver: Driver, placed: Callable[[int], Placed], seed: int) -> Dictionaries:
    # Neighbours belong to different hosts, so drawing them in runs gives each host an equal part.
    runs = np.random.default_rng(seed).permutation(range(0, len(driver.everything), _RUN))
    chosen = [index for start in runs.tolist() for index in driver.everything[start : start + _RUN]][
        :_DICTIONARY_PHOTOS
    ]

    def load(index: int) -> tuple[Pixels, np.ndarray]:
        photo = placed(index)
        mask = np.asarray(photo.marks) == SHADOW
        return photo.photo, balanced_locations(mask, np.random.default_rng([seed, zlib.crc32(mask.data)]))

    own = [index for index in chosen if index in driver.own]
    sampled = driver.run("Sampling textures", own, load, sample_batch, lambda index, responses: (index, [responses]))
    responses = hosts.merge(dict(sampled))
    samples = np.concatenate([responses[index][0] for index in chosen], axis=2, dtype=np.float32)
    words = hosts.shared_map(lambda plane: np.asarray(learn_words(plane, jax.random.key(seed))), list(samples))
    return Dictionaries(np.stack(words))
