"""Dense fusion against batched patch-by-patch evaluation, on a VGA photo: python -m benchmarks.speed.fusion RUN

RUN is a `--model patch` run. The baseline takes a minute or more, and is timed once.
"""

import argparse
from functools import partial
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from benchmarks.paths import DATA
from benchmarks.peers.torch_models import fuse_patch_by_patch
from jshadow.cpu import keep_freed_memory
from jshadow.detection.predictors import compiled
from jshadow.io.images import read_photo, resize
from jshadow.io.listing import find_files
from jshadow.models.fusion import fuse
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.saved import SavedModel
from jshadow.throughput.timing import interleaved, time_once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    keep_freed_memory()
    network = jax.device_put(
        SavedModel.open(arguments.run).load("patch", PatchCnn(3, arguments.precision, rngs=nnx.Rngs(0)))
    )
    photo = resize(read_photo(find_files(DATA / "sbu/train/images")[0]), (480, 640))
    dense = partial(compiled(fuse), network, photo)
    predict = partial(compiled(lambda network, patches: jax.nn.sigmoid(network.logits(patches)[0])), network)

    def predict_512(batch: int) -> None:
        jax.block_until_ready([predict(np.zeros((batch, 32, 32, 3), np.uint8)) for _ in range(512 // batch)])

    trials = interleaved({str(batch): partial(predict_512, batch) for batch in (16, 64, 256)}, 2)
    batch = int(min(trials, key=trials.__getitem__))
    seconds = interleaved({"dense": lambda: dense().block_until_ready()}, 3)["dense"]
    expected, baseline = time_once(lambda: fuse_patch_by_patch(predict, photo, batch))
    network_alone = trials[str(batch)] / 512 * 449 * 609
    print(f"dense {seconds:.2f} s; patch by patch, at its best batch of {batch}: {baseline:.1f} s")
    print(f"speed-up {baseline / seconds:.0f}×; {network_alone / seconds:.0f}× over its network alone")
    print(f"largest difference {np.abs(dense() - expected).max():.1e}")


if __name__ == "__main__":
    main()
