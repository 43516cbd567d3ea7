"""`jshadow evaluate`: score a model, or a folder of predicted masks, against true masks."""

import json
from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import IgnoreValue, Images, Json, Masks, Overwrite, ShadowValue, White, prepare_device, track
from jshadow.cli.detect import Backbone, Threshold, Tile
from jshadow.cli.score_tables import comparison_table, score_table
from jshadow.models.names import names_model

Datasets = Annotated[
    list[str] | None,
    typer.Argument(
        help="Folders (images/ + masks/ or labels/, ShadowImages/ + ShadowMasks/, *_A/ + *_B/) or tfds:NAME:SPLIT.",
        show_default=False,
    ),
]


def evaluate(
    datasets: Datasets = None,
    model: Annotated[str | None, typer.Option(help="A run of `jshadow train`, or the word 'shipped'.")] = None,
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
    white: White = None,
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
    from jshadow.evaluation import scoring

    if model or (against and names_model(against)):
        prepare_device()
    summary = scoring.evaluate(
        *(datasets or []),
        model=model,
        pred=pred,
        against=against,
        images=images,
        masks=masks,
        shadow_value=shadow_value,
        ignore_value=ignore_value,
        pred_value=pred_value,
        white=white,
        include_seen=include_seen,
        threshold=threshold,
        tile=tile,
        backbone=backbone,
        sheet=sheet,
        csv=csv,
        overwrite=overwrite,
        track=track,
    )
    if as_json:
        print(json.dumps(summary))
        return
    print(score_table(summary["sets"]))
    if "comparison" in summary:
        print(f"\n{comparison_table(summary['comparison'], str(model or pred))}")
