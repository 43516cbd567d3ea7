"""Follow the manual's walk-through, and draw its pictures into `docs/`. It needs Chromium."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from playwright.sync_api import sync_playwright

from benchmarks.paths import ROOT
from jshadow.data.sample import write_sample
from jshadow.formats.masks import read_mask
from jshadow.io.images import read_photo, resize, write_jpeg

DOCS = ROOT / "docs"
JSHADOW = Path(sys.executable).with_name("jshadow")


def side_by_side(*pictures: np.ndarray) -> np.ndarray:
    """Masks become grey pictures, and a white gap follows each."""
    coloured = (np.dstack([picture * np.uint8(255)] * 3) if picture.ndim == 2 else picture for picture in pictures)
    return np.hstack([np.pad(picture, ((0, 0), (0, 6), (0, 0)), constant_values=255) for picture in coloured])[:, :-6]


def photograph_review(folder: Path, path: Path) -> None:
    with subprocess.Popen([JSHADOW, "review", folder], stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
                page = browser.new_page(viewport={"width": 1100, "height": 560})
                page.goto(server.stdout.readline().strip(), wait_until="networkidle")
                page.screenshot(path=path, quality=80)
        finally:
            server.terminate()


def main(scratch: Path) -> None:
    def run(words: str) -> str:
        return subprocess.check_output([JSHADOW, *words.split()], cwd=scratch, text=True)

    write_jpeg(scratch / "coffee.jpg", skimage.data.coffee(), quality=95)
    run("detect coffee.jpg --out found")
    pair = side_by_side(read_photo(scratch / "coffee.jpg"), read_mask(scratch / "found/coffee.png"))
    write_jpeg(DOCS / "detection.jpg", resize(pair, (280, 844)))

    write_sample(scratch / "sample")
    run("annotate --images sample/images --strokes sample/strokes --out quick")
    run("recover --images sample/images --masks quick --out cleaned")
    write_sample(scratch / "unseen", count=8, seed=1)
    run("train cleaned --init shipped --out tuned")
    for words in (
        "sample --pred quick",
        "sample --pred cleaned/masks",
        "unseen --model shipped",
        "unseen --model tuned",
    ):
        print(words, json.loads(run(f"evaluate {words} --json"))["ber"])

    photograph_review(scratch / "cleaned", DOCS / "review.jpg")
    name = f"{(scratch / 'cleaned/changes.csv').read_text().splitlines()[1].split(',')[0]}.png"
    photo, strokes = (read_photo(scratch / "sample" / kind / name) for kind in ("images", "strokes"))
    masks = (read_mask(scratch / folder / name) for folder in ("quick", "cleaned/masks"))
    write_jpeg(
        DOCS / "recovery.jpg", side_by_side(np.where(strokes.any(axis=2, keepdims=True), strokes, photo), *masks)
    )
    stages = (read_photo(scratch / folder / name) for folder in ("quick", "cleaned/probabilities", "cleaned/masks"))
    write_jpeg(DOCS / "method.jpg", side_by_side(photo, *stages))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
