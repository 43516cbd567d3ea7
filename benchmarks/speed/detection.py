"""How fast detection is: python -m benchmarks.speed.detection PART [--stacked RUN]

folder   photos a second, warm, from decoding to PNG: against the stacked-CNN and eager PyTorch
start    one photo from the command line and from Python, with a cold and a warm compilation cache
shapes   24 photos of 24 shapes, and of one shape, with an empty compilation cache
raster   GeoTIFFs of two sizes
large    a 50-megapixel photo, and a video
network  the network alone, batched, on JAX's default device
"""

import argparse
import copy
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np

from benchmarks.paths import DATA
from benchmarks.speed.process import run_command
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import has_bfloat16, keep_freed_memory
from jshadow.data.sample import write_video
from jshadow.detection import Detector, predictors
from jshadow.detection.files import detect_files
from jshadow.detection.jobs import plan
from jshadow.io.images import read_photo, resize, write_jpeg
from jshadow.io.listing import find_files
from jshadow.io.output_folder import OutputFolder
from jshadow.models import dinov2, semantic
from jshadow.models.pretrained import load_weights
from jshadow.throughput.timing import interleaved

PHOTOS = find_files(DATA / "sbu/train/images")[::19]
DETECT = [Path(sys.executable).with_name("jshadow"), "detect"]


def in_pytorch(detector: Detector, dtype: str) -> Detector:
    """The same detector and pipeline, with only the network swapped."""
    import torch

    from benchmarks.peers.torch_models import TorchSemantic, channels_first

    weights = load_weights(dinov2.REPOSITORY, dinov2.weight_shapes())
    network = semantic.Semantic(semantic.load_backbone(None, "float32"), np.random.default_rng(0))
    twin = TorchSemantic(detector.model.load("semantic", network), weights).to(getattr(torch, dtype))

    def run_network(view: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), torch.autocast("cpu", enabled=dtype == "bfloat16"):
            return twin(channels_first(view[None]))[0].permute(1, 2, 0).contiguous().float().numpy()

    return with_network(detector, run_network)


def without_network(detector: Detector) -> Detector:
    """The host's share of the work, which bounds what a GPU can reach. Each answer is computed only once."""
    answers = {}

    def replay(view: np.ndarray) -> np.ndarray:
        if (key := view[::16, ::16].tobytes()) not in answers:
            answers[key] = detector._predict.run_network(view)
        return answers[key]

    return with_network(detector, replay)


def with_network(detector: Detector, run_network: Callable[[np.ndarray], np.ndarray]) -> Detector:
    swapped = copy.copy(detector)
    swapped._predict = copy.copy(detector._predict)
    swapped._predict.run_network = run_network
    return swapped


def folder(scratch: Path, arguments: argparse.Namespace) -> None:
    detectors = {"semantic": Detector(arguments.model)}
    if arguments.stacked:
        detectors["stacked-CNN"] = Detector(arguments.stacked)
    else:
        dtypes = ("float32", "bfloat16") if has_bfloat16() else ("float32",)
        detectors |= {f"PyTorch {dtype}": in_pytorch(detectors["semantic"], dtype) for dtype in dtypes}
        detectors["without the network"] = without_network(detectors["semantic"])
    jobs, _ = plan(PHOTOS, outputs := OutputFolder(scratch, "detect"))
    runs = {name: lambda d=detector: list(detect_files(d, jobs, outputs)) for name, detector in detectors.items()}
    seconds = interleaved(runs, 3)
    for name, time in seconds.items():
        print(f"{name:<20}{len(jobs) / time:6.1f} photos/s; ratio {time / seconds['semantic']:.2f}")


