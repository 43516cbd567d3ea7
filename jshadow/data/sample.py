"""A generated dataset: shadows cast on textures, with true masks and simulated lazy ones."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from jshadow.formats.masks import write_mask
from jshadow.io.images import Mask, Photo, write_jpeg, write_png
from jshadow.io.video import TimedFrame, video_writer
from jshadow.parallel import thread_map

# Linear reflectances of grass, sand, brick and concrete.
_GROUNDS = np.array([[0.20, 0.38, 0.10], [0.70, 0.56, 0.33], [0.52, 0.22, 0.13], [0.45, 0.45, 0.43]])
_SKYLIGHT = np.array([0.15, 0.19, 0.28])  # What reaches a shadow, as a share of full daylight.


def generate_scene(seed: int, shape: tuple[int, int] = (192, 256)) -> tuple[Photo, Mask, Mask]:
    """A photo, its true mask, and a lazy mask that tends to miss the smaller shadows."""
    random = np.random.default_rng(seed)
    first, second = _GROUNDS[random.choice(len(_GROUNDS), 2, replace=False)] * random.uniform(0.85, 1.15, (2, 3))
    ground = np.where(_noise(random, shape, 3)[..., None] > 0, first, second)
    texture = np.exp(0.12 * _noise(random, shape, 20) + 0.12 * _noise(random, shape, 90))

    shadows = [_blob(random, shape, radius) for radius in (0.30, 0.22, 0.13, 0.11)]
    truth = np.logical_or.reduce(shadows)
    lazy = np.logical_or.reduce(shadows[:2] + [shadow for shadow in shadows[2:] if random.random() < 0.35])

    shade = cv2.GaussianBlur(truth.astype(np.float32), (0, 0), 0.8)[..., None]
    radiance = ground * texture[..., None] * (1 - shade * (1 - _SKYLIGHT))
    photo = 255 * radiance ** (1 / 2.2) + random.normal(0, 2, radiance.shape)
    return photo.clip(0, 255).astype(np.uint8), truth, lazy


def write_sample(
    folder: Path, count: int = 24, seed: int = 0, shape: tuple[int, int] = (192, 256), photo_suffix: str = ".png"
) -> None:
    """Write `images/`, `masks/`, `lazy_masks/` and `strokes/` under `folder`."""

    def write(index: int) -> None:
        photo, truth, lazy = generate_scene(seed * 100_000 + index, shape)
        name = f"scene{index:03}"
        (write_png if photo_suffix == ".png" else write_jpeg)(folder / "images" / f"{name}{photo_suffix}", photo)
        write_mask(folder / "masks" / f"{name}.png", truth)
        write_mask(folder / "lazy_masks" / f"{name}.png", lazy)
        write_png(folder / "strokes" / f"{name}.png", _strokes(lazy, truth))

    list(thread_map(write, range(count)))


def write_video(path: Path, frames: Iterable[Photo], rate: int) -> None:
    """Write the frames at `rate` frames a second."""
    with video_writer(path) as write:
        for number, frame in enumerate(frames):
            write(TimedFrame(frame, Fraction(number, rate), Fraction(1, rate)))


def _strokes(noticed: Mask, truth: Mask) -> Photo:
    """White lines well inside the shadows that were noticed, and red ones well outside all."""
    lines = np.arange(len(truth))[:, None] % (len(truth) // 5) // 3 == 1
    strokes, margin = np.zeros((*truth.shape, 3), np.uint8), np.ones((len(truth) // 16,) * 2, np.uint8)
    for area, colour in ((noticed, (255, 255, 255)), (~truth, (255, 0, 0))):
        strokes[lines & (cv2.erode(area.view(np.uint8), margin) > 0)] = colour
    return strokes


def _noise(random: np.random.Generator, shape: tuple[int, int], cells: int) -> Float[np.ndarray, "height width"]:
    return cv2.resize(random.normal(size=(cells, cells)), shape[::-1], interpolation=cv2.INTER_CUBIC)


def _blob(random: np.random.Generator, shape: tuple[int, int], radius: float) -> Mask:
    rows, columns = np.indices(shape) - random.uniform(0.1, 0.9, (2, 1, 1)) * np.reshape(shape, (2, 1, 1))
    distance = np.hypot(rows, columns * random.uniform(0.7, 1.3)) / (radius * min(shape))
    return distance + 0.18 * _noise(random, shape, 8) < 1
