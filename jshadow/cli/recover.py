"""`jshadow recover`: turn noisy masks into clean ones."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from jshadow.cli.common import (
    Coco,
    Dataset,
    Export,
    IgnoreValue,
    Images,
    Masks,
    Overwrite,
    Seed,
    ShadowValue,
    White,
    prepare_device,
    tell,
    track,
)
from jshadow.cli.hosts import Coordinator, Host, Hosts, spread, together
from jshadow.errors import UserError
from jshadow.recovery.settings import DEFAULTS, Method, SettingError
from jshadow.recovery.wording import describe_result


def _tuning(name: str, meaning: str) -> Any:
    defaults = ", ".join(
        f"{method}: {value}" for method, each in DEFAULTS.items() if (value := getattr(each, name)) is not None
    )
    return typer.Option(help=meaning, show_default=defaults)


def recover(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for masks/, summary.json and report.html.")],
    dataset: Dataset = None,
    images: Images = None,
    masks: Masks = None,
    method: Annotated[Method, typer.Option(help="`paper` needs no pretrained network.")] = Method.SEMANTIC,
    alpha: Annotated[float | None, _tuning("alpha", "The least share of marked shadow that is kept.")] = None,
    beta: Annotated[float | None, _tuning("beta", "The least share of the rest that stays unmarked.")] = None,
    superpixels: Annotated[int | None, _tuning("superpixels", "Regions a photo, for the method `paper`.")] = None,
    trusted: Annotated[Path | None, typer.Option(help="A list of masks that teach but never change.")] = None,
    reject: Annotated[Path | None, typer.Option(help="A list, saved from the report, of changes to undo.")] = None,
    shadow_value: ShadowValue = None,
    ignore_value: IgnoreValue = None,
    white: White = None,
    unlabelled: Annotated[
        Literal["skip", "fill"] | None,
        typer.Option(help="Pass over photos without a mask, or label them from the set."),
    ] = None,
    prior: Annotated[
        str | None,
        typer.Option(
            help="Further evidence: the word 'shipped', a run of `jshadow train`, or a folder of predictions."
        ),
    ] = None,
    coco: Coco = False,
    export: Export = None,
    write_back: Annotated[
        bool, typer.Option("--write-back", help="Also write class maps to OUT/labels/, in their own form.")
    ] = False,
    backbone: Annotated[str | None, typer.Option(help="A folder that holds facebook/dinov2-small.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    coordinator: Coordinator = None,
    hosts: Hosts = 1,
    host: Host = 0,
) -> None:
    """Repair noisy shadow masks. Run it again with the same --out to resume."""
    with together(coordinator, hosts, host):
        prepare_device()
        from jshadow.recovery import recover_folder

        try:
            summary = recover_folder(
                dataset,
                out=out,
                images=images,
                masks=masks,
                method=method,
                alpha=alpha,
                beta=beta,
                superpixels=superpixels,
                trusted=trusted,
                reject=reject,
                shadow_value=shadow_value,
                ignore_value=ignore_value,
                unlabelled=unlabelled,
                prior=prior,
                coco=coco,
                write_back=write_back,
                export=export or (),
                white=white,
                backbone=backbone,
                seed=seed,
                overwrite=overwrite,
                track=track,
                spread=spread,
                command=context.obj,
            )
        except SettingError as error:
            raise UserError(f"--{error}") from error
    if not host:
        tell(f"{describe_result(summary)} See {out / 'report.html'}.")
