"""What the object benchmarks share: the data, simulated shadows, trained models and OpenCV's detector."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.paths import DATA, PEER_PYTHON, ROOT
from jshadow.io.images import Photo
from jshadow.objects import Detector, Footage, FrameBoxes, Settings, load_detector, save_detector, train_detector
from jshadow.objects.intrinsic import log_light_levels

SPLITS = {
    "trellis/train": ("trellis/images", "trellis/groundtruth.txt", "1-190"),
    "trellis/test": ("trellis/images", "trellis/groundtruth.txt", "191-"),
    "penn-fudan/train": ("penn-fudan/train/images", "penn-fudan/train/boxes", None),
    "penn-fudan/test": ("penn-fudan/test/images", "penn-fudan/test/boxes", None),
}
_WAVELENGTHS = np.array([610e-9, 540e-9, 450e-9])


class Labelled(NamedTuple):
    frames: list[Photo]
    truth: list[FrameBoxes]


@cache
def load(split: str) -> Labelled:
    images, boxes, selection = SPLITS[split]
    frames, truth = Footage(DATA / images, selection).labelled(DATA / boxes)
    return Labelled(list(frames), truth)


def trained(folder: Path, dataset: str, settings: Settings) -> Detector:
    """Trains unless `folder` already has the model."""
    path = folder / f"{dataset}-{settings.representation}-{settings.shadow_share}-{settings.seed}.safetensors"
    if not path.exists():
        save_detector(path, train_detector(*load(f"{dataset}/train"), settings))
    return load_detector(path)


def with_shadows(data: Labelled) -> Labelled:
    """Three straight shadows, as of poles and branches, across each person and the ground beside.

    In linear light, sun at 5,500 K gives way to sky at 8,000–15,000 K and 12–30% of the brightness. The
    result is stored as JPEG again. Training's simulated shadows are of another shape and model.
    """
    random = np.random.default_rng(0)
    levels = np.exp(log_light_levels())
    frames = []
    for frame, (boxes, _) in zip(*data, strict=True):
        rows, columns = np.indices(frame.shape[:2])
        shade = np.zeros(frame.shape[:2])
        for left, top, right, bottom in boxes.repeat(3, axis=0):
            x, y, tilt = random.uniform([left, top, -1], [right, bottom, 1])
            along = (columns - x) * np.cos(tilt) + (rows - y) * np.sin(tilt)
            across = (rows - y) * np.cos(tilt) - (columns - x) * np.sin(tilt)
            height = bottom - top
            shade[(np.abs(across) < random.uniform(0.02, 0.07) * height) & (np.abs(along) < height / 2)] = 1
        sky = _planck(random.uniform(8000, 15000)) / _planck(5500)
        sky *= random.uniform(0.12, 0.3) / sky[1]
        light = levels[frame] * (1 + cv2.GaussianBlur(shade, (0, 0), 1.5)[..., None] * (sky - 1))
        values = np.interp(light, levels, np.arange(256)).round().astype(np.uint8)
        _, encoded = cv2.imencode(".jpg", values[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])
        frames.append(cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1].copy())
    return Labelled(frames, data.truth)


def _planck(kelvin: float) -> np.ndarray:
    return _WAVELENGTHS**-5 / np.expm1(1.4388e-2 / (_WAVELENGTHS * kelvin))


def opencv_people(frames: Sequence[Photo], **options: Any) -> dict[str, Any]:
    """`detectMultiScale`'s detections, and the seconds that it took apart from starting and loading."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "frames.npz"), *frames)
        request = json.dumps({"frames": str(path), "options": options})
        command = [PEER_PYTHON, "-P", ROOT / "benchmarks" / "peers" / "hog.py"]
        return json.loads(subprocess.run(command, input=request, text=True, stdout=subprocess.PIPE, check=True).stdout)
