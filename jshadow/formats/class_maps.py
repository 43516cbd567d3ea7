"""Class maps, written back with their own names, format, size, palette and place on the Earth."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import tifffile
from PIL import Image

from jshadow.errors import UserError
from jshadow.formats.annotation import ClassNames, Files, Labelled, Original
from jshadow.formats.masks.encoding import Encoding
from jshadow.formats.masks.raw import read_raw
from jshadow.formats.masks.values import colour_of, has_colour
from jshadow.io.decoding import decode
from jshadow.io.geotiff import is_georeferenced, write_like
from jshadow.io.images import turn_back
from jshadow.labels import LIT

_EXACT_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff", ".npy")


def can_hold(item: Labelled) -> bool:
    """Whether the photo came with a mask."""
    return item.original is not None


def write(items: Sequence[Labelled], classes: ClassNames) -> Files:
    """A file for each mask."""
    files: Files = []
    for name, original in ((item.name, item.original) for item in items if item.original):
        source, encoding = original.source, original.encoding
        is_exact = isinstance(source, Path) and source.suffix.lower() in _EXACT_SUFFIXES
        source = source if isinstance(source, Path) else source.file
        if not is_exact or not all(has_colour(value) for value, _ in encoding.classes):
            raise UserError(f"{source}: `write_back=` takes opaque class maps in a lossless format. Try `coco=`.")
        numbers = {str(value): number for value, number in encoding.index_classes or encoding.classes}
        if numbers.get("0") != LIT or classes.keys() - set(numbers.values()):
            raise UserError(f"{source}: `write_back=` needs a shadow class, and 0 or black for the background.")
        files.append((str(PurePosixPath(name).with_name(source.name)), partial(_write_map, source, original, classes)))
    return files


def _write_map(source: Path, original: Original, classes: ClassNames, path: Path) -> None:
    """A class takes nothing from those that were not recovered, and leaves background where it is removed."""
    picture, encoding = decode(source), original.encoding
    before, after = (turn_back(m, picture.orientation) for m in (encoding.decode(read_raw(source)), original.revised()))
    is_array = source.suffix.lower() == ".npy"
    stored = np.load(source, allow_pickle=False) if is_array else picture.samples.copy()
    samples = stored.reshape(picture.samples.shape)
    samples[(before != after) & np.isin(before, list(classes))] = 0
    is_background = ~np.atleast_3d(samples).any(axis=2)
    for number in classes:
        sample = _sample(encoding, number, source, picture.palette is not None)
        samples[(after == number) & is_background] = sample if samples.ndim == 3 else sample[0]
    if is_array:
        np.save(path, samples.reshape(stored.shape), allow_pickle=False)
    elif is_georeferenced(source):
        write_like(source, path, samples)
    elif picture.palette is None and source.suffix.lower() in (".tif", ".tiff"):
        tifffile.imwrite(path, samples, compression="zlib", extratags=[(274, "H", 1, picture.orientation, False)])
    else:
        with Image.open(source) as given:
            image = Image.fromarray(samples if given.mode != "1" else samples > 0)
            if picture.palette is not None:
                image.putpalette(picture.palette.tobytes())
            image.save(path, optimize=False, exif=given.getexif())


def _sample(encoding: Encoding, number: int, source: Path, has_palette: bool) -> Sequence[float]:
    if not has_palette:
        return colour_of(str(encoding.value_of(number)))
    if not (indices := [index for index, each in encoding.index_classes if each == number]):
        raise UserError(f"{source}: `write_back=` needs one palette for the whole set.")
    return indices
