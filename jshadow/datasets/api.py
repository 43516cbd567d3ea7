"""Datasets by name: where each layout keeps its photos and its masks."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from jshadow.datasets.checking import open_folders
from jshadow.datasets.examples import Example
from jshadow.datasets.tfds import export_folder
from jshadow.errors import UserError
from jshadow.formats.masks.values import UNNAMED, MaskValues
from jshadow.parallel import Spread
from jshadow.workspace import Workspace
from jshadow.workspace.uses import find_uses


def open_dataset(
    dataset: str | Path | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    values: MaskValues = UNNAMED,
    spread: Spread | None = None,
    decode_photos: bool = True,
    unlabelled: Literal["skip", "fill"] | None = None,
    white: float | None = None,
) -> list[Example]:
    """`open_folders` for a dataset. `images` and `masks` stand in for one, or replace its folders."""
    if dataset is not None:
        own_images, own_masks = dataset_folders(dataset)
        images, masks = images or own_images, masks or own_masks
        if images is None:
            raise UserError(f"{dataset}: this recovery does not say where its photos are. Give them with `images=`.")
    if images is None or masks is None:
        raise UserError("Give a DATASET, or both `images=` and `masks=`.")
    if white is None and (workspace := Workspace.around(masks)):
        white = workspace.manifest.white
    opened = open_folders(images, masks, values, spread, decode_photos, unlabelled, white)
    uses = find_uses([(example.photo, example.mask) for example in opened])
    examples = [e if use.is_label else replace(e, mask=None) for e, use in zip(opened, uses, strict=True)]
    if not any(example.mask for example in examples):
        raise UserError(f"{masks}: holds no finished mask. Accept some with `jshadow review`.")
    return [example for example in examples if example.mask or unlabelled == "fill"]


def dataset_folders(dataset: str | Path) -> tuple[Path | None, Path]:
    """The photo folder and the mask folder of a known layout, a recovery or `tfds:NAME[:SPLIT]`."""
    if str(dataset).startswith("tfds:"):
        dataset = export_folder(str(dataset).removeprefix("tfds:"))
    root = Path(dataset)
    if not root.is_dir():
        raise UserError(f"{root}: no such folder.")
    layouts = _layouts(root)
    if len(layouts) == 1:
        return layouts[0]
    if recovery := Workspace.around(root):
        return recovery.photos, recovery.masks
    nested = [str(folder) for folder in sorted(root.iterdir()) if folder.is_dir() and _layouts(folder)]
    raise UserError(
        f"{root}: expected one of images/ + masks/ or labels/, ShadowImages/ + ShadowMasks/ or *_A/ + *_B/. "
        + (f"Did you mean {' or '.join(nested)}?" if nested else "Name the folders with `images=` and `masks=`.")
    )


def _layouts(root: Path) -> list[tuple[Path, Path]]:
    names = [("images", "masks" if (root / "masks").is_dir() else "labels"), ("ShadowImages", "ShadowMasks")]
    names += [(folder.name, folder.name[:-1] + "B") for folder in sorted(root.glob("*_A"))]
    return [(root / a, root / b) for a, b in names if (root / a).is_dir() and (root / b).is_dir()]
