"""How good a detector's masks are: python -m benchmarks.accuracy.detection PART [--model RUN] [--split test]

photos   scores, separate pieces and thin shadows on SBU; the share marked on shadow-free photos
mosaic   64 photos side by side, whole and tiled, against the same photos one by one
video    flicker on simulated videos of still photos, and the trail behind a simulated moving shadow
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import typer

from benchmarks.paths import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.data.sample import write_video
from jshadow.datasets.api import open_dataset
from jshadow.detection import Detector
from jshadow.detection.steadying import steady
from jshadow.io.images import stretch
from jshadow.io.listing import find_files
from jshadow.io.video import read_frames
from jshadow.metrics import count_pixels, pool

Pairs = list[tuple[np.ndarray, np.ndarray]]

CELL = (384, 512)  # Of a photo in the mosaic, which then has 12.6 megapixels.
FRAME, FRAMES, NOISE_LEVELS = (432, 576), 30, 3
SHADOW_RADIUS, SHADOW_LIGHT = 45, 0.55


def pieces(mask: np.ndarray) -> int:
    return cv2.connectedComponents(mask.view(np.uint8))[0] - 1


def photos(detector: Detector, pairs: Pairs, split: str) -> None:
    truths, masks = [truth for _, truth in pairs], [detector(photo) for photo, _ in pairs]
    scores = pool(map(count_pixels, truths, masks)).scores()
    print(", ".join(f"{name} {value:.2f}" for name, value in scores.items()))
    found, drawn = sum(map(pieces, masks)), sum(map(pieces, truths))
    print(f"{found} pieces against {drawn}: {found / drawn:.1f} times")
    thin = [truth > cv2.morphologyEx(truth.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))) for truth in truths]
    missed = pool(map(count_pixels, thin, masks)).scores()["shadow_error"]
    print(f"found of the shadow under five pixels wide: {100 - missed:.1f}%")
    marked = 100 * np.array([detector(path).mean() for path in find_files(DATA / "shadow-free" / split)])
    print(f"marked on {len(marked)} shadow-free photos: {marked.mean():.2f}%, at most {marked.max():.1f}%")


def mosaic(detector: Detector, pairs: Pairs, split: str) -> None:
    def joined(cells: list[np.ndarray]) -> np.ndarray:
        return np.vstack([np.hstack(cells[start : start + 8]) for start in range(0, 64, 8)])

    cells = [stretch(photo, CELL) for photo, _ in pairs[:64]]
    truth = joined([stretch(mask, CELL) for _, mask in pairs[:64]])
    print(f"one by one: BER {count_pixels(truth, joined([*map(detector, cells)])).scores()['ber']:.2f}")
    for detector.tile in (None, 384, 512, 768):
        print(f"tile {detector.tile}: BER {count_pixels(truth, detector(joined(cells))).scores()['ber']:.2f}")


def disc(number: int, speed: int) -> np.ndarray:
    rows, columns = np.indices(FRAME)
    return np.hypot(rows - 0.8 * FRAME[0], columns - 80 - speed * number) < SHADOW_RADIUS


def filmed(photo: np.ndarray, pan: float, shadow_speed: int = 0) -> list[np.ndarray]:
    """The photo as H.264 video with sensor noise, panning by `pan` pixels a frame."""
    random, wide = np.random.default_rng(0), stretch(photo, (FRAME[0], FRAME[1] + FRAMES)).astype(np.float32)

    def frames() -> Iterator[np.ndarray]:
        for number in range(FRAMES):
            frame = cv2.warpAffine(wide, np.array([[1, 0, -pan * number], [0, 1, 0]], float), FRAME[::-1])
            if shadow_speed:
                frame *= cv2.blur(np.where(disc(number, shadow_speed), SHADOW_LIGHT, 1), (3, 3))[..., None]
            yield (frame + NOISE_LEVELS * random.standard_normal(frame.shape, np.float32)).clip(0, 255).astype(np.uint8)

    with tempfile.TemporaryDirectory() as scratch:
        write_video(path := Path(scratch) / "video.mp4", frames(), 25)
        return list(read_frames(path))


def both_ways(frames: list[np.ndarray], probabilities: list[np.ndarray]) -> list[np.ndarray]:
    """The masks frame by frame, and steadied."""
    memory, shown = None, []
    for frame, probability in zip(frames, probabilities, strict=True):
        memory = steady(memory, frame, probability, 0.5)
        shown.append(memory.shown)
    return [np.array(probabilities) > 0.5, np.array(shown) > 0.5]


def flicker(masks: np.ndarray) -> float:
    """The share of the mask that flips from one frame to the next, after the pan of one pixel is taken out."""
    return 100 * np.mean(masks[1:, :, :-1] != masks[:-1, :, 1:]) / masks.mean()


def trail(masks: np.ndarray, speed: int) -> tuple[float, float]:
    """The shares marked of the ground that the shadow has just left, and of the ground that it has just reached."""
    discs = np.array([disc(number, speed) for number in range(FRAMES)])
    return 100 * masks[1:][discs[:-1] > discs[1:]].mean(), 100 * masks[1:][discs[1:] > discs[:-1]].mean()


def video(detector: Detector, pairs: Pairs, split: str) -> None:
    def masks_of(frames: list[np.ndarray]) -> list[np.ndarray]:
        return both_ways(frames, [*map(detector.probability, frames)])

    chosen = [photo for photo, _ in pairs[:: len(pairs) // 8][:8]]
    flickers = np.array([[*map(flicker, masks_of(filmed(photo, pan=1)))] for photo in chosen])
    for name, column in zip(("frame by frame", "steadied"), flickers.T, strict=True):
        print(f"flicker, {name}: mean {column.mean():.2f}%, from {column.min():.2f} to {column.max():.2f}")
    for speed in (3, 12):
        trails = np.mean([[trail(masks, speed) for masks in masks_of(filmed(each, 0, speed))] for each in chosen], 0)
        for name, (left, reached) in zip(("frame by frame", "steadied"), trails, strict=True):
            print(f"{speed} pixels a frame, {name}: {left:.1f}% marked just behind, {reached:.1f}% at the front")


def main(part: Literal["photos", "mosaic", "video"], model: str = "shipped", split: str = "test") -> None:
    keep_freed_memory()
    enable_compilation_cache()
    pairs = [example.read() for example in open_dataset(DATA / "sbu" / split)]
    {"photos": photos, "mosaic": mosaic, "video": video}[part](Detector(model), pairs, split)


if __name__ == "__main__":
    typer.run(main)
