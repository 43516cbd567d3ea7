"""Recovery on thousands of photos: copies of `sbu/train`, each cropped, mirrored and recoloured in its own way."""

import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
import typer

from benchmarks.paths import DATA
from benchmarks.speed.process import run_command
from jshadow.clustering.descriptors import SIDE, descriptor, gist_and_lab, gist_transfers
from jshadow.clustering.pgp import cluster_photos
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import write_mask
from jshadow.io.images import resize, write_jpeg
from jshadow.models.dinov2_sizes import WIDTH
from jshadow.parallel import thread_map
from jshadow.recovery.semantic.scenes import SAME_SCENE, find_scenes
from jshadow.throughput.timing import time_once
from jshadow.training.augmentation import recolour
from jshadow.training.sampling import random_flip

app = typer.Typer(help=__doc__)


def lazy_examples() -> list:
    return open_dataset(DATA / "sbu/train", masks=DATA / "sbu/train/lazy_masks")


def write_copies(folder: Path, count: int) -> None:
    examples = lazy_examples()

    def write(index: int) -> None:
        random = np.random.default_rng(index)
        photo, mask = examples[index % len(examples)].read()
        window = (np.array(mask.shape) * random.uniform(0.5, 1)).astype(int)
        top, left = random.integers(mask.shape - window + 1)
        crop = np.dstack([photo, mask * np.uint8(255)])[top:, left:][: window[0], : window[1]]
        copy = recolour(resize(np.ascontiguousarray(random_flip(crop, random)), mask.shape), random)
        write_jpeg(folder / f"images/{index:05}.jpg", copy[..., :3].copy(), 92)
        write_mask(folder / f"masks/{index:05}.png", copy[..., 3] > 127)

    list(thread_map(write, range(count)))


@app.command()
def recovery(method: str, photos: list[int] = (400, 4085)) -> None:
    """The whole command, with an empty compilation cache."""
    for count in photos:
        with tempfile.TemporaryDirectory() as name:
            write_copies((scratch := Path(name)) / "data", count)
            command = [sys.executable, "recover.py", scratch / "data", "--out", scratch / "out", "--method", method]
            seconds, memory = run_command(command, JAX_COMPILATION_CACHE_DIR=str(scratch / "compiled"))
            disk = sum(path.stat().st_size for path in (scratch / "out").rglob("*"))
            print(
                f"{method}, {count} photos: {seconds:.0f} s, {1000 * seconds / count:.0f} ms a photo, "
                f"{memory:.2f} GiB, {disk / count / 1e6:.2f} MB a photo on disk, "
                f"{len(list((scratch / 'compiled').iterdir()))} compiled programs",
                flush=True,
            )


@app.command()
def clustering(photos: int = 40_000) -> None:
    """PGP alone, on simulated descriptors: random blends of pairs of real ones."""

    def describe(photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
        gist, lab = jax.device_get(compiled(resize(photo, (SIDE, SIDE)), *gist_transfers()))
        return descriptor(gist, lab, mask)

    compiled = jax.jit(gist_and_lab)
    real = np.stack(list(thread_map(lambda example: describe(*example.read()), lazy_examples())))
    random = np.random.default_rng(0)
    share = random.uniform(0, 0.5, (photos, 1))
    descriptors = (1 - share) * random.choice(real, photos) + share * random.choice(real, photos)
    clusters, seconds = time_once(partial(cluster_photos, descriptors))
    sizes = list(map(len, clusters))
    print(
        f"{photos} descriptors: {seconds:.0f} s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB for the whole process, "
        f"{len(sizes)} clusters of {min(sizes)} to {max(sizes)}"
    )


@app.command()
def scenes(photos: list[int] = (40_000, 400_000)) -> None:
    """Grouping alone, on simulated signatures. A tenth of the photos are second shots, barely alike enough."""
    # As of real signatures, the variance falls with each direction, and unrelated photos have a cosine near 0.68.
    deviations = np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.35
    deviations *= (0.32 / np.square(deviations).sum()) ** 0.5
    for count in photos:
        random, pairs = np.random.default_rng(0), count // 10
        own = random.standard_normal((count, WIDTH), np.float32) * deviations
        own[:pairs] = 0.85 * own[-pairs:] + (1 - 0.85**2) ** 0.5 * own[:pairs]
        signatures = own + np.float32((0.68 / WIDTH) ** 0.5)
        signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
        fingerprints = [random.bytes(32).hex() for _ in range(count)]
        found, seconds = time_once(partial(find_scenes, signatures, fingerprints))
        are_alike = (signatures[:pairs] * signatures[-pairs:]).sum(axis=1) >= SAME_SCENE
        recall = (found[:pairs] == found[-pairs:])[are_alike].mean()
        print(
            f"{count} signatures: {seconds:.1f} s, {100 * recall:.1f}% of {are_alike.sum()} like pairs found",
            flush=True,
        )


if __name__ == "__main__":
    app()
