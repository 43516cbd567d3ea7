"""`jshadow evaluate`: score a model, or a folder of predicted masks, against true masks."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from jshadow.cli.common import IgnoreValue, Images, Json, Masks, Overwrite, ShadowValue, prepare_device, tell, track
from jshadow.cli.detect import Backbone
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
    ignore_value: IgnoreValue = None,
    pred_value: Annotated[
        str | None, typer.Option(help="The value of certain shadow in --pred, or 'logits', where they leave it open.")
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score the photos that the model was trained on.")
    ] = False,
    backbone: Backbone = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the worst photos into this PNG file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each image's figures to this file.")] = None,
    overwrite: Overwrite = False,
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
    if pred:
        sets = [_score_predictions(names[0], images, masks, pred, values, pred_value)]
    elif model is not None:
        prepare_device()
        from jshadow.detection import Detector

        opened = {name or str(masks): open_dataset(name, images, masks, values, decode_photos=False) for name in names}
        detector = Detector(model, backbone)
        sets = [_score_model(name, examples, detector, include_seen) for name, examples in opened.items()]
    scored = [image for test_set in sets for image in test_set.scored]
    if not scored:
        raise UserError(f"{sets[0].name}: {model} was trained on every photo. Use others, or --include-seen.")
    refuse_overwriting(files, [path for test_set in sets for path in test_set.inputs])
    if csv:
        rows = [
            {"name": image.name, **image.counts.scores(), **image.counts._asdict(), "dataset": test_set.name}
            for test_set in sets
            for image in test_set.scored
        ]
        with files[csv].writing() as partial:
            write_csv(partial, rows)
    if sheet:
        with files[sheet].writing() as partial:
            _draw_worst(partial, scored)
    summaries = [{"dataset": each.name, **_summary(each.scored, each.left_out)} for each in sets]
    if as_json:
        print(json.dumps({**_summary(scored, sum(each.left_out for each in sets)), "sets": summaries}))
    else:
        print(_table(summaries))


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


def _score_model(name: str, examples: list["Example"], detector: "Detector", include_seen: bool) -> TestSet:
    from jshadow.detection.evaluation import score_detector

    scored = [
        Scored(example.name, counts, example, functools.partial(detector, example.photo))
        for example, counts in score_detector(detector, examples, include_seen, track).items()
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
