"""`jshadow train`: train a shadow detector."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from jshadow.cli.common import (
    IgnoreValue,
    Images,
    Masks,
    Seed,
    ShadowValue,
    White,
    prepare_device,
    tell,
    track,
)
from jshadow.cli.detect import Backbone
from jshadow.cli.evaluate import Datasets
from jshadow.cli.hosts import Coordinator, Host, Hosts, spread, together
from jshadow.cpu import keep_freed_memory


def train(
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes a run that stopped.")],
    datasets: Datasets = None,
    model: Annotated[
        Literal["semantic", "stacked", "fcn", "patch"] | None, typer.Option(show_default="semantic, or that of --init")
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="A model to fine-tune: the word 'shipped', or a finished run.")
    ] = None,
    recipe: Annotated[
        Literal["cpu", "gpu"] | None,
        typer.Option(
            help="Defaults for hundreds of photos on a CPU, or thousands on a GPU.", show_default="the device's"
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Each stage's number of updates.")] = None,
    size: Annotated[
        int | None, typer.Option(min=32, max=1024, help="The longer side that photos are trained at.")
    ] = None,
    batch: Annotated[int | None, typer.Option(min=1, max=4096, help="Examples in a step, on all devices.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak of the schedule.")] = None,
    validation: Annotated[float, typer.Option(min=0, max=0.5, help="The share of photos held out.")] = 0.05,
    precision: Annotated[
        Literal["bfloat16", "float32"] | None,
        typer.Option(help="Of the operands of matrix products.", show_default="the faster on this device"),
    ] = None,
    prior: Annotated[
        Path | None, typer.Option(help="A finished fcn run to reuse as the first stage of --model stacked.")
    ] = None,
    backbone: Backbone = None,
    images: Images = None,
    masks: Masks = None,
    shadow_value: ShadowValue = None,
    ignore_value: IgnoreValue = None,
    white: White = None,
    unlabelled: Annotated[Literal["skip"] | None, typer.Option(help="Pass over photos without a mask.")] = None,
    seed: Seed = 0,
    coordinator: Coordinator = None,
    hosts: Hosts = 1,
    host: Host = 0,
) -> None:
    """Train a detector on the photos and masks of one or more datasets, using every device."""
    keep_freed_memory()
    with together(coordinator, hosts, host):
        prepare_device()
        from jshadow.training import train_model

        rows = train_model(
            *(datasets or []),
            out=out,
            model=model,
            init=init,
            recipe=recipe,
            steps=steps,
            size=size,
            batch=batch,
            learning_rate=learning_rate,
            validation=validation,
            precision=precision,
            prior=prior,
            backbone=backbone,
            images=images,
            masks=masks,
            shadow_value=shadow_value,
            ignore_value=ignore_value,
            white=white,
            unlabelled=unlabelled,
            seed=seed,
            track=track,
            spread=spread,
        )
    if (ber := rows[-1].get("validation_ber")) is not None:
        tell(f"BER on crops of the validation photos: {ber:.2f}%.")
    tell(f"Done. Try it: jshadow detect PHOTO --model {out} --out masks")
