"""Score a folder of predicted masks against a folder of true ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jshadow.datasets.examples import Example
from jshadow.datasets.inversion import point_out_inversion
from jshadow.datasets.mask_sets import mask_layer, open_masks
from jshadow.datasets.pairing import Folder, Pair, pair_folders
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.drawings.shapes import Drawing
from jshadow.formats.masks.census import Census, take_census
from jshadow.formats.masks.convention import PLAIN, Convention, settle
from jshadow.formats.masks.deciding import UNNAMED, MaskValues, decide_masks
from jshadow.formats.masks.predictions import decide_predictions
from jshadow.io.alignment import Tie, mask_turn, same_aspect
from jshadow.io.decoding import read_header
from jshadow.io.images import Mask, read_photo, resize, turn, turned_shape
from jshadow.metrics import Counts, count_pixels, pool
from jshadow.parallel import Tracker, thread_map, untracked

_INVERTED_BER = 65  # Chance gives 50.


class Reading(NamedTuple):
    """How the two sets are read."""

    truth: Convention = PLAIN
    prediction: Convention = PLAIN
    # One program wrote all the predictions. So one that fits either way up follows the others, if they agree.
    is_tie_turned: bool | None = None


class ScoredImage(NamedTuple):
    """The counts of a predicted mask that was read from a file."""

    name: str
    counts: Counts
    example: Example | None  # Unknown where only masks were given.
    files: list[Path]
    predicted: Callable[[], Mask]  # Reads the prediction again, upright.


class _Attempt(NamedTuple):
    pair: Pair
    censuses: tuple[Census, Census] | None = None
    problem: UserError | None = None
    scored: ScoredImage | None = None
    was_resized: bool = False
    was_turned: bool | None = None  # None unless the photo is rotated and the prediction showed which way up it is.


def score_folders(
    truths: Path,
    predictions: Path,
    images: Path | None = None,
    values: MaskValues = UNNAMED,
    prediction_value: str | None = None,
    track: Tracker = untracked,
) -> list[ScoredImage]:
    """Count at each true mask's size, as the SBU authors do. Every true mask needs a prediction.

    With `images`, both are laid on their photo by its EXIF rotation.
    """
    true_set = open_masks(truths, images, values)
    predicted_set = open_masks(predictions, images, MaskValues(prediction_value))
    drawings = true_set.drawings | predicted_set.drawings
    pairs, problems, _ = pair_folders(true_set.folder, predicted_set.folder, "prediction")
    with_photos = pair_folders(Folder(images), true_set.folder, "mask").pairs if images else []
    photos = {mask: photo for _, photo, mask in with_photos}
    # Unlabelled pixels that `recover` has kept are no shadow, whatever the truth's are called.
    known_values = true_set.values._replace(ignore=predicted_set.values.ignore or true_set.values.ignore)
    predicted_value = None if predicted_set.drawings else prediction_value

    def attempt(some: Sequence[Pair], reading: Reading) -> list[_Attempt]:
        attempts = thread_map(lambda pair: _score(pair, photos.get(pair.first), drawings, reading), some)
        return list(track(attempts, "Scoring", len(some)) if some is pairs else attempts)

    def problems_in(attempts: list[_Attempt]) -> list[str]:
        return problems + [str(each.problem) for each in attempts if each.problem]

    def decide(attempts: list[_Attempt]) -> Reading:
        if not attempts or not all(each.censuses for each in attempts):
            raise_together(problems_in(attempts))
        true = {each.pair.first: each.censuses[0] for each in attempts if each.censuses}
        predicted = {each.pair.second: each.censuses[1] for each in attempts if each.censuses}
        ways = {each.was_turned for each in attempts} - {None}
        has_tie = any(isinstance(each.problem, Tie) for each in attempts)
        return Reading(
            decide_masks(true, true_set.values),
            decide_predictions(predicted, predicted_value, true, known_values),
            ways.pop() if has_tie and len(ways) == 1 else None,
        )

    reading, attempts = settle(pairs, attempt, decide, Reading())
    raise_together(problems_in(attempts))
    scored = [each.scored for each in attempts if each.scored]
    for folder, convention in ((truths, reading.truth), (predictions, reading.prediction)):
        if convention.meaning:
            note(f"{folder}: {convention.meaning}.")
    if resized := [each.pair.second for each in attempts if each.was_resized]:
        note(f"Resized {len(resized)} prediction(s) to the true mask's size, such as {resized[0]}.")
    _point_out_oddities(scored, predictions)
    return scored


def _score(pair: Pair, photo_path: Path | None, drawings: Mapping[Path, Drawing], reading: Reading) -> _Attempt:
    attempt = _Attempt(pair)
    try:
        true_layer, predicted_layer = (mask_layer(path, drawings.get(path), photo_path) for path in pair[1:])
        attempt = attempt._replace(censuses=(take_census(true_layer), take_census(predicted_layer)))
        (truth, ignored), (prediction, _) = reading.truth.read(true_layer), reading.prediction.read(predicted_layer)
        way = 1
        if photo_path is not None and (header := read_header(photo_path))[1] != 1:
            shape, orientation, photo = turned_shape(*header), header[1], cache(lambda: read_photo(photo_path))
            true_way = mask_turn(pair.first, truth, shape, orientation, photo)
            truth, ignored = turn(truth, true_way), turn(ignored, true_way)
            try:
                way = mask_turn(pair.second, prediction, shape, orientation, photo)
                attempt = attempt._replace(was_turned=way != 1 if 0 < prediction.mean() < 1 else None)
            except Tie:
                if reading.is_tie_turned is None:
                    raise
                way = orientation if reading.is_tie_turned else 1
            prediction = turn(prediction, way)
        # Networks often predict on a square, whatever the photo's shape; any other mismatch is a mistake.
        height, width = prediction.shape
        if height != width and not same_aspect(prediction.shape, truth.shape):
            is_turned = photo_path is None and same_aspect((width, height), truth.shape)
            hint = " If its photo has an EXIF rotation, give the photos with --images." if is_turned else ""
            raise UserError(f"{pair.second}: is {width}×{height}, another shape than {pair.first}.{hint}")
    except UserError as error:
        return attempt._replace(problem=error.with_traceback(None))
    example = (
        None
        if photo_path is None
        else Example(pair.name, photo_path, pair.first, reading.truth, drawings.get(pair.first))
    )
    counts = count_pixels(truth, resize(prediction, truth.shape), ignored)

    def predicted() -> Mask:
        return turn(reading.prediction.read(mask_layer(pair.second, drawings.get(pair.second), photo_path))[0], way)

    files = [drawings[path].file if path in drawings else path for path in (pair.first, pair.second)]
    scored = ScoredImage(pair.name, counts, example, files, predicted)
    return attempt._replace(scored=scored, was_resized=prediction.shape != truth.shape)


def _point_out_oddities(scored: Sequence[ScoredImage], predictions: Path) -> None:
    if examples := [image.example for image in scored if image.example]:
        point_out_inversion(examples)
    counts = pool(image.counts for image in scored)
    if counts.shadow and counts.non_shadow and (counts.scores()["ber"] or 0) > _INVERTED_BER:
        note(
            f"{predictions}: is worse than chance, so the predictions or the true masks look inverted. "
            "Name the shadow's value with --pred-value or --shadow-value (0, if it is black)."
        )
    elif counts.shadow and counts.missed_shadow == counts.shadow and not counts.false_shadow:
        note(f"{predictions}: no pixel is read as shadow. If some should be, give their value with --pred-value.")
