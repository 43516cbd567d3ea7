"""Where a dataset keeps its photos and its masks."""

from pathlib import Path

from jshadow.data.recovered import recovery_around
from jshadow.errors import UserError


def dataset_folders(dataset: str | Path) -> tuple[Path | None, Path]:
    """The photo folder and the mask folder of a known layout, a recovery or `tfds:NAME[:SPLIT]`."""
    if str(dataset).startswith("tfds:"):
        from jshadow.data.tfds import export_folder  # An optional dependency, and slow to import.

        dataset = export_folder(str(dataset).removeprefix("tfds:"))
    root = Path(dataset)
    if not root.is_dir():
        raise UserError(f"{root}: no such folder.")
    layouts = _layouts(root)
    if len(layouts) == 1:
        return layouts[0]
    if recovery := recovery_around(root):
        return recovery.photos, recovery.masks
    nested = [str(folder) for folder in sorted(root.iterdir()) if folder.is_dir() and _layouts(folder)]
    raise UserError(
        f"{root}: expected one of images/ + masks/, ShadowImages/ + ShadowMasks/ or *_A/ + *_B/. "
        + (f"Did you mean {' or '.join(nested)}?" if nested else "Name the folders with --images and --masks.")
    )


def _layouts(root: Path) -> list[tuple[Path, Path]]:
    names = [("images", "masks"), ("ShadowImages", "ShadowMasks")]
    names += [(folder.name, folder.name[:-1] + "B") for folder in sorted(root.glob("*_A"))]
    return [(root / a, root / b) for a, b in names if (root / a).is_dir() and (root / b).is_dir()]
