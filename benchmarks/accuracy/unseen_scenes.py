"""How the semantic model carries over to kinds of scene that it never trained on. It does not read sbu/test.

    python -m benchmarks.accuracy.unseen_scenes RUN [--steps N]

Trains into RUN (unless that is finished) on sbu-official-train and what is left of sbu/train, then scores.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.paths import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.datasets.api import open_dataset
from jshadow.datasets.examples import Example
from jshadow.detection import Detector
from jshadow.io.images import fit_within, resize
from jshadow.metrics import count_pixels, pool
from jshadow.training.recipes import default_settings
from jshadow.training.run import train

# Places in sbu/train, sorted by name. Model-labelled from thumbnails, so a few of a kind may be missing.
KINDS = {
    "close-ups": "0 10 13 17 22 29 35 51 53 58 61 68 70 78 101 107 109 128 129 131 142 145 192 195 198 205 "
    "211 215 219 223 226 229 233 234 237 273 294 308 309 310 318 326 335 339 352 365 373 374",
    "pavement series": " ".join(map(str, range(238, 267))),
    "snow": "1 19 31 45 46 56 57 64 118 149 151 158 174 179 180 186 200 217 271 280 302 341 349 351 353 354 355",
}


def split() -> tuple[list[Example], dict[str, list[Example]]]:
    examples = open_dataset(DATA / "sbu/train")
    held = {kind: [examples[int(place)] for place in places.split()] for kind, places in KINDS.items()}
    rest = [example for example in examples if not any(example in kind for kind in held.values())]
    held["familiar kinds"] = rest[::7]
    del rest[::7]
    return rest + open_dataset(DATA / "sbu-official-train"), held


def faded(photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Simulated faint shadows: the photo at half its contrast."""
    return cv2.convertScaleAbs(photo, alpha=0.5, beta=0.55 * photo[~mask].mean())


def report(detector: Detector, held: dict[str, list[Example]]) -> None:
    def show(name: str, counts: list) -> None:
        scores = ", ".join(f"{key} {value:.2f}" for key, value in pool(counts).scores().items())
        print(f"{name:<28}{len(counts):>4} photos: {scores}", flush=True)

    pairs = {kind: [example.read() for example in examples] for kind, examples in held.items()}
    counts = {kind: [count_pixels(mask, detector(photo)) for photo, mask in pairs[kind]] for kind in held}
    for kind in held:
        show(kind, counts[kind])
    show("all", [each for kind in held for each in counts[kind]])
    small = [(resize(photo, fit_within(photo.shape, 256)), mask) for photo, mask in pairs["close-ups"]]
    show("close-ups at 256 px", [count_pixels(mask, resize(detector(photo), mask.shape)) for photo, mask in small])
    pavement = pairs["pavement series"]
    show("pavement at half contrast", [count_pixels(mask, detector(faded(photo, mask))) for photo, mask in pavement])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    keep_freed_memory()
    enable_compilation_cache()
    training, held = split()
    if not (arguments.run / "semantic.safetensors").exists():
        train(training, arguments.run, replace(default_settings("semantic", steps=arguments.steps), validation=0))
    report(Detector(arguments.run), held)


if __name__ == "__main__":
    main()
