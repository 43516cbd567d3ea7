"""The paper's region features (section 7.3): three Lab histograms and two texton histograms."""

import jax
import numpy as np
from jaxtyping import Float, UInt16

from jshadow.data.images import read_photo
from jshadow.recovery.collection import Collection
from jshadow.recovery.store import Arrays, digest
from jshadow.regions.canvas import Canvas
from jshadow.regions.histograms import COLOUR_BINS, colour_bins, region_histograms, region_means
from jshadow.regions.lsc import segment
from jshadow.regions.textons import LOCATIONS, WORDS, balanced_locations, learn_words, texton_maps
from jshadow.regions.texture import mr8_transfers, responses_at

_CUT = 0.02  # The mask's outline runs through a region that has more than this share on each side.
_DICTIONARY_PHOTOS = 500  # A million samples settle 128 words; beyond that, photos are drawn at random.


class RegionFeatures:
    """Each photo's regions, computed when first asked for and then read from the store."""

    def __init__(self, photos: Collection, superpixels: int, seed: int) -> None:
        self.photos, self.superpixels, self.seed = photos, superpixels, seed
        self.canvas = Canvas.for_superpixels(superpixels)
        self.key = digest(photos.pair_keys, seed, superpixels)
        self.dictionaries = photos.store.fetch("dictionaries", self.key, self._learn_dictionaries)["words"]

    def regions(self, index: int) -> UInt16[np.ndarray, "rows columns"]:
        return self._segmented(index)["regions"]

    def table(self, index: int) -> Arrays:
        """For each region: its `features`, its majority label, and whether that is `known` or `cut`."""

        def compute() -> Arrays:
            photo, mask, ignored, _ = self.photos.examples[index].read_all()
            placed = self.canvas.place(photo)
            words = texton_maps(placed, mr8_transfers(self.canvas.shape), self.dictionaries)
            segmented = self._segmented(index, placed)
            regions, colours = segmented["regions"], segmented["colours"]
            textures = region_histograms(regions[::2, ::2], len(colours), np.asarray(words), WORDS)
            shadow, unknown = (region_means(regions, self.canvas.place(plane)) for plane in (mask, ignored))
            return {
                "features": np.concatenate([colours, textures], axis=1).astype(np.float16),
                "labels": (shadow > (1 - unknown) / 2).astype(np.uint8),
                "cut": np.minimum(shadow, 1 - unknown - shadow) > _CUT,
                "known": unknown < 0.5,
            }

        return self.photos.store.fetch("features", digest(self.key, index), compute)

    def _segmented(self, index: int, placed: np.ndarray | None = None) -> Arrays:
        def compute() -> Arrays:
            pixels = self.canvas.place(read_photo(self.photos.examples[index].photo)) if placed is None else placed
            regions, lab = segment(pixels, self.canvas, self.superpixels)
            colours = region_histograms(regions, int(regions.max()) + 1, colour_bins(lab), COLOUR_BINS)
            return {"regions": regions, "colours": colours.astype(np.float16)}

        return self.photos.store.fetch("regions", digest(self.photos.photo_keys[index], self.superpixels), compute)

    def _learn_dictionaries(self) -> Arrays:
        chosen = set(np.random.default_rng(self.seed).permutation(len(self.photos))[:_DICTIONARY_PHOTOS].tolist())

        def sample(index: int) -> Float[np.ndarray, "2 8 locations"]:
            def compute() -> Arrays:
                photo, mask = map(self.canvas.place, self.photos.examples[index].read())
                locations = balanced_locations(mask, np.random.default_rng(int(key, 16)))
                return {"responses": np.asarray(responses_at(photo, locations), np.float16)}

            if index not in chosen:
                return np.empty((2, 8, 0), np.float16)
            key = digest(self.photos.pair_keys[index], self.seed, self.canvas, LOCATIONS)
            return self.photos.store.fetch("samples", key, compute)["responses"]

        samples = np.concatenate(self.photos.each("Sampling textures", sample), axis=2, dtype=np.float32)
        planes = self.photos.track(samples, "Learning textons", len(samples))
        return {"words": np.stack([np.asarray(learn_words(plane, jax.random.key(self.seed))) for plane in planes])}
