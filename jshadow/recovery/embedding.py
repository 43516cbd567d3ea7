"""What the semantic method knows of each photo: its regions, and the backbone's features at them."""

from pathlib import Path
from threading import Lock

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8

from jshadow.data.fingerprints import fingerprint
from jshadow.data.images import read_photo, resize
from jshadow.data.outputs import file_digest
from jshadow.errors import UserError
from jshadow.models.dinov2 import PATCH, Dinov2, load_dinov2, patch_features
from jshadow.models.pretrained import WEIGHTS_FILE
from jshadow.recovery.collection import Collection
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import Arrays, digest
from jshadow.regions.canvas import Canvas
from jshadow.regions.histograms import region_means
from jshadow.regions.lsc import segment
from jshadow.regions.photometry import region_photometry

LAYERS = (3, 6, 9, 12)
_GRID = (20, 28)  # Patches of a landscape photo.


class Embeddings:
    """Computed when first asked for, and then read from the store."""

    def __init__(self, photos: Collection, settings: Settings) -> None:
        self.photos, self.count = photos, settings.superpixels
        self.canvas = Canvas.for_superpixels(self.count)
        self._source = None if settings.backbone is None else Path(settings.backbone)
        self._backbone: Dinov2 | None = None
        self._loading = Lock()
        weights = self._source and (self._source / WEIGHTS_FILE if self._source.is_dir() else self._source)
        self.key = digest(self.count, weights and (file_digest(weights) if weights.is_file() else "missing"))

    def photo(self, index: int) -> Arrays:
        """`regions`, their photometry, the quantised `patches` and `scales`, and the photo's `fingerprint`."""

        def compute() -> Arrays:
            photo = read_photo(self.photos.examples[index].photo)
            is_tall = photo.shape[0] > photo.shape[1]  # The backbone must see it upright, not transposed.
            upright = resize(photo, tuple(PATCH * side for side in (_GRID[::-1] if is_tall else _GRID)))
            patches, scales = jax.device_get(_quantise(patch_features(self._load(), upright[None], LAYERS)[0]))
            regions, lab = segment(self.canvas.place(photo), self.canvas, self.count)
            return {
                "regions": regions,
                "patches": patches.swapaxes(0, 1) if is_tall else patches,
                "scales": scales,
                "fingerprint": np.array(fingerprint(photo)),
                **region_photometry(regions, lab, self.count),
            }

        return self.photos.store.fetch("embeddings", digest(self.key, self.photos.photo_keys[index]), compute)

    def labels(self, index: int) -> Arrays:
        """Each region's share of shadow as `labels`, and its labelled area, near 1 on average, as `weights`."""

        def compute() -> Arrays:
            _, mask, ignored, _ = self.photos.examples[index].read_all()
            regions = self.photo(index)["regions"]
            shadow, known = (region_means(regions, self.canvas.place(plane)) for plane in (mask, ~ignored))
            areas = np.bincount(regions.ravel()) * np.float32(1000 / regions.size)
            columns = {"labels": np.minimum(shadow / np.maximum(known, 1e-6), 1), "weights": known * areas}
            return {name: np.pad(np.float32(c), (0, self.count - len(c))) for name, c in columns.items()}

        return self.photos.store.fetch("labels", digest(self.count, self.photos.pair_keys[index]), compute)

    def features(self, index: int) -> Float[Array, "regions features"]:
        photo = self.photo(index)
        positions = photo["centres"][:, 3:] / np.array(self.canvas.shape, np.float32)
        return _at_regions(photo["patches"], photo["scales"], positions, photo["contrasts"])

    def _load(self) -> Dinov2:
        with self._loading:
            if self._backbone is None:
                try:
                    self._backbone = load_dinov2(self._source)
                except UserError as error:
                    raise UserError(f"{error}\n--method paper needs no backbone.") from error
            return self._backbone


@jax.jit
def _quantise(
    features: Float[Array, "rows columns layers width"],
) -> tuple[Int8[Array, "rows columns features"], Float[Array, " features"]]:
    """A byte a number keeps a photo's features under a megabyte on disk."""
    features = features.reshape(*features.shape[:2], -1)
    scales = jnp.abs(features).max(axis=(0, 1)) / 127 + 1e-12
    return jnp.round(features / scales).astype(jnp.int8), scales


@jax.jit
def _at_regions(
    patches: Int8[Array, "rows columns features"],
    scales: Float[Array, " features"],
    positions: Float[Array, "regions 2"],
    contrasts: Float[Array, "regions contrasts"],
) -> Float[Array, "regions all_features"]:
    """The contrasts, then the backbone's features interpolated at each region's centre."""
    last = jnp.array(patches.shape[:2]) - 1
    places = jnp.clip(positions * (last + 1) - 0.5, 0, last - 1e-3)
    (row, column), (down, across) = places.astype(int).T, (places % 1).T[..., None]
    top, bottom = ((1 - across) * patches[r, column] + across * patches[r, column + 1] for r in (row, row + 1))
    return jnp.concatenate([contrasts, ((1 - down) * top + down * bottom) * scales], axis=1)
