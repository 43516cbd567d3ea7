"""Recovered masks in the forms that annotation tools take back. They are made from `masks/`, edits and all."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from PIL import Image

from jshadow.data.recovered import mask_path
from jshadow.datasets.examples import Example
from jshadow.errors import UserError
from jshadow.formats.drawings.coco import COCO, EMPTY, revised_coco, with_masks
from jshadow.formats.drawings.formats import read_json
from jshadow.formats.masks import read_mask
from jshadow.formats.masks.classes import has_colour
from jshadow.formats.masks.convention import IGNORED, LIT, SHADOW, Convention, written_values
from jshadow.formats.masks.layer import colour_of
from jshadow.io.decoding import decode
from jshadow.io.images import Mask, resize, turn_back
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import write_text
from jshadow.parallel import thread_map
from jshadow.recovery.folder import ignore_value_of, photos_folder

LABELS = "labels"
_EXACT_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff", ".npy")


class Exports(NamedTuple):
    """The further formats in which the recovered masks are written."""

    coco: bool = False
    class_maps: bool = False

    def with_earlier(self, outputs: OutputFolder) -> "Exports":
        """An export from an earlier run is written again, so that it never disagrees with the masks."""
        has_class_maps = any(map(outputs.holds, (outputs.folder / LABELS).rglob("*")))
        return Exports(self.coco or outputs.holds(outputs.folder / COCO), self.class_maps or has_class_maps)


NO_EXPORTS = Exports()


def export_paths(examples: Sequence[Example], out: Path, exports: Exports) -> list[Path]:
    """What `export` will write. It raises now for masks that cannot be written back."""
    labelled = [example for example in examples if example.mask] if exports.class_maps else []
    for example in labelled:
        values = [value for value, _ in example.convention.roles]
        if (
            example.drawing
            or example.files[1].suffix.lower() not in _EXACT_SUFFIXES
            or not all(map(has_colour, values))
        ):
            raise UserError(
                f"{example.files[1]}: --write-back takes opaque class maps in a lossless format. Try --coco."
            )
        roles: dict[Any, int] = dict(example.convention.index_roles or example.convention.roles)
        if roles.get(0, roles.get("0")) != LIT or SHADOW not in roles.values():
            raise UserError(
                f"{example.files[1]}: --write-back needs a shadow class, and 0 or black for the background."
            )
    return [_class_map_path(out, example) for example in labelled] + ([out / COCO] if exports.coco else [])


def export(examples: Sequence[Example], outputs: OutputFolder, exports: Exports) -> None:
    """Write the recovered masks in those formats."""
    if exports == NO_EXPORTS:
        return
    out, ignore_value = outputs.folder, ignore_value_of(examples)
    done = [example for example in examples if mask_path(out, example.name).exists()]

    def recovered(example: Example) -> Mask:
        return read_mask(mask_path(out, example.name), None, ignore_value and written_values(ignore_value)[IGNORED])

    def write_class_map(example: Example) -> None:
        with outputs.writing(_class_map_path(out, example)) as partial:
            _write_class_map(partial, example, _as_drawn(example, recovered(example)))

    if exports.class_maps:
        list(thread_map(write_class_map, [example for example in done if example.mask]))
    if exports.coco:
        with outputs.writing(out / COCO) as partial:
            write_text(partial, json.dumps(_as_coco(done, recovered)))


def _as_coco(examples: Sequence[Example], recovered: Callable[[Example], Mask]) -> dict[str, Any]:
    """The COCO file that the masks came from, revised; or else a new one."""
    drawings = {example.drawing.name: example.drawing for example in examples if example.drawing}
    sources = {drawing.file for drawing in drawings.values()}
    given: Any = None
    if len(sources) == 1 and (source := sources.pop()).suffix.lower() == ".json":
        given = read_json(source)
    is_coco = isinstance(given, dict) and "images" in given
    others = [example for example in examples if not (is_coco and example.drawing)]
    names = (example.photo.relative_to(photos_folder(example)).as_posix() for example in others)
    new_masks = zip(names, thread_map(recovered, others), strict=True)
    if not is_coco:
        return with_masks(EMPTY, new_masks)
    by_name = {example.drawing.name: example for example in examples if example.drawing}
    shadow = next(iter(drawings.values())).shadow
    revised = revised_coco(given, drawings, lambda name: _as_drawn(by_name[name], recovered(by_name[name])))
    return with_masks(revised, new_masks, shadow)


def _class_map_path(out: Path, example: Example) -> Path:
    return (out / LABELS / example.name).parent / example.files[1].name


def _as_drawn(example: Example, recovered: Mask) -> Mask:
    """The given mask, at its own size and the way up that it was drawn, with the changes made."""
    layer = example.layer()
    (_, before, _, _), way = example.lay(layer)
    added, removed = (resize(turn_back(each, way), layer.shape) for each in (recovered & ~before, before & ~recovered))
    return example.convention.read(layer)[0] & ~removed | added


def _write_class_map(path: Path, example: Example, shadow: Mask) -> None:
    """Shadow is added on the background alone, and leaves background where it is removed."""
    source = example.files[1]
    picture = decode(source)
    shadow, was_shadow = (
        turn_back(m, picture.orientation) for m in (shadow, example.convention.read(example.layer())[0])
    )
    is_array = source.suffix.lower() == ".npy"
    stored = np.load(source, allow_pickle=False) if is_array else picture.samples.copy()
    samples = stored.reshape(picture.samples.shape)
    is_background = ~np.atleast_3d(samples).any(axis=2)
    palette = picture.palette
    samples[shadow & is_background] = _shadow_sample(example.convention, samples.ndim, palette, source)
    samples[was_shadow & ~shadow] = 0
    if is_array:
        np.save(path, samples.reshape(stored.shape), allow_pickle=False)
    elif palette is None and source.suffix.lower() in (".tif", ".tiff"):
        tifffile.imwrite(path, samples, compression="zlib", extratags=[(274, "H", 1, picture.orientation, False)])
    else:
        with Image.open(source) as given:
            image = Image.fromarray(samples if given.mode != "1" else samples > 0)
            if palette is not None:
                image.putpalette(palette.tobytes())
            image.save(path, optimize=False, exif=given.getexif())


def _shadow_sample(convention: Convention, dimensions: int, palette: np.ndarray | None, source: Path) -> object:
    colour = next(colour_of(value) for value, role in convention.roles if role == SHADOW)
    if palette is None:
        return colour if dimensions == 3 else colour[0]
    indices = [index for index, role in convention.index_roles if role == SHADOW]
    if not indices:
        raise UserError(f"{source}: --write-back needs one palette for the whole set.")
    return indices[0]
