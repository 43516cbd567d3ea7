"""Our LSC beside OpenCV contrib's: time, and the best BER that any labelling of the superpixels can reach."""

import json
import subprocess
import sys
import time
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.paths import DATA, PEER_PYTHON, ROOT

EVERY = 8  # Of the photos.


def measure(segment: Callable[[np.ndarray], np.ndarray]) -> dict[str, float]:
    """`segment` takes a BGR photo. It runs once before the clock starts."""
    paths = sorted((DATA / "sbu/train/images").iterdir())[::EVERY]
    segment(cv2.imread(str(paths[0])))
    seconds, tables = 0.0, []
    for path in paths:
        photo = cv2.imread(str(path))
        truth = cv2.imread(str(DATA / "sbu/train/masks" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE) > 125
        start = time.perf_counter()
        regions = segment(photo)
        seconds += time.perf_counter() - start
        counts = np.bincount((2 * regions.astype(int) + truth).ravel(), minlength=2 * int(regions.max()) + 2)
        tables.append(counts.reshape(-1, 2))
    table = np.concatenate(tables)
    return {
        "ms a photo": 1000 * seconds / len(paths),
        "regions": len(table) / len(paths),
        "best BER": 50 * (table / table.sum(axis=0)).min(axis=1).sum(),
    }


def main() -> None:
    if sys.argv[1:] == ["peer"]:
        from benchmarks.peers.recovery import lsc

        print(json.dumps(measure(lambda photo: lsc(photo, 250))))
        return
    from jshadow.regions.lsc import superpixels

    peer = json.loads(subprocess.check_output([PEER_PYTHON, "-m", "benchmarks.speed.superpixels", "peer"], cwd=ROOT))
    ours = measure(lambda photo: superpixels(np.ascontiguousarray(photo[..., ::-1]), round(peer["regions"])))
    for name in ours:
        print(f"{name}: ours {ours[name]:.2f}, OpenCV {peer[name]:.2f}")
    print(f"{peer['ms a photo'] / ours['ms a photo']:.1f}× OpenCV's speed")


if __name__ == "__main__":
    main()
