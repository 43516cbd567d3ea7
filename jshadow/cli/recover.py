"""`jshadow recover`: turn noisy masks into clean ones."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from jshadow.cli.common import (
    Coordinator,
    Dataset,
    Host,
    Hosts,
    Images,
    Masks,
    Seed,
    ShadowValue,
    enable_compilation_cache,
    join_hosts,
    tell,
    track,
)
from jshadow.recovery.settings import DEFAULTS, Method


def _tuning(name: str, meaning: str) -> Any:
    defaults = ", ".join(f"{method}: {getattr(settings, name)}" for method, settings in DEFAULTS.items())
    return typer.Option(help=meaning, show_default=defaults)


def recover(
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
    ignore_value: Annotated[str | None, typer.Option(help="The mask value of unlabelled pixels.")] = None,
    backbone: Annotated[str | None, typer.Option(help="A folder that holds facebook/dinov2-small.")] = None,
    seed: Seed = 0,
    coordinator: Coordinator = None,
    hosts: Hosts = 1,
    host: Host = 0,
) -> None:
    """Repair noisy shadow masks. Run it again with the same --out to resume."""
    from jshadow.data.datasets import check_examples, open_dataset
    from jshadow.data.names import read_names

    tuning: dict[str, Any] = {"alpha": alpha, "beta": beta, "superpixels": superpixels}
    given = {name: value for name, value in tuning.items() if value is not None}
    settings = replace(DEFAULTS[method], seed=seed, backbone=backbone, **given)
    join_hosts(coordinator, hosts, host)
    examples = open_dataset(dataset, images, masks, shadow_value, ignore_value)
    lists = [frozenset() if path is None else read_names(path, examples) for path in (trusted, reject)]
    for note in check_examples(examples, track).notes:
        tell(note)

    from jshadow.recovery.pipeline import recover_dataset

    enable_compilation_cache()
    summary = recover_dataset(examples, out, settings, lists[0], lists[1], track)
    if host:
        return
    added, removed = (100 * summary[name] / summary["pixels"] for name in ("added_pixels", "removed_pixels"))
    tell(
        f"Changed {summary['changed_images']} of {summary['images']} masks: {added:.2f}% of all pixels added, "
        f"{removed:.2f}% removed. See {out / 'report.html'}."
    )
