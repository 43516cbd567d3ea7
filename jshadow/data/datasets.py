"""Datasets of photos and masks, and the check that precedes any long work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jshadow.data.alignment import fit_mask, mask_turn
from jshadow.data.images import Photo, read_turned_photo, turn
from jshadow.data.layouts import dataset_folders
from jshadow.data.masks.census import Census, take_census
from jshadow.data.masks.convention import LIT, PLAIN, Convention, Mask, settle
from jshadow.data.masks.deciding import UNNAMED, MaskValues, decide_masks
from jshadow.data.masks.layer import Layer, read_layer
from jshadow.data.pairing import Pair, pair_folders
from jshadow.errors import UserError, note, raise_together
from jshadow.parallel import Spread, on_threads, thread_map

_INVERTED_SHARE = 0.75  # Of the masks that mark the brighter part of their photo.
_STRIDE = 8  # Between the pixels whose brightness is compared.
_INVERSION_SAMPLE = 8  # Photos that are looked at where the others need not be decoded.


class Annotated(NamedTuple):
    photo: Photo
    mask: Mask
    ignored: Mask
    was_resized: bool


@dataclass(frozen=True)
class Example:
    name: str  # The photo's path below its folder, without the extension.
    photo: Path
    mask: Path
    convention: Convention = PLAIN

    def read(self) -> tuple[Photo, Mask]:
        """The upright photo, and its mask at the same size and orientation."""
        return self.read_all()[:2]

    def read_all(self) -> Annotated:
        return self.lay(read_layer(self.mask))

    def lay(self, layer: Layer) -> Annotated:
        """`read_all`, given the decoded mask."""
        photo, orientation = read_turned_photo(self.photo)
        mask, ignored = self.convention.read(layer)
        way = mask_turn(self.mask, mask, photo.shape, orientation, lambda: photo)
        mask, ignored = turn(mask, way), turn(ignored, way)
        if mask.shape == photo.shape[:2]:
            return Annotated(photo, mask, ignored, was_resized=False)
        mask, ignored = fit_mask(mask, photo.shape, self.mask), fit_mask(ignored, photo.shape, self.mask)
        return Annotated(photo, mask & ~ignored, ignored, was_resized=True)


class Finding(NamedTuple):
    """What decoding one example showed."""

    census: Census | None = None
    problem: str | None = None
    was_resized: bool = False
    is_brighter: bool | None = None  # Whether the marked part is; None for an empty or a full mask.


def open_dataset(
    dataset: str | Path | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    values: MaskValues = UNNAMED,
    spread: Spread | None = None,
    decode_photos: bool = True,
) -> list[Example]:
    """The examples, sorted by name. `images` and `masks` stand in for a dataset, or replace its folders.

    Every mask is decoded, to decide the set's convention, and with `decode_photos` every photo. One error names all
    the files that cannot be used.
    """
    if dataset is not None:
        own_images, own_masks = dataset_folders(dataset)
        images, masks = images or own_images, masks or own_masks
    if images is None or masks is None:
        raise UserError("Give a DATASET, or both --images and --masks.")
    pairs, problems = pair_folders(images, masks, "mask")
    problems += [f"{photo}: has no mask in {masks}." for _, photo, mask in pairs if photo == mask]
    pairs = [pair for pair in pairs if pair.first != pair.second]

    def inspect(some: Sequence[Pair], convention: Convention) -> dict[Path, Finding]:
        examples = [Example(*pair, convention) for pair in some]
        rows = (spread or on_threads())(lambda example: _inspect(example, decode_photos), examples, "Checking files")
        findings = (Finding(census and Census.restore(census), *rest) for census, *rest in rows)
        return dict(zip((pair.second for pair in some), findings, strict=True))

    def problems_in(findings: dict[Path, Finding]) -> list[str]:
        return problems + [found.problem for found in findings.values() if found.problem]

    def decide(findings: dict[Path, Finding]) -> Convention:
        censuses = {path: found.census for path, found in findings.items() if found.census}
        if len(censuses) < len(findings) or not censuses:
            raise_together(problems_in(findings))
        return decide_masks(censuses, values)

    convention, findings = settle(pairs, inspect, decide, PLAIN)
    raise_together(problems_in(findings))
    examples = [Example(*pair, convention) for pair in pairs]
    if convention.meaning:
        note(f"{masks}: {convention.meaning}.")
    if resized := [path for path, found in findings.items() if found.was_resized]:
        note(f"Resized {len(resized)} mask(s) to the photo's resolution, such as {resized[0]}.")
    brighter = [found.is_brighter for found in findings.values() if found.is_brighter is not None]
    if not decode_photos:
        point_out_inversion(examples)
    elif brighter:
        _note_if_inverted(brighter, examples[0])
    else:
        note(f"{masks}: every mask is empty or full, or nearly so.")
    return examples


def point_out_inversion(examples: Sequence[Example]) -> None:
    """Look at a few photos, spread over the set."""
    sample = examples[:: -(-len(examples) // _INVERSION_SAMPLE)]
    findings = thread_map(lambda example: _inspect(example, decode_photo=True), sample)
    if brighter := [found.is_brighter for found in findings if found.is_brighter is not None]:
        _note_if_inverted(brighter, examples[0])


def _note_if_inverted(brighter: Sequence[bool], example: Example) -> None:
    if np.mean(brighter) > _INVERTED_SHARE:
        other = next((value for value, role in example.convention.roles if role == LIT), "0")
        note(
            f"The masks in {example.mask.parent} look inverted: they mark the brighter part of most photos. "
            f"If so, pass --shadow-value {other}."
        )


def _inspect(example: Example, decode_photo: bool) -> Finding:
    census = None
    try:
        census = take_census(layer := read_layer(example.mask))
        if not decode_photo:
            return Finding(census)
        photo, mask, _, was_resized = example.lay(layer)
    except UserError as error:
        return Finding(census, str(error))
    green, marked = photo[::_STRIDE, ::_STRIDE, 1], mask[::_STRIDE, ::_STRIDE]
    is_brighter = bool(green[marked].mean() > green[~marked].mean()) if 0 < marked.mean() < 1 else None
    return Finding(census, None, was_resized, is_brighter)
