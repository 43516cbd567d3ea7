"""Datasets of photos and masks: their layouts, and the check that precedes any long work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from jshadow.data.images import Photo, exif_orientation, open_image, read_photo, resize, upright
from jshadow.data.masks import Mask, fit_mask, read_mask, read_value, same_aspect
from jshadow.data.pairing import pair_folders
from jshadow.errors import UserError, raise_together
from jshadow.parallel import Tracker, thread_map, untracked


@dataclass(frozen=True)
class Example:
    name: str  # The photo's path below its folder, without the extension.
    photo: Path
    mask: Path
    shadow_value: str | None = None
    ignore_value: str | None = None

    def read(self) -> tuple[Photo, Mask]:
        """The upright photo, and its mask at the same size and orientation."""
        return self.read_all()[:2]

    def read_all(self) -> "Annotated":
        image = open_image(self.photo)
        try:
            photo = read_photo(image)
        except UserError as error:
            raise UserError(f"{self.photo}: {error}") from error
        mask = read_mask(self.mask, self.shadow_value, self.ignore_value)
        ignored = np.zeros_like(mask) if self.ignore_value is None else read_value(self.mask, self.ignore_value)
        orientation = exif_orientation(image)
        if orientation != 1 and self._drawn_as_stored(photo, mask, orientation):
            mask, ignored = _turn(mask, orientation), _turn(ignored, orientation)
        resized = mask.shape != photo.shape[:2]
        return Annotated(photo, fit_mask(mask, photo.shape, self.mask), resize(ignored, photo.shape), resized)

    def _drawn_as_stored(self, photo: Photo, mask: Mask, orientation: int) -> bool:
        """Whether the mask was drawn in a program that ignores the photo's EXIF rotation."""
        turned = _turn(mask, orientation)
        if not same_aspect(turned.shape, photo.shape) or np.array_equal(mask, turned):
            return False
        if not same_aspect(mask.shape, photo.shape):
            return True
        as_shown, as_stored = _edge_strength(photo, mask), _edge_strength(photo, turned)
        if max(as_shown, as_stored) < 1.2 * min(as_shown, as_stored):
            raise UserError(
                f"{self.mask}: fits {self.photo} equally well with and without its EXIF rotation. "
                "Save the photo without the rotation tag, the way up that the mask was drawn."
            )
        return as_stored > as_shown


class Annotated(NamedTuple):
    photo: Photo
    mask: Mask
    ignored: Mask
    was_resized: bool


class Finding(NamedTuple):
    """What decoding one example showed."""

    problem: str | None = None
    height: int = 0
    width: int = 0
    was_resized: bool = False
    is_brighter: bool | None = None  # Whether the marked part is; None for an empty or a full mask.


class Survey(NamedTuple):
    shapes: list[tuple[int, int]]  # Each upright photo's height and width.
    notes: list[str]  # For the user.


def dataset_folders(dataset: str | Path) -> tuple[Path, Path]:
    """The photo folder and the mask folder of a known layout, or of `tfds:NAME[:SPLIT]`."""
    if str(dataset).startswith("tfds:"):
        from jshadow.data.tfds import export_folder  # An optional dependency, and slow to import.

        dataset = export_folder(str(dataset).removeprefix("tfds:"))
    root = Path(dataset)
    if not root.is_dir():
        raise UserError(f"{root}: no such folder.")
    layouts = _layouts(root)
    if len(layouts) == 1:
        return layouts[0]
    nested = [str(folder) for folder in sorted(root.iterdir()) if folder.is_dir() and _layouts(folder)]
    raise UserError(
        f"{root}: expected one of images/ + masks/, ShadowImages/ + ShadowMasks/ or *_A/ + *_B/. "
        + (f"Did you mean {' or '.join(nested)}?" if nested else "Name the folders with --images and --masks.")
    )


def open_dataset(
    dataset: str | Path | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    shadow_value: str | None = None,
    ignore_value: str | None = None,
) -> list[Example]:
    """The examples, sorted by name. `images` and `masks` stand in for a dataset, or replace its folders."""
    if dataset is not None:
        own_images, own_masks = dataset_folders(dataset)
        images, masks = images or own_images, masks or own_masks
    if images is None or masks is None:
        raise UserError("Give a DATASET, or both --images and --masks.")
    pairs, problems = pair_folders(images, masks, "mask")
    problems += [f"{photo}: has no mask in {masks}." for _, photo, mask in pairs if photo == mask]
    examples = [Example(*pair, shadow_value, ignore_value) for pair in pairs if pair.first != pair.second]
    if problems:
        # Name the unreadable files in the same message.
        raise_together(problems + [found.problem for found in inspect_examples(examples) if found.problem])
    return examples


def check_examples(examples: Sequence[Example], track: Tracker = untracked) -> Survey:
    """Decode every file, and raise one error that names all that cannot be used."""
    return survey(examples, inspect_examples(examples, track))


def inspect_examples(examples: Sequence[Example], track: Tracker = untracked) -> list[Finding]:
    return list(track(thread_map(_inspect, examples), "Checking files", len(examples)))


def survey(examples: Sequence[Example], findings: Sequence[Finding]) -> Survey:
    raise_together([found.problem for found in findings if found.problem])
    notes = []
    resized = [example.mask for example, found in zip(examples, findings, strict=True) if found.was_resized]
    if resized:
        notes.append(f"Resized {len(resized)} mask(s) to the photo's resolution, such as {resized[0]}.")
    brighter = [found.is_brighter for found in findings if found.is_brighter is not None]
    if not brighter:
        notes.append("Every mask is empty or full. Check the masks, and --shadow-value if you gave it.")
    elif np.mean(brighter) > 0.75:
        notes.append(
            "The masks look inverted: they mark the brighter part of most photos. "
            "If shadow is black in them, pass --shadow-value 0."
        )
    return Survey([(found.height, found.width) for found in findings], notes)


def _inspect(example: Example) -> Finding:
    try:
        photo, mask, _, was_resized = example.read_all()
    except UserError as error:
        return Finding(problem=str(error))
    green, marked = photo[::4, ::4, 1], mask[::4, ::4]
    is_brighter = bool(green[marked].mean() > green[~marked].mean()) if 0 < marked.mean() < 1 else None
    return Finding(None, mask.shape[0], mask.shape[1], was_resized, is_brighter)


def _layouts(root: Path) -> list[tuple[Path, Path]]:
    names = [("images", "masks"), ("ShadowImages", "ShadowMasks")]
    names += [(folder.name, folder.name[:-1] + "B") for folder in sorted(root.glob("*_A"))]
    return [(root / a, root / b) for a, b in names if (root / a).is_dir() and (root / b).is_dir()]


def _turn(mask: Mask, orientation: int) -> Mask:
    image = Image.fromarray(mask)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(upright(image).convert("L")) > 0


def _edge_strength(photo: Photo, mask: Mask) -> float:
    """The photo's mean local contrast along the mask's outline."""
    grey, filled = (resize(plane, (256, 256)) for plane in (photo[..., 1], mask * np.uint8(255)))
    contrast, outline = (cv2.morphologyEx(p, cv2.MORPH_GRADIENT, np.ones((3, 3))) for p in (grey, filled))
    return float(np.average(contrast, weights=outline + 1e-9))
