"""A folder of photos and one of masks as examples, with the check that precedes any long work."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jshadow.data.recovered import recovery_around
from jshadow.datasets.examples import Example
from jshadow.datasets.inversion import marks_brighter_part, note_if_inverted, point_out_inversion
from jshadow.datasets.mask_sets import open_masks
from jshadow.datasets.pairing import Folder, Pair, pair_folders
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.masks.census import Census, take_census
from jshadow.formats.masks.convention import PLAIN, Convention, settle
from jshadow.formats.masks.deciding import UNNAMED, MaskValues, decide_masks
from jshadow.parallel import Spread, on_threads


class Finding(NamedTuple):
    """What decoding one example showed."""

    census: Census | None = None
    problem: str | None = None
    was_resized: bool = False
    is_brighter: bool | None = None  # Whether the marked part is; None for an empty or a full mask.


def open_folders(
    images: Path,
    masks: Path,
    values: MaskValues = UNNAMED,
    spread: Spread | None = None,
    decode_photos: bool = True,
    unlabelled: Literal["skip", "fill"] | None = None,
) -> list[Example]:
    """The examples, sorted by name.

    Every mask is decoded, to decide the set's convention, and with `decode_photos` every photo. One error names all
    the files that cannot be used. A photo without a mask is an error, unless it is to be skipped or filled.
    """
    if unlabelled is None and recovery_around(masks):  # It has no masks for the photos that it skipped.
        unlabelled = "skip"
    folder, values, drawings = open_masks(masks, images, values)
    pairs, problems, lone = pair_folders(Folder(images), folder, "mask", "neither" if unlabelled else "first")
    problems += [f"{photo}: has no mask in {masks}." for _, photo, mask in pairs if photo == mask]
    if lone and pairs and not unlabelled:
        problems.append("`train` and `recover` pass over photos without a mask if given --unlabelled skip.")
    pairs = [pair for pair in pairs if pair.first != pair.second]
    extra = [Example(name, photo, None) for name, photo in lone] if unlabelled == "fill" else []
    problems += _problems_of_unlabelled(extra, pairs, spread)

    def inspect(some: Sequence[Pair], convention: Convention) -> dict[Path, Finding]:
        examples = [Example(*pair, convention, drawings.get(pair.second)) for pair in some]
        each = spread if spread and some is pairs else on_threads()  # The first guess is too quick to show or share.
        rows = each(lambda example: _inspect(example, decode_photos), examples, "Checking files")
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
    examples = [Example(*pair, convention, drawings.get(pair.second)) for pair in pairs]
    if lone and unlabelled == "skip":
        note(f"Passed over {len(lone)} photo(s) without a mask, such as {lone[0][1]}.")
    if convention.meaning:
        note(f"{masks}: {convention.meaning}.")
    if resized := [path for path, found in findings.items() if found.was_resized]:
        note(f"Resized {len(resized)} mask(s) to the photo's resolution, such as {resized[0]}.")
    brighter = [found.is_brighter for found in findings.values() if found.is_brighter is not None]
    if not decode_photos:
        point_out_inversion(examples)
    elif brighter:
        note_if_inverted(brighter, examples[0])
    else:
        note(f"{masks}: every mask is empty or full, or nearly so.")
    return sorted(examples + extra, key=lambda example: example.name)


def _problems_of_unlabelled(examples: Sequence[Example], pairs: Sequence[Pair], spread: Spread | None) -> list[str]:
    def problem(example: Example) -> str | None:
        try:
            example.read_all()
        except UserError as error:
            return str(error)
        return None

    names = Counter([example.name for example in examples] + [pair.name for pair in pairs])
    twins = [f"{each.photo}: another photo has the same stem. Rename one." for each in examples if names[each.name] > 1]
    unreadable = (spread or on_threads())(problem, examples, "Checking photos") if examples else []
    return twins + list(filter(None, unreadable))


def _inspect(example: Example, decode_photo: bool) -> Finding:
    census = None
    try:
        census = take_census(layer := example.layer())
        if not decode_photo:
            return Finding(census)
        (photo, mask, _, was_resized), _ = example.lay(layer)
    except UserError as error:
        return Finding(census, str(error))
    return Finding(census, None, was_resized, marks_brighter_part(photo, mask))