def start(scratch: Path, arguments: argparse.Namespace) -> None:
    photo, cache = PHOTOS[1], {"JAX_COMPILATION_CACHE_DIR": str(scratch / "cache")}
    # Installed packages have bytecode. Without it, imports would be slow enough to flatter the ratio.
    os.environ |= {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    command = [*DETECT, photo, "--out", scratch / "out", "--model", arguments.model]
    script = f"from jshadow.detection import Detector; Detector({arguments.model!r})({str(photo)!r})"
    run_command(command)
    print("command, first run: {:.2f} s, {:.2f} GiB".format(*run_command(command, **cache)))
    print("Python, no cache: {:.2f} s, {:.2f} GiB".format(*run_command([sys.executable, "-c", script])))
    runs: dict[str, Callable[[], object]] = {
        "second run": partial(run_command, command, **cache),
        "imports": partial(run_command, [sys.executable, "-c", "import jax, flax.nnx"]),
        "warm prediction": partial(Detector(arguments.model), photo),
    }
    seconds = interleaved(runs, 5)
    print(", ".join(f"{name} {time:.3f} s" for name, time in seconds.items()))
    print(f"ratio {seconds['second run'] / (seconds['imports'] + seconds['warm prediction']):.2f}")


def shapes(scratch: Path, arguments: argparse.Namespace) -> None:
    photo = read_photo(PHOTOS[1])
    for name, ratios in (("one shape", [4 / 3] * 24), ("24 shapes", np.geomspace(0.45, 2.3, 24))):
        for number, ratio in enumerate(ratios):
            write_jpeg(
                scratch / f"{name}/{number}.jpg", resize(photo, (round(555 / ratio**0.5), round(555 * ratio**0.5)))
            )
        command = [*DETECT, scratch / name, "--out", scratch / f"{name} out", "--model", arguments.model]
        seconds, memory = run_command(command, quiet=True, JAX_COMPILATION_CACHE_DIR=str(scratch / f"{name} cache"))
        print(f"{name}: {seconds:.1f} s, {memory:.2f} GiB")


def raster(scratch: Path, arguments: argparse.Namespace) -> None:
    import rasterio

    photo = np.moveaxis(resize(read_photo(PHOTOS[1]), (1024, 1024)), 2, 0)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.1, 0, 500_000, 0, -0.1, 4_000_000)}
    for side in (4096, 13_312):
        with rasterio.open(
            path := scratch / f"{side}.tif", "w", "GTiff", side, side, 3, dtype="uint8", **place
        ) as file:
            for top in range(0, side, 1024):
                file.write(np.tile(photo, side // 1024), window=((top, top + 1024), (0, side)))
        command = [*DETECT, path, "--out", scratch / "out", "--model", arguments.model]
        print(f"{side**2 / 1e6:.0f} megapixels:", "{:.1f} s, {:.2f} GiB".format(*run_command(command, quiet=True)))


def large(scratch: Path, arguments: argparse.Namespace) -> None:
    write_jpeg(photo := scratch / "large.jpg", resize(read_photo(PHOTOS[1]), (6124, 8165)))
    still = resize(read_photo(PHOTOS[1]), (720, 1280))
    write_video(video := scratch / "video.mp4", (np.roll(still, 2 * n, axis=1) for n in range(100)), 25)
    for name, source in (("50 megapixels", photo), ("100 frames of 720p", video)):
        for options in ([], ["--probabilities", "--overlays"]):
            command = [*DETECT, source, "--out", scratch / "out", "--model", arguments.model, *options]
            print(name, *options, "{:.1f} s, {:.2f} GiB".format(*run_command(command)))


def network(scratch: Path, arguments: argparse.Namespace) -> None:
    predictor = Detector(arguments.model)._predict
    model, side = predictor.network, semantic.view_side(predictor.size)
    photos = jax.device_put(np.zeros((arguments.batch, side, side, 3), np.uint8))
    seconds = interleaved({"": lambda: predictors.forward(model, photos).block_until_ready()})[""]
    print(f"{arguments.batch / seconds:.1f} photos/s on {jax.devices()[0].device_kind}")


def main() -> None:
    parts = {part.__name__: part for part in (folder, start, shapes, large, raster, network)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--stacked", help="compare with this run, in place of PyTorch")
    parser.add_argument("--batch", type=int, default=128)
    arguments = parser.parse_args()
    keep_freed_memory()  # PyTorch gains by it.
    enable_compilation_cache()
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](Path(scratch), arguments)


if __name__ == "__main__":
    main()
