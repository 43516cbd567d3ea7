"""A folder of photos and one of masks as examples, with the check that precedes any long work."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from jshadow.datasets.examples import Example
from jshadow.datasets.inversion import point_out_inversion
from jshadow.datasets.mask_set import open_masks
from jshadow.datasets.pairing import list_photos, pair_up
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.masks.encoding import PLAIN
from jshadow.formats.masks.histogram import Histogram, value_histogram
from jshadow.formats.masks.infer import infer_encoding, note_if_never_void
from jshadow.formats.masks.raw import read_raw
from jshadow.formats.masks.values import UNNAMED, MaskValues
from jshadow.formats.painting import label_encoding
from jshadow.io.alignment import check_aspect, turn_by_shape
from jshadow.io.depth import check_white
from jshadow.io.images import check_photo, turned_shape
from jshadow.labels import LIT, SHADOW
from jshadow.parallel import Spread, on_threads
from jshadow.workspace import Workspace


class Finding(NamedTuple):
    """What decoding one example showed, before the meaning of its mask's values is known."""

    histogram: Histogram | None = None
    problem: str | None = None
    was_resized: bool = False
    may_be_turned: bool = False  # Its shape fits the photo with and without the photo's EXIF rotation.


def open_folders(
    images: Path,
    masks: Path,
    values: MaskValues = UNNAMED,
    spread: Spread | None = None,
    decode_photos: bool = True,
    unlabelled: Literal["skip", "fill"] | None = None,
    white: float | None = None,
) -> list[Example]:
    """The examples, sorted by name.

    Every mask is decoded, to infer the set's encoding, and with `decode_photos` every photo. One error names all
    the files that cannot be used. A photo without a mask is an error, unless it is to be skipped or filled.
    """
    if unlabelled is None and Workspace.around(masks):  # It has no masks for the photos that it skipped.
        unlabelled = "skip"
    photos, spread = list_photos(images, masks), spread or on_threads()
    listing, values, labels = open_masks(masks, photos, values)
    pairs, problems, lone = pair_up(photos, listing, "mask", "neither" if unlabelled else "first")
    if lone and pairs and not unlabelled:
        problems.append("`train` and `recover` pass over photos without a mask if given `unlabelled=skip`.")
    encoding = PLAIN if labels is None else label_encoding(masks, labels, values)
    examples = [Example.of(*pair, encoding, check_white(white)) for pair in pairs]
    examples += [Example(name, photo, None, white=white) for name, photo in lone] if unlabelled == "fill" else []
    names = Counter(example.name for example in examples)
    problems += [f"{e.photo}: another photo has the same stem. Rename one." for e in examples if names[e.name] > 1]

    rows = spread(lambda example: _inspect(example, decode_photos), examples, "Checking files")
    findings = [Finding(histogram and Histogram.restore(histogram), *rest) for histogram, *rest in rows]
    raise_together(problems + [found.problem for found in findings if found.problem])
    if labels is None:
        files = zip(examples, findings, strict=True)
        encoding = infer_encoding({e.mask: found.histogram for e, found in files if e.mask and found.histogram}, values)
        examples = [replace(example, encoding=encoding) for example in examples]
    if in_doubt := [example for example, found in zip(examples, findings, strict=True) if found.may_be_turned]:
        raise_together(list(filter(None, spread(_problem_in_turning, in_doubt, "Turning masks"))))

    if lone and unlabelled == "skip":
        note(f"Passed over {len(lone)} photo(s) without a mask, such as {lone[0][1]}.")
    if resized := [example for example, found in zip(examples, findings, strict=True) if found.was_resized]:
        note(f"Resized {len(resized)} mask(s) to the photo's resolution, such as {resized[0].mask}.")
    note_if_never_void(masks, encoding, values)
    drawn = {shape.label for example in examples if example.annotation for shape in example.annotation.shapes}
    present = {number for value, number in encoding.classes if labels is None or value in drawn}
    if SHADOW not in present or (labels is None and LIT not in present):
        note(f"{masks}: every mask is empty or full, or nearly so.")
    point_out_inversion(examples[: len(pairs)])
    return sorted(examples, key=lambda example: example.name)


def _inspect(example: Example, decode_photo: bool) -> Finding:
    try:
        raw = read_raw(example.mask) if example.mask and not example.annotation else None
        shape = raw.shape if raw else example.annotation and example.as_drawn().shape
        found = Finding(raw and value_histogram(raw))
        if decode_photo or not shape:
            size, orientation = check_photo(example.photo, example.white)
            if shape:
                way = turn_by_shape(shape, size, orientation)
                check_aspect(shape := turned_shape(shape, way or 1), size, example.annotation or example.mask)
                return found._replace(was_resized=shape != size, may_be_turned=way is None)
    except UserError as error:
        return Finding(problem=str(error))
    return found


def _problem_in_turning(example: Example) -> str | None:
    try:
        example.labels()
    except UserError as error:
        return str(error)
    return None
