"""`jshadow evaluate`: score predicted masks against true ones."""

import json
from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import Dataset, Json, Masks, ShadowValue, tell, track
from jshadow.errors import UserError


def evaluate(
    pred: Annotated[Path, typer.Option(help="A folder of predicted masks or probability maps.")],
    dataset: Dataset = None,
    masks: Masks = None,
    shadow_value: ShadowValue = None,
    csv: Annotated[Path | None, typer.Option(help="Write each image's figures to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Print the balanced error rate (BER), pooled over all pixels of the set."""
    from jshadow.data.datasets import dataset_folders
    from jshadow.data.outputs import refuse_overwriting, write_csv
    from jshadow.data.scoring import score_folders
    from jshadow.metrics import pool

    if masks is None:
        if dataset is None:
            raise UserError("Give a DATASET or --masks.")
        masks = dataset_folders(dataset)[1]
    scored = score_folders(masks, pred, shadow_value, track)
    if resized := [image.prediction for image in scored if image.was_resized]:
        tell(f"Resized {len(resized)} prediction(s) to the true mask's size, such as {resized[0]}.")
    if csv:
        refuse_overwriting([csv], [path for image in scored for path in (image.truth, image.prediction)])
        write_csv(
            csv, [{"name": image.name, **image.counts.scores(), **image.counts._asdict()} for image in scored]
        )
    scores = pool(image.counts for image in scored).scores()
    if as_json:
        print(json.dumps({**scores, "images": len(scored)}))
    else:
        figures = (f"{name} {value:.2f}%" for name, value in scores.items() if value is not None)
        print(f"{len(scored)} images: {', '.join(figures)}")
