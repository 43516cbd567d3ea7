"""`jshadow evaluate`: score a model, or a folder of predicted masks, against true masks."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from jshadow.cli.common import IgnoreValue, Images, Json, Masks, Overwrite, ShadowValue, prepare_device, tell, track
from jshadow.cli.detect import Backbone, Threshold, Tile
from jshadow.cli.score_tables import COLUMNS, comparison_table, score_table
from jshadow.cpu import keep_freed_memory
from jshadow.errors import UserError

if TYPE_CHECKING:
    from jshadow.data.examples import Example
    from jshadow.data.masks import Mask, MaskValues
    from jshadow.detection import Detector
    from jshadow.metrics import Counts

Datasets = Annotated[
    list[str] | None,
    typer.Argument(
        help="Folders (images/ + masks/, ShadowImages/ + ShadowMasks/, *_A/ + *_B/) or tfds:NAME:SPLIT.",
        show_default=False,
    ),
]
SHEET_ROWS = 8


class Scored(NamedTuple):
    name: str
    counts: "Counts"
    example: "Example | None"  # Unknown where only masks were given.
    predict: Callable[[], "Mask"]


class TestSet(NamedTuple):
    name: str
    scored: list[Scored]
    left_out: int
    inputs: list[Path]


def evaluate(
    datasets: Datasets = None,
    model: Annotated[str | None, typer.Option(help="A run of train.py, or the word 'shipped'.")] = None,
    pred: Annotated[Path | None, typer.Option(help="A folder of predicted masks or probability maps.")] = None,
    against: Annotated[
        str | None, typer.Option(help="A second model or folder of predictions, to compare with the first.")
    ] = None,
    images: Images = None,
    masks: Masks = None,
    shadow_value: ShadowValue = None,
    ignore_value: IgnoreValue = None,
    pred_value: Annotated[
        str | None, typer.Option(help="The value of certain shadow in --pred, or 'logits', where they leave it open.")
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score the photos that the model was trained on.")
    ] = False,
    threshold: Threshold = 0.5,
    tile: Tile = None,
    backbone: Backbone = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the worst photos into this PNG file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each image's figures to this file.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Print the balanced error rate (BER), IoU and F1, pooled over all pixels of each set."""
    if (model is None) == (pred is None):
        raise UserError("Give one of --model RUN (or --model shipped) and --pred DIR.")
    if not datasets and masks is None:
        raise UserError("Give a DATASET or --masks.")
    is_against_model = against is not None and _is_model(against)
    has_predictions = pred or (against is not None and not is_against_model)
    if against is not None and not is_against_model and not Path(against).exists():
        raise UserError(f"{against}: no such run or folder of predictions.")
    if datasets and len(datasets) > 1 and (images or masks or has_predictions):
        raise UserError("--images, --masks and --pred go with one DATASET at most.")
    if (threshold != 0.5 or tile) and not (model or is_against_model):
        raise UserError("--threshold and --tile go with a model. Predictions in files are scaled by --pred-value.")
    if sheet and sheet.suffix.lower() not in (".png", ".jpg", ".pdf"):
        raise UserError(f"{sheet}: the sheet's name must end in .png, .jpg or .pdf.")
    if sheet and not (datasets or images):
        raise UserError("--sheet needs the photos: give a DATASET or --images.")
    if sheet and sheet == csv:
        raise UserError(f"{sheet}: is named by both --sheet and --csv.")
    from jshadow.data.datasets import open_dataset
    from jshadow.data.masks import MaskValues
    from jshadow.data.output_folder import OutputFile
    from jshadow.data.outputs import refuse_overwriting, write_csv

    files = {path: OutputFile(path, "evaluate", [], overwrite) for path in (csv, sheet) if path}
    names: list[Any] = datasets or [None]
    values = MaskValues(shadow_value, ignore_value, may_be_blank=len(names) > 1)
    keep_freed_memory()

    @functools.cache  # Two models share the sets, whose every mask is decoded on opening.
    def open_sets() -> dict[str, list["Example"]]:
        return {each or str(masks): open_dataset(each, images, masks, values, decode_photos=False) for each in names}

    def score_model(name: str) -> list[TestSet]:
        prepare_device()
        from jshadow.detection import Detector

        opened = open_sets()
        detector = Detector(name, backbone, tile)
        return [_score_model(each, examples, detector, include_seen, threshold) for each, examples in opened.items()]

    def score_predictions(folder: Path | str) -> list[TestSet]:
        return [_score_predictions(names[0], images, masks, Path(folder), values, pred_value)]

    sets = score_predictions(pred) if pred else score_model(str(model))
    scored = [image for test_set in sets for image in test_set.scored]
    if not scored:
        raise UserError(f"{sets[0].name}: {model} was trained on every photo. Use others, or --include-seen.")
    others = [] if against is None else score_model(against) if is_against_model else score_predictions(against)
    comparison = _compare(sets, others, against) if against is not None else None
    refuse_overwriting(files, [path for test_set in sets + others for path in test_set.inputs])
    if csv:
        rows = [_csv_row(image, test_set.name) for test_set in sets for image in test_set.scored]
        with files[csv].writing() as partial:
            write_csv(partial, rows)
    if sheet:
        with files[sheet].writing() as partial:
            _draw_worst(partial, scored)
    summaries = [{"dataset": each.name, **_summary(each.scored, each.left_out)} for each in sets]
    if as_json:
        result = {**_summary(scored, sum(each.left_out for each in sets)), "sets": summaries}
        print(json.dumps(result | {"comparison": comparison} if comparison else result))
    else:
        print(score_table(summaries))
        if comparison:
            print(f"\n{comparison_table(comparison, str(model or pred))}")


