"""Generated frames: rings among squares and strokes, under a shadow."""

import json
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from jshadow.io.images import write_png
from jshadow.objects import FrameBoxes, Settings, save_detector, train_detector


class Scenes(NamedTuple):
    frames: list
    truth: list


def generate(seed, count, shape=(120, 160)):
    random = np.random.default_rng(seed)
    scenes = Scenes([], [])
    for index in range(count):
        frame = cv2.resize(random.uniform(90, 160, (4, 4, 3)), shape[::-1])
        for _ in range(8):
            start, end = random.integers(0, shape[::-1], (2, 2)).tolist()
            (cv2.line if random.random() < 0.5 else cv2.rectangle)(frame, start, end, random.uniform(40, 230, 3), 3)
        radius = int(random.integers(22, 30))
        x, y = random.integers(radius, np.subtract(shape[::-1], radius)).tolist()
        boxes = [[x - radius, y - radius, x + radius + 1, y + radius + 1]] * (index % 6 != 5)
        if boxes:
            cv2.circle(frame, (x, y), radius, (220, 120, 60), -1)
            cv2.circle(frame, (x, y), radius // 2, (60, 170, 90), -1)
        frame[:, : random.integers(shape[1])] *= [0.5, 0.55, 0.62]
        scenes.frames.append((frame + random.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8))
        scenes.truth.append(FrameBoxes(np.array(boxes, float).reshape(-1, 4)))
    return scenes


@pytest.fixture(scope="session")
def scenes():
    return generate


@pytest.fixture(scope="session")
def detector():
    return train_detector(*generate(0, 18), Settings(features=20, samples=100))


@pytest.fixture(scope="session")
def project(tmp_path_factory, detector):
    """A folder with unseen `frames/`, their boxes in two formats, and a `model`."""
    folder = tmp_path_factory.mktemp("objects")
    frames, truth = generate(1, 12)
    rows = [[*box[:2], *(box[2:] - box[:2])] for frame in truth for box in [frame.boxes.sum(axis=0)]]
    np.savetxt(folder / "groundtruth.txt", rows, delimiter=",")
    images = [{"id": 100 + number, "file_name": f"f{number}.png"} for number in range(1, 13)]
    (folder / "coco.json").write_text(json.dumps({"images": images, "annotations": []}))
    for image, frame in zip(images, frames, strict=True):
        write_png(folder / "frames" / image["file_name"], frame)
    save_detector(folder / "model", detector)
    return folder
