"""Georeferenced rasters, read and written a window at a time through rasterio."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped, UInt8

from jshadow.errors import UserError, require
from jshadow.io.decoding import PROBABILITY_TAG, Picture, stated_bits, visible_bands
from jshadow.io.depth import find_white
from jshadow.io.images import Photo, as_rgb

Valid = Bool[np.ndarray, "height width"]
Window = tuple[tuple[int, int], tuple[int, int]]  # The ranges of rows and of columns.
RowWriter = Callable[[int, UInt8[np.ndarray, "height width *rgb"], Valid | None], None]

_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".jp2": "JP2OpenJPEG", ".j2k": "JP2OpenJPEG"}
MAX_SIDE = 250_000  # Pixels. Memory grows with the width alone.
_BLOCK = 256  # The side of the written files' blocks, and the height of the strips in which white is sought.
_CACHE_MEGABYTES = 256  # GDAL would keep blocks until they fill 5% of the machine's memory.


def is_georeferenced(path: Path) -> bool:
    """Whether it is a TIFF or a JPEG 2000 that is placed on the Earth, by its own tags or by a world file."""
    if path.suffix.lower() not in _DRIVERS or not path.is_file():
        return False
    require("rasterio", "rasterio", f"{path}: files that may be georeferenced")
    try:
        with _opened(path) as source:
            return bool(source.crs or source.gcps[0] or source.rpcs or not source.transform.is_identity)
    except UserError:  # The decoder of plain photos will name the cause.
        return False


class Raster:
    """An open raster as 8-bit RGB, with one white level for all its windows."""

    def __init__(self, path: Path, source: Any, white: float | None = None) -> None:
        self.path, self._source, self.shape, self._given_white = path, source, source.shape, white
        self.crs = source.crs or source.gcps[1] or (source.rpcs and "EPSG:4326")
        kinds = [kind.name for kind in source.colorinterp]
        self._palette = _palette(source) if kinds[0] == "palette" else None
        if {"red", "green", "blue"} <= {*kinds}:
            self._bands = [kinds.index(colour) + 1 for colour in ("red", "green", "blue")]
        else:
            self._bands = [band + 1 for band in range(visible_bands(len(kinds) - kinds.count("alpha"), path))]
        # GDAL itself heeds an alpha band only in files of two or four bands.
        self._alpha = kinds.index("alpha") + 1 if "alpha" in kinds else None
        self._bits = stated_bits(int(source.tags(1, "IMAGE_STRUCTURE").get("NBITS", 0)))

    @cached_property
    def _white(self) -> float | None:
        """Where the file does not state its depth, this reads all of it."""
        is_plain = self._bits or self._palette is not None or self._source.dtypes[0] == "uint8"
        return self._given_white or (None if is_plain else self._find_white())

    def read_rows(self, top: int, bottom: int) -> tuple[Photo, Valid | None]:
        """The pixels, and which of them hold data, if not all do."""
        samples, valid = self._samples(top, bottom)
        return as_rgb(Picture(samples, palette=self._palette, bits=self._bits), self._white), valid

    def to_degrees(self, points: Float[np.ndarray, "points 2"]) -> Float[np.ndarray, "points 2"]:
        """The longitude and latitude of each x and y, which count pixels from the raster's corner."""
        from rasterio import transform, warp

        place = self._source.transform if self._source.crs else self._source.gcps[0] or self._source.rpcs
        with _naming_damage(self.path):
            xs, ys = transform.xy(place, points[:, 1], points[:, 0], offset="ul")
            return np.column_stack(warp.transform(self.crs, "EPSG:4326", xs, ys))

    @contextmanager
    def twin(self, path: Path, bands: int = 1, is_probability: bool = False) -> Iterator[RowWriter]:
        """Yield a function that writes rows, from a given top one, to an 8-bit raster in the same place on the Earth.

        Missing data is marked in a mask band within the file, so that every level keeps its meaning.
        """
        import rasterio

        source, (height, width) = self._source, self.shape
        layout = {
            "tiled": True,
            "blockxsize": _BLOCK,
            "blockysize": _BLOCK,
            "compress": "deflate",
            "bigtiff": "if_safer",
        }
        checksums: dict[Window, int] = {}
        with rasterio.open(
            path.absolute(), "w", "GTiff", width, height, bands, dtype="uint8", **_place(source), **layout
        ) as target:
            target.update_tags(**{name: value for name, value in source.tags().items() if name == "AREA_OR_POINT"})
            if is_probability:
                target.update_tags(TIFFTAG_IMAGEDESCRIPTION=PROBABILITY_TAG)

            def write(top: int, pixels: UInt8[np.ndarray, "height width *rgb"], valid: Valid | None) -> None:
                window = ((top, top + len(pixels)), (0, width))
                planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
                planes = planes if valid is None else planes * valid
                checksums[window] = _checksum(planes, np.ones(planes.shape[1:], bool) if valid is None else valid)
                target.write(planes, window=window)
                if valid is not None:
                    target.write_mask(valid, window=window)

            yield write
        _check_written(path, checksums)

    def _samples(self, top: int, bottom: int) -> tuple[Shaped[np.ndarray, "height width *rgb"], Valid | None]:
        source, window = self._source, ((top, min(bottom, self.shape[0])), (0, self.shape[1]))
        with _naming_damage(self.path):
            planes = source.read(self._bands, window=window)
            signs = [source.read(self._alpha, window=window) > 0] if self._alpha else []
            if source.mask_flag_enums[0][0].name != "all_valid":
                signs.append(source.read_masks(self._bands, window=window).any(axis=0))
        if planes.dtype.kind == "f":
            signs.append(np.isfinite(planes).all(axis=0))
        if source.nodata and self._palette is None and planes.dtype != np.uint8:
            planes[planes == source.nodata] = 0  # Or it might pass for white.
        samples = np.moveaxis(planes, 0, 2) if len(planes) == 3 else planes[0]
        return samples, np.logical_and.reduce(signs) if signs else None

    def _find_white(self) -> int:
        """From some thousands of pixels in each strip."""
        found = []
        for top in range(0, self.shape[0], _BLOCK):
            samples, valid = self._samples(top, top + _BLOCK)
            step = 1 + self.shape[1] // 100
            found.append((samples[:, ::step] if valid is None else samples[:, ::step][valid[:, ::step]]).flatten())
        try:
            return find_white(np.concatenate(found))
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from error


