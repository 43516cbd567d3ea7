"""Build the benchmarks' data folder from the official downloads, once they are unpacked.

    python -m benchmarks.data.build --sbu SBU-shadow --penn-fudan PennFudanPed --trellis trellis --imagenet PHOTOS

Each source is optional. The folder is JSHADOW_DATA, and `splits/` lists the files of each split.
"""

import shutil
import zlib
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.data.noise import lazy
from benchmarks.paths import DATA
from jshadow.formats.masks import write_mask
from jshadow.io.images import read_photo, write_jpeg
from jshadow.io.outputs import atomic_path

SPLITS = Path(__file__).with_name("splits")
LAZY_SEED = 1


def stems(split: str) -> list[str]:
    return (SPLITS / f"{split}.txt").read_text("utf-8").splitlines()


def copy(sources: Iterable[Path], wanted: Iterable[str], folder: Path, suffix: str) -> None:
    by_stem = {path.stem: path for path in sources if "__MACOSX" not in path.parts}
    for stem in wanted:
        if stem not in by_stem:
            raise typer.BadParameter(f"found no {stem} for {folder}")
        with atomic_path(folder / f"{stem}{suffix}") as partial:
            shutil.copyfile(by_stem[stem], partial)


def build_sbu(source: Path, out: Path) -> None:
    for split in ("train", "test"):
        folder, wanted = out / "sbu" / split, stems(f"sbu-{split}")
        copy(source.rglob("SBU*Test*/ShadowImages/*"), wanted, folder / "images", ".jpg")
        copy(source.rglob("SBU*Test*/ShadowMasks/*"), wanted, folder / "masks", ".png")
        for stem in wanted:
            photo = cv2.imread(str(folder / "images" / f"{stem}.jpg"), cv2.IMREAD_COLOR_RGB)
            careful = cv2.imread(str(folder / "masks" / f"{stem}.png"), cv2.IMREAD_GRAYSCALE) > 125
            random = np.random.default_rng([LAZY_SEED, zlib.crc32(f"{stem}.jpg".encode())])
            write_mask(folder / "lazy_masks" / f"{stem}.png", lazy(photo, careful, random))
    for name, suffix in (("ShadowImages", ".jpg"), ("ShadowMasks", ".png")):
        copy(
            source.rglob(f"SBU*Train*/{name}/*"), stems("sbu-official-train"), out / "sbu-official-train" / name, suffix
        )


def build_penn_fudan(source: Path, out: Path) -> None:
    for split, campus in (("train", "Penn"), ("test", "Fudan")):
        photos = sorted(source.rglob(f"PNGImages/{campus}Ped*.png"))
        if not photos:
            raise typer.BadParameter(f"found no PNGImages/{campus}Ped*.png in {source}")
        copy(source.rglob("Annotation/*.txt"), [path.stem for path in photos], out / split / "boxes", ".txt")
        for path in photos:
            write_jpeg(out / split / "images" / f"{path.stem}.jpg", read_photo(path), quality=92)


def main(
    sbu: Path | None = None,
    penn_fudan: Path | None = None,
    trellis: Path | None = None,
    imagenet: Path | None = None,
    out: Path = DATA,
) -> None:
    """--trellis is the VOT challenge's sequence of 569 frames, and --imagenet holds the photos named in `splits/`."""
    targets = {
        "sbu": sbu,
        "sbu-official-train": sbu,
        "penn-fudan": penn_fudan,
        "trellis": trellis,
        "shadow-free": imagenet,
    }
    if there := [name for name, source in targets.items() if source and (out / name).exists()]:
        raise typer.BadParameter(f"{out / there[0]} exists. Delete it, or choose another --out")
    if sbu:
        build_sbu(sbu, out)
    if penn_fudan:
        build_penn_fudan(penn_fudan, out / "penn-fudan")
    if trellis:
        copy(trellis.rglob("*.jpg"), [f"{number:08}" for number in range(1, 570)], out / "trellis/images", ".jpg")
        copy(trellis.rglob("*.txt"), ["groundtruth"], out / "trellis", ".txt")
    for split in ("train", "test") if imagenet else ():
        copy(imagenet.rglob("n*.*"), stems(f"shadow-free-{split}"), out / "shadow-free" / split, ".jpg")


if __name__ == "__main__":
    typer.run(main)
