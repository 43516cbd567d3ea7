"""`jshadow evaluate`: score a model, or a folder of predicted masks, against true masks."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from jshadow.cli.common import Images, Json, Masks, ShadowValue, prepare_device, tell, track
from jshadow.cli.detect import Backbone
from jshadow.cpu import keep_freed_memory
from jshadow.errors import UserError

if TYPE_CHECKING:
    from jshadow.data.datasets import Example
    from jshadow.data.masks import Mask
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
COLUMNS = {"ber": "BER", "shadow_error": "shadow", "non_shadow_error": "non-shadow", "accuracy": "accuracy"}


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
    images: Images = None,
    masks: Masks = None,
    shadow_value: ShadowValue = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score the photos that the model was trained on.")
    ] = False,
    backbone: Backbone = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the worst photos into this PNG file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each image's figures to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Print the balanced error rate (BER), pooled over all pixels of each set."""
    if (model is None) == (pred is None):
        raise UserError("Give one of --model RUN (or --model shipped) and --pred DIR.")
    if not datasets and masks is None:
        raise UserError("Give a DATASET or --masks.")
    if datasets and len(datasets) > 1 and (images or masks or pred):
        raise UserError("--images, --masks and --pred go with one DATASET at most.")
    if sheet and sheet.suffix.lower() not in (".png", ".jpg", ".pdf"):
        raise UserError(f"{sheet}: the sheet's name must end in .png, .jpg or .pdf.")
    from jshadow.data.datasets import open_dataset
    from jshadow.data.outputs import refuse_overwriting, write_csv

    names: list[Any] = datasets or [None]
    if pred:
        examples = open_dataset(names[0], images, masks, shadow_value) if sheet else []
        sets = [_score_predictions(names[0], masks, pred, shadow_value, examples)]
    elif model is not None:
        keep_freed_memory()
        prepare_device()
        from jshadow.detection import Detector

        opened = {name or str(masks): open_dataset(name, images, masks, shadow_value) for name in names}
        detector = Detector(model, backbone)
        sets = [_score_model(name, examples, detector, include_seen) for name, examples in opened.items()]
    scored = [image for test_set in sets for image in test_set.scored]
    if not scored:
        raise UserError(f"{sets[0].name}: {model} was trained on every photo. Use others, or --include-seen.")
    refuse_overwriting(filter(None, (csv, sheet)), [path for test_set in sets for path in test_set.inputs])
    if csv:
        rows = [
            {"name": image.name, **image.counts.scores(), **image.counts._asdict(), "dataset": test_set.name}
            for test_set in sets
            for image in test_set.scored
        ]
        write_csv(csv, rows)
    if sheet:
        _draw_worst(sheet, scored)
    summaries = [{"dataset": each.name, **_summary(each.scored, each.left_out)} for each in sets]
    if as_json:
        print(json.dumps({**_summary(scored, sum(each.left_out for each in sets)), "sets": summaries}))
    else:
        print(_table(summaries))


def _score_predictions(
    dataset: str | None, masks: Path | None, pred: Path, shadow_value: str | None, examples: list["Example"]
) -> TestSet:
    from jshadow.data.datasets import dataset_folders
    from jshadow.data.masks import read_prediction
    from jshadow.data.scoring import score_folders

    found = score_folders(masks or dataset_folders(str(dataset))[1], pred, shadow_value, track)
    if resized := [image.prediction for image in found if image.was_resized]:
        tell(f"Resized {len(resized)} prediction(s) to the true mask's size, such as {resized[0]}.")
    by_mask = {example.mask: example for example in examples}
    scored = [
        Scored(image.name, image.counts, by_mask.get(image.truth), partial(read_prediction, image.prediction))
        for image in found
    ]
    inputs = [path for image in found for path in (image.truth, image.prediction)]
    return TestSet(str(masks or dataset), scored, 0, inputs + [example.photo for example in examples])


def _score_model(name: str, examples: list["Example"], detector: "Detector", include_seen: bool) -> TestSet:
    from jshadow.detection.evaluation import score_detector

    scored = [
        Scored(example.name, counts, example, partial(detector, example.photo))
        for example, counts in score_detector(detector, examples, include_seen, track).items()
    ]
    if left_out := len(examples) - len(scored):
        tell(f"{name}: left out {left_out} of {len(examples)} photos, which the model was trained on.")
    inputs = [path for example in examples for path in (example.photo, example.mask)]
    return TestSet(name, scored, left_out, [*inputs, *detector.model.folder.iterdir()])


def _draw_worst(path: Path, scored: list[Scored]) -> None:
    from jshadow.detection.sheet import draw_sheet

    rates = [(image.counts.scores()["ber"] or 0, image.example, image) for image in scored if image.example]
    worst = sorted(rates, key=lambda rate: -rate[0])[:SHEET_ROWS]
    draw_sheet(
        path, ((f"{image.name[:36]}: BER {ber:.1f}", *example.read(), image.predict()) for ber, example, image in worst)
    )


def _summary(scored: list[Scored], left_out: int) -> dict[str, Any]:
    from jshadow.metrics import pool

    scores = pool(image.counts for image in scored).scores() if scored else dict.fromkeys(COLUMNS)
    return {**scores, "images": len(scored), "left_out": left_out}


def _table(summaries: list[dict[str, Any]]) -> str:
    rows = [["test set", "images", "left out", *(f"{heading} %" for heading in COLUMNS.values())]]
    for summary in summaries:
        rates = ("-" if summary[key] is None else f"{summary[key]:.2f}" for key in COLUMNS)
        rows.append([summary["dataset"], str(summary["images"]), str(summary["left_out"]), *rates])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
