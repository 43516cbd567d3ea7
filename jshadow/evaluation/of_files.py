"""Score a folder of predicted masks against a folder of true ones."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jshadow.datasets.examples import Example
from jshadow.datasets.inversion import point_out_inversion
from jshadow.datasets.mask_set import MaskSource, open_masks, read_source, survey_source
from jshadow.datasets.pairing import Pair, list_photos, pair_up, split_masks
from jshadow.datasets.predictions import check_shape, note_scale, prediction_encoding
from jshadow.datasets.settling import settle
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.masks import PLAIN, Encoding, MaskValues
from jshadow.formats.masks.histogram import Histogram
from jshadow.formats.masks.infer import infer_encoding, note_if_never_void
from jshadow.formats.masks.scores import Scale
from jshadow.formats.masks.values import UNNAMED
from jshadow.formats.painting import label_encoding
from jshadow.io.alignment import Tie, labels_turn, same_aspect
from jshadow.io.decoding import read_header
from jshadow.io.images import Mask, read_photo, resize, turn, turned_shape
from jshadow.labels import SHADOW, VOID
from jshadow.metrics import Counts, count_pixels, pool
from jshadow.parallel import Tracker, thread_map, untracked

_INVERTED_BER = 65  # Chance gives 50.


class Reading(NamedTuple):
    """How the two sets are read."""

    truth: Encoding = PLAIN
    prediction: Encoding | Scale = PLAIN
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
    histograms: tuple[Histogram | None, Histogram | None] | None = None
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
    white: float | None = None,
) -> list[ScoredImage]:
    """Count at each true mask's size, as the SBU authors do. Every true mask needs a prediction.

    With `images`, both are laid on their photo by its EXIF rotation.
    """
    listed = list_photos(images, truths) if images else None
    true_set = open_masks(truths, listed, values, predictions)
    predicted_set = open_masks(predictions, listed, MaskValues(prediction_value), truths)
    sides = true_set.listing, predicted_set.listing
    if truths.resolve() == predictions.resolve() and true_set.labels is None:  # As `a.png` beside `a_pred.png`.
        apart = split_masks(true_set.listing)
        sides = apart if all(side.entries for side in apart) else sides
    pairs, problems, _ = pair_up(*sides, "prediction")
    photos = {mask: photo for _, photo, mask in pair_up(listed, true_set.listing, "mask")[0]} if listed else {}

    def attempt(some: Sequence[Pair], reading: Reading) -> dict[Pair, _Attempt]:
        attempts = thread_map(lambda pair: _score(pair, photos.get(pair.first), reading, white), some)
        return dict(zip(some, track(attempts, "Scoring", len(some)) if some is pairs else attempts, strict=True))

    def problems_in(attempts: dict[Pair, _Attempt]) -> list[str]:
        return problems + [str(each.problem) for each in attempts.values() if each.problem]

    def decide(attempts: dict[Pair, _Attempt]) -> Reading:
        if not attempts or not all(each.histograms for each in attempts.values()):
            raise_together(problems_in(attempts))
        found = [(pair, each.histograms) for pair, each in attempts.items() if each.histograms]
        true = {pair.first: values for pair, (values, _) in found if values}
        predicted = {pair.second: values for pair, (_, values) in found if values}
        ways = {each.was_turned for each in attempts.values()} - {None}
        has_tie = any(isinstance(each.problem, Tie) for each in attempts.values())
        return Reading(
            infer_encoding(true, true_set.values) if true else guess.truth,
            prediction_encoding(predicted_set, predicted, true, true_set.values) if predicted else guess.prediction,
            ways.pop() if has_tie and len(ways) == 1 else None,
        )

    guess = Reading(  # An export's labels are known before any of it is painted.
        PLAIN if true_set.labels is None else label_encoding(truths, true_set.labels, values),
        PLAIN if predicted_set.labels is None else prediction_encoding(predicted_set, {}, {}, values),
    )
    reading, attempts = settle(pairs, attempt, decide, guess)
    raise_together(problems_in(attempts))
    scored = [each.scored for each in attempts.values() if each.scored]
    note_if_never_void(truths, reading.truth, true_set.values)
    note_scale(predictions, reading.prediction)
    if resized := [pair.second for pair, each in attempts.items() if each.was_resized]:
        note(f"Resized {len(resized)} prediction(s) to the true mask's size, such as {resized[0]}.")
    _point_out_oddities(scored, predictions)
    return scored


def _score(pair: Pair[MaskSource, MaskSource], photo: Path | None, reading: Reading, white: float | None) -> _Attempt:
    attempt, way = _Attempt(), 1
    try:
        truth, true_values = survey_source(pair.first, reading.truth, photo)
        prediction, predicted_values = survey_source(pair.second, reading.prediction, photo)
        attempt = _Attempt((true_values, predicted_values))
        if photo is not None and (header := read_header(photo))[1] != 1:
            shape, orientation, pixels = turned_shape(*header), header[1], cache(lambda: read_photo(photo, white))
            truth = turn(truth, labels_turn(pair.first, truth, shape, orientation, pixels))
            try:
                way = labels_turn(pair.second, prediction, shape, orientation, pixels)
                attempt = attempt._replace(was_turned=way != 1 if prediction.min() < prediction.max() else None)
            except Tie:
                if reading.is_tie_turned is None:
                    raise
                way = orientation if reading.is_tie_turned else 1
            prediction = turn(prediction, way)
        is_turned = photo is None and same_aspect(prediction.shape[::-1], truth.shape)
        hint = " If its photo has an EXIF rotation, give the photos with `images=`." if is_turned else ""
        check_shape(pair.second, prediction.shape, pair.first, truth.shape, hint)
    except UserError as error:
        return attempt._replace(problem=error.with_traceback(None))

    def predicted() -> Mask:
        return turn(read_source(pair.second, reading.prediction, photo), way) == SHADOW

    example = Example.of(pair.name, photo, pair.first, reading.truth, white) if photo else None
    counts = count_pixels(truth == SHADOW, resize(prediction == SHADOW, truth.shape), truth == VOID)
    files = [source if isinstance(source, Path) else source.file for source in (pair.first, pair.second)]
    scored = ScoredImage(pair.name, counts, example, files, predicted)
    return attempt._replace(scored=scored, was_resized=prediction.shape != truth.shape)


def _point_out_oddities(scored: Sequence[ScoredImage], predictions: Path) -> None:
    if examples := [image.example for image in scored if image.example]:
        point_out_inversion(examples)
    counts = pool(image.counts for image in scored)
    if counts.shadow and counts.non_shadow and (counts.scores()["ber"] or 0) > _INVERTED_BER:
        note(
            f"{predictions}: is worse than chance, so the predictions or the true masks look inverted. "
            "Name the shadow's value with `pred_value=` or `shadow_value=` (0, if it is black)."
        )
    elif counts.shadow and counts.missed_shadow == counts.shadow and not counts.false_shadow:
        note(f"{predictions}: no pixel is read as shadow. If some should be, give their value with `pred_value=`.")