@contextmanager
def open_raster(path: Path, white: float | None = None) -> Iterator[Raster]:
    """Open a raster for reading in windows, if it is a picture within the limit of size."""
    with _opened(path) as source:
        if max(source.shape) > MAX_SIDE:
            raise UserError(f"{path}: a side is longer than the limit of {MAX_SIDE:,} pixels.")
        if source.dtypes[0].startswith("complex"):
            raise UserError(f"{path}: holds complex numbers, not a picture.")
        yield Raster(path, source, white)


def write_like(given: Path, path: Path, samples: Shaped[np.ndarray, "height width *rgb"]) -> None:
    """Write a GeoTIFF with other samples than the `given` one, and its place, palette, tags and other bands."""
    import rasterio

    with _opened(given) as source, _naming_damage(given), rasterio.MemoryFile() as memory:
        planes, profile = source.read(), source.meta | {"crs": None, "transform": None} | _place(source)
        planes[: np.atleast_3d(samples).shape[2]] = np.moveaxis(np.atleast_3d(samples), 2, 0)
        with memory.open(**profile, compress="deflate") as target:
            target.colorinterp = source.colorinterp
            if source.colorinterp[0].name == "palette":
                target.write_colormap(1, source.colormap(1))
            target.update_tags(**source.tags())
            target.write(planes)
        path.write_bytes(memory.read())  # GDAL itself would not notice a full disk.


def _place(source: Any) -> dict[str, Any]:
    points, crs = source.gcps
    place = {"gcps": points, "crs": crs} if points else {"crs": source.crs, "transform": source.transform}
    return place | {"rpcs": source.rpcs}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import rasterio  # Only here, since it takes a fifth of a second.

    with rasterio.Env(GDAL_CACHEMAX=_CACHE_MEGABYTES << 20, GDAL_TIFF_INTERNAL_MASK=True):
        with _naming_damage(path), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            # With the driver named and an absolute path, no file or name can make GDAL fetch another.
            source = rasterio.open(path.absolute(), driver=_DRIVERS.get(path.suffix.lower(), "GTiff"))
        with source:
            yield source


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    from rasterio.errors import RasterioError

    try:
        yield
    except (RasterioError, UnicodeError) as error:
        raise UserError(f"{path}: cannot be read ({error.__cause__ or error}).") from error


def _check_written(path: Path, checksums: Mapping[Window, int]) -> None:
    """GDAL writes its last blocks on closing, and rasterio raises no error if the disk is full by then."""
    with suppress(UserError), _opened(path) as written, _naming_damage(path):
        found = (_checksum(written.read(window=each), written.read_masks(1, window=each) > 0) for each in checksums)
        if list(found) == list(checksums.values()):
            return
    raise OSError("the file does not hold what was written")


def _checksum(planes: UInt8[np.ndarray, "bands height width"], valid: Valid) -> int:
    return zlib.crc32(planes.tobytes(), zlib.crc32(valid.tobytes()))


def _palette(source: Any) -> UInt8[np.ndarray, "entries 3"]:
    return np.array([colour[:3] for _, colour in sorted(source.colormap(1).items())], np.uint8)
