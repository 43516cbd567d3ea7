"""All that `jshadow evaluate` does."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from jshadow.datasets.api import dataset_folders, open_dataset
from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.evaluation.of_files import score_folders
from jshadow.evaluation.results import Scored, TestSet, compare_sets, csv_row, summarise
from jshadow.formats.masks import MaskValues
from jshadow.io.output_folder import OutputFile
from jshadow.io.outputs import refuse_overwriting, write_csv
from jshadow.models.names import names_model
from jshadow.parallel import Tracker, untracked

SHEET_ROWS = 8


def evaluate(
    *datasets: str | Path,
    model: str | Path | None = None,
    pred: Path | None = None,
    against: str | Path | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    shadow_value: str | None = None,
    ignore_value: str | None = None,
    pred_value: str | None = None,
    white: float | None = None,
    include_seen: bool = False,
    threshold: float = 0.5,
    tile: int | None = None,
    backbone: Path | None = None,
    sheet: Path | None = None,
    csv: Path | None = None,
    overwrite: bool = False,
    track: Tracker = untracked,
) -> dict[str, Any]:
    """Score a model or a folder of predictions, pooling the pixels of each set.

    Args:
        datasets: folders, or `tfds:NAME:SPLIT`.
        model: the word "shipped", or a run's folder.
        pred: a folder of predicted masks, in place of a model.
        against: a second model or folder, to compare with the first.
        track: shows progress. The other arguments are the options of `jshadow evaluate`.

    Returns:
        What `jshadow evaluate --json` prints: `ber`, `iou` and the other scores in per cent, each set's own under
        `sets`, and any `comparison`.

    Example:
        >>> from jshadow.evaluation import evaluate
        >>> evaluate("sample", pred=Path("sample/masks"))["ber"]
        0.0
    """
    if (model is None) == (pred is None):
        raise UserError("Give one of `model=RUN` (or `model=shipped`) and `pred=DIR`.")
    if not datasets and masks is None:
        raise UserError("Give a DATASET or `masks=`.")
    is_against_model = against is not None and names_model(against)
    is_against_files = against is not None and not is_against_model
    if is_against_files and not Path(str(against)).exists():
        raise UserError(f"{against}: no such run or folder of predictions.")
    if len(datasets) > 1 and (images or masks or pred or is_against_files):
        raise UserError("`images=`, `masks=` and `pred=` go with one DATASET at most.")
    if (threshold != 0.5 or tile) and not (model or is_against_model):
        raise UserError("`threshold=` and `tile=` go with a model. Predictions in files are scaled by `pred_value=`.")
    if sheet:
        _check_sheet(sheet, csv, has_photos=bool(datasets or images))
    files = {path: OutputFile.checked(path, "evaluate", [], overwrite) for path in (csv, sheet) if path}
    sources: Sequence[str | Path | None] = datasets or [None]
    values = MaskValues(shadow_value, ignore_value, may_be_blank=len(sources) > 1)

    @cache  # Two models share the sets, whose every mask is decoded on opening.
    def open_sets() -> dict[str, list[Example]]:
        open_one = partial(open_dataset, images=images, masks=masks, values=values, decode_photos=False, white=white)
        return {str(each or masks): open_one(each) for each in sources}

    def score_model(name: str | Path) -> list[TestSet]:
        from jshadow.detection import Detector
        from jshadow.evaluation.of_models import score_detector

        opened, detector, sets = open_sets(), Detector(name, backbone, tile, white), []
        for title, examples in opened.items():
            scored = [
                Scored(example.name, counts, example, partial(detector, example.photo, threshold))
                for example, counts in score_detector(detector, examples, include_seen, threshold, track).items()
            ]
            if left_out := len(examples) - len(scored):
                note(f"{title}: left out {left_out} of {len(examples)} photos, which the model was trained on.")
            inputs = [path for example in examples for path in example.files]
            sets.append(TestSet(title, scored, left_out, [*inputs, *detector.model.folder.iterdir()]))
        return sets

    def score_files(folder: str | Path) -> list[TestSet]:
        own_images, own_masks = dataset_folders(datasets[0]) if datasets else (None, masks)
        found = score_folders(
            Path(masks or str(own_masks)), Path(folder), images or own_images, values, pred_value, track, white
        )
        scored = [Scored(image.name, image.counts, image.example, image.predicted) for image in found]
        inputs = [path for image in found for path in image.files]
        photos = [image.example.photo for image in found if image.example]
        return [TestSet(str(masks or sources[0]), scored, 0, inputs + photos)]

    sets = score_files(pred) if pred else score_model(str(model))
    if not any(test_set.scored for test_set in sets):
        raise UserError(f"{sets[0].name}: {model} was trained on every photo. Use others, or `include_seen=`.")
    summary, others = summarise(sets), []
    if against is not None:
        others = score_model(against) if is_against_model else score_files(against)
        summary["comparison"] = compare_sets(sets, others, str(against))

    refuse_overwriting(files, [path for test_set in sets + others for path in test_set.inputs])
    if csv:
        with files[csv].writing() as unfinished:
            write_csv(unfinished, [csv_row(image, test_set.name) for test_set in sets for image in test_set.scored])
    if sheet:
        with files[sheet].writing() as unfinished:
            _draw_worst(unfinished, [image for test_set in sets for image in test_set.scored])
    return summary


def _check_sheet(sheet: Path, csv: Path | None, has_photos: bool) -> None:
    if sheet.suffix.lower() not in (".png", ".jpg", ".pdf"):
        raise UserError(f"{sheet}: the sheet's name must end in .png, .jpg or .pdf.")
    if not has_photos:
        raise UserError("`sheet=` needs the photos: give a DATASET or `images=`.")
    if sheet == csv:
        raise UserError(f"{sheet}: is named by both `sheet=` and `csv=`.")


def _draw_worst(path: Path, scored: Sequence[Scored]) -> None:
    from jshadow.evaluation.sheet import draw_sheet  # Matplotlib is slow to import.

    rates = [(image.counts.scores()["ber"] or 0, image.example, image) for image in scored if image.example]
    if not rates:
        raise UserError("`sheet=` needs the photos, and none of them pairs with a mask.")
    worst = sorted(rates, key=lambda rate: -rate[0])[:SHEET_ROWS]
    draw_sheet(
        path, ((f"{image.name[:36]}: BER {ber:.1f}", *example.read(), image.predict()) for ber, example, image in worst)
    )