def _score_predictions(
    dataset: str | None, images: Path | None, masks: Path | None, pred: Path, values: "MaskValues", value: str | None
) -> TestSet:
    from jshadow.data.layouts import dataset_folders
    from jshadow.data.scoring import score_folders

    own_images, own_masks = dataset_folders(dataset) if dataset else (None, masks)
    found = score_folders(Path(masks or str(own_masks)), pred, images or own_images, values, value, track)
    scored = [Scored(image.name, image.counts, image.example, image.predicted) for image in found]
    inputs = [path for image in found for path in image.files]
    return TestSet(str(masks or dataset), scored, 0, inputs + [image.example.photo for image in found if image.example])


def _score_model(
    name: str, examples: list["Example"], detector: "Detector", include_seen: bool, threshold: float
) -> TestSet:
    from jshadow.detection.evaluation import score_detector

    scored = [
        Scored(example.name, counts, example, functools.partial(detector, example.photo, threshold))
        for example, counts in score_detector(detector, examples, include_seen, threshold, track).items()
    ]
    if left_out := len(examples) - len(scored):
        tell(f"{name}: left out {left_out} of {len(examples)} photos, which the model was trained on.")
    inputs = [path for example in examples for path in example.files]
    return TestSet(name, scored, left_out, [*inputs, *detector.model.folder.iterdir()])


def _draw_worst(path: Path, scored: list[Scored]) -> None:
    from jshadow.detection.sheet import draw_sheet

    rates = [(image.counts.scores()["ber"] or 0, image.example, image) for image in scored if image.example]
    if not rates:
        raise UserError("--sheet needs the photos, and none of them pairs with a mask.")
    worst = sorted(rates, key=lambda rate: -rate[0])[:SHEET_ROWS]
    draw_sheet(
        path, ((f"{image.name[:36]}: BER {ber:.1f}", *example.read(), image.predict()) for ber, example, image in worst)
    )


def _csv_row(image: Scored, dataset: str) -> dict[str, Any]:
    scores = image.counts.scores()
    overlap = {name: scores.pop(name) for name in ("iou", "f1")}
    return {"name": image.name, **scores, **image.counts._asdict(), "dataset": dataset, **overlap}


def _summary(scored: list[Scored], left_out: int) -> dict[str, Any]:
    from jshadow.metrics import pool

    scores = pool(image.counts for image in scored).scores() if scored else dict.fromkeys(COLUMNS)
    return {**scores, "images": len(scored), "left_out": left_out}


def _compare(first: list[TestSet], second: list[TestSet], against: str) -> dict[str, Any]:
    """On the images that both have scored, which are those that neither model was trained on."""
    from jshadow.metrics import compare

    def by_image(sets: list[TestSet]) -> dict[tuple[int, str], "Counts"]:
        return {
            (number, str(image.example.mask) if image.example else image.name): image.counts
            for number, each in enumerate(sets)
            for image in each.scored
        }

    ours, theirs = by_image(first), by_image(second)
    shared = [key for key in ours if key in theirs]
    if not shared:
        raise UserError(f"{against}: shares no unseen photo with the first model. Use others, or --include-seen.")
    found = compare([ours[key] for key in shared], [theirs[key] for key in shared])
    return {"against": against, "images": len(shared), **{name: each._asdict() for name, each in found.items()}}


def _is_model(name: str) -> bool:
    return name == "shipped" or (Path(name) / "config.json").is_file()
