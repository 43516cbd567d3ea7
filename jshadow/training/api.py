"""All that `jshadow train` does: from datasets and options to a run."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Literal

from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError, note
from jshadow.formats.masks import MaskValues
from jshadow.models.saved import open_finished
from jshadow.parallel import Spread, Tracker, untracked
from jshadow.training import history, recipes, run
from jshadow.training.loop import Row


def train_model(
    *datasets: str | Path,
    out: Path,
    model: Literal["semantic", "stacked", "fcn", "patch"] | None = None,
    init: str | Path | None = None,
    recipe: Literal["cpu", "gpu"] | None = None,
    steps: int | None = None,
    size: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    validation: float = 0.05,
    precision: Literal["bfloat16", "float32"] | None = None,
    prior: Path | None = None,
    backbone: Path | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    shadow_value: str | None = None,
    ignore_value: str | None = None,
    white: float | None = None,
    unlabelled: Literal["skip"] | None = None,
    seed: int = 0,
    track: Tracker = untracked,
    spread: Spread | None = None,
) -> list[Row]:
    """Train a shadow detector, or resume the run in `out`. `Detector(out)` then applies it.

    Args:
        datasets: folders, or `tfds:NAME:SPLIT`.
        out: the run's folder.
        track: shows progress.
        spread: shares the checking of files between hosts. The other arguments are the options of `jshadow train`.

    Returns:
        The rows of the run's `metrics.jsonl`.

    Example:
        >>> from jshadow.training import train_model
        >>> rows = train_model("sample", out=Path("run"), model="patch", steps=1, size=64, batch=4, validation=0)
        >>> rows[-1]["step"]
        1
    """
    if learning_rate is not None and not 0 < learning_rate < math.inf:
        raise UserError(f"--learning-rate must be a positive number, not {learning_rate}.")
    if len(datasets) > 1 and (images or masks):
        raise UserError("--images and --masks go with one DATASET at most.")
    start = None if init is None else open_finished(init)
    inherited: dict = start.config if start else {"model": "semantic", "size": None}
    values = MaskValues(shadow_value, ignore_value, may_be_blank=len(datasets) > 1)
    examples = [
        example
        for dataset in datasets or (None,)
        for example in open_dataset(dataset, images, masks, values, spread, unlabelled=unlabelled, white=white)
    ]
    recipe = recipe or recipes.device_recipe()
    settings = recipes.default_settings(
        model or inherited["model"],
        recipe,
        size or inherited["size"],
        len(examples) if start else 0,
        steps=steps,
        batch=batch,
        learning_rate=learning_rate,
    )
    settings = replace(settings, seed=seed, validation=validation, precision=precision or settings.precision)
    note(f"Training on {len(examples)} photos, with the {recipe} recipe.")
    run.train(examples, out, settings, backbone, prior, track, start)
    return history.read_history(out)
