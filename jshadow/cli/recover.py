"""`jshadow recover`: turn noisy masks into clean ones."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from jshadow.cli.common import (
    Coco,
    Dataset,
    IgnoreValue,
    Images,
    Masks,
    Overwrite,
    Seed,
    ShadowValue,
    prepare_device,
    tell,
    track,
)
from jshadow.cli.hosts import Coordinator, Host, Hosts, spread, together
from jshadow.cpu import keep_freed_memory
from jshadow.errors import UserError
from jshadow.recovery.settings import DEFAULTS, Method, SettingError, choose_settings


def _tuning(name: str, meaning: str) -> Any:
    defaults = ", ".join(f"{method}: {getattr(settings, name)}" for method, settings in DEFAULTS.items())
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
    superpixels: Annotated[int | None, _tuning("superpixels", "Regions a photo.")] = None,
    trusted: Annotated[Path | None, typer.Option(help="A list of masks that teach but never change.")] = None,
    reject: Annotated[Path | None, typer.Option(help="A list, saved from the report, of changes to undo.")] = None,
    shadow_value: ShadowValue = None,
    ignore_value: IgnoreValue = None,
    unlabelled: Annotated[
        Literal["skip", "fill"] | None,
        typer.Option(help="Pass over photos without a mask, or label them from the set."),
    ] = None,
    prior: Annotated[
        str | None, typer.Option(help="A detector to count as evidence: the word 'shipped', or a run of train.py.")
    ] = None,
    coco: Coco = False,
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
    from jshadow.data.datasets import open_dataset
    from jshadow.data.masks import MaskValues
    from jshadow.data.names import read_names

    if method == Method.SEMANTIC:  # It saves a fifth of the time that weighing the evidence takes.
        keep_freed_memory()
    with together(coordinator, hosts, host):
        try:
            settings = choose_settings(method, alpha, beta, superpixels, seed, backbone, prior)
        except SettingError as error:
            raise UserError(f"--{error}") from error
        if unlabelled == "fill" and method != Method.SEMANTIC:
            raise UserError("--unlabelled fill goes with --method semantic.")
        prepare_device()
        examples = open_dataset(
            dataset, images, masks, MaskValues(shadow_value, ignore_value), spread, unlabelled=unlabelled
        )

        from jshadow.data.decisions import Lists
        from jshadow.recovery.exports import Exports
        from jshadow.recovery.pipeline import recover_dataset

        lists = Lists(*(None if path is None else read_names(path, examples) for path in (trusted, reject)))
        summary = recover_dataset(
            examples, out, settings, lists, Exports(coco, write_back), overwrite, track, context.obj
        )
    if host:
        return
    added, removed = (100 * summary[name] / summary["pixels"] for name in ("added_pixels", "removed_pixels"))
    tell(
        f"Changed {summary['changed_images']} of {summary['images']} masks: {added:.2f}% of all pixels added, "
        f"{removed:.2f}% removed. See {out / 'report.html'}."
    )
