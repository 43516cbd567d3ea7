"""Annotate a folder of photos from a folder of strokes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jshadow.annotation.segment import grow_strokes
from jshadow.datasets.pairing import Pair, list_masks, list_photos, pair_up
from jshadow.datasets.settling import settle
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.masks import write_mask
from jshadow.formats.masks.histogram import Histogram, value_histogram
from jshadow.formats.strokes import USUAL, Paints, infer_paints, read_sheet, read_strokes
from jshadow.io.depth import check_white
from jshadow.io.images import read_turned_photo
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import refuse_overwriting
from jshadow.parallel import Tracker, thread_map, untracked


class _Checked(NamedTuple):
    path: Path
    histogram: Histogram | None
    problem: str | None = None


def annotate_folder(
    images: Path,
    strokes: Path,
    out: Path,
    shadow_value: str | None = None,
    overwrite: bool = False,
    track: Tracker = untracked,
    white: float | None = None,
) -> int:
    """Write `out/<stem>.png` for each photo that has strokes, as `jshadow annotate` does.

    Args:
        images, strokes, out: the folders of the photos, their strokes and the masks.
        track: shows progress. The other arguments are the command's options.

    Returns:
        How many masks were written.

    Example:
        >>> from jshadow.annotation import annotate_folder
        >>> annotate_folder(Path("sample/images"), Path("sample/strokes"), Path("grown"))
        4
    """
    pairs, problems, unstroked = pair_up(
        list_photos(images, strokes), list_masks(strokes, images), "stroke image", "second"
    )
    if unstroked:
        note(f"Passed over {len(unstroked)} photo(s) with no stroke image, such as {unstroked[0][1]}.")
    inputs = [path for pair in pairs for path in (pair.first, pair.second)]
    refuse_overwriting([out], inputs)
    outputs = OutputFolder(out, "annotate", overwrite)
    outputs.check({out / f"{pair.name}.png": pair.first for pair in pairs}, inputs)

    def check(some: Sequence[Pair], paints: Paints) -> list[_Checked]:
        checked = thread_map(lambda pair: _check(pair, paints, check_white(white)), some)
        return list(track(checked, "Checking files", len(some)) if some is pairs else checked)

    def decide(checked: list[_Checked]) -> Paints:
        histograms = {each.path: each.histogram for each in checked if each.histogram}
        return infer_paints(histograms, shadow_value) if histograms else USUAL

    paints, checked = settle(pairs, check, decide, USUAL)
    raise_together(problems + [each.problem for each in checked if each.problem])

    def annotate(pair: Pair) -> None:
        photo, orientation = read_turned_photo(pair.first, white)
        sheet = read_sheet(pair.second, photo, orientation, paints)
        mask = grow_strokes(photo, *read_strokes(pair.second, sheet, photo.shape, paints))
        with outputs.writing(out / f"{pair.name}.png", pair.first) as partial:
            write_mask(partial, mask)

    with outputs.locked():
        return len(list(track(thread_map(annotate, pairs), "Growing strokes", len(pairs)))) - len(outputs.kept)


def _check(pair: Pair, paints: Paints, white: float | None) -> _Checked:
    histogram = None
    try:
        photo, orientation = read_turned_photo(pair.first, white)
        histogram = value_histogram(sheet := read_sheet(pair.second, photo, orientation, paints))
        read_strokes(pair.second, sheet, photo.shape, paints)
    except UserError as error:
        return _Checked(pair.second, histogram, str(error))
    return _Checked(pair.second, histogram)
