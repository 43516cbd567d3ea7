"""The paper's method put together from OpenCV, scikit-learn, SciPy and NumPy: the peer of `recover.py`.

It runs in the peers' environment. It works at the same canvas size and texton stride, on all cores, in
float32, and with the same closed forms, so that only the implementation differs. It is handed our clusters,
since the solver's time grows with the cube of their sizes, and it is spared the report and the resume files.

    python -m benchmarks.peers.recovery IMAGES MASKS OUR_OUT PEER_OUT
"""

import json
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from scipy.linalg import lapack
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import additive_chi2_kernel

from benchmarks.peers.references import best_flip_descent, loo_matrix

SCALES = [1, 2, 4]
CORES = os.cpu_count() or 1


def lsc(photo: np.ndarray, count: int) -> np.ndarray:
    """OpenCV's LSC, on a BGR photo, as its documentation advises: blurred, and in Lab."""
    lab = cv2.cvtColor(cv2.GaussianBlur(photo, (3, 3), 0), cv2.COLOR_BGR2Lab)
    engine = cv2.ximgproc.createSuperpixelLSC(lab, max(2, round((lab[..., 0].size / count) ** 0.5)), 0.075)
    engine.iterate(10)
    engine.enforceLabelConnectivity(25)
    return np.unique(engine.getLabels(), return_inverse=True)[1].reshape(photo.shape[:2])


def mr8(plane: np.ndarray, bank: np.ndarray) -> np.ndarray:
    plane = (plane - plane.mean()) / plane.std()
    filtered = np.array([cv2.filter2D(plane, -1, kernel)[::2, ::2].ravel() for kernel in bank]).reshape(2, 19, -1)
    oriented = np.abs(filtered[:, :18]).reshape(6, 6, -1).max(axis=1)
    responses = np.concatenate([oriented, filtered[:, 18]]).T
    length = np.linalg.norm(responses, axis=1, keepdims=True) + 1e-12
    return responses * np.log1p(length / 0.03) / length


def analyse(photo_path: Path, mask_path: Path, bank: np.ndarray) -> dict:
    photo, mask = cv2.imread(str(photo_path)), cv2.imread(str(mask_path), cv2.IMREAD_GRAYSCALE)
    size = (532, 364) if mask.shape[0] <= mask.shape[1] else (364, 532)
    photo, placed = (cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) for pixels in (photo, mask))
    grey = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY).astype(np.float32) + 1
    logs = np.log(np.arange(1, 6, dtype=np.float32))
    sums = np.log([cv2.boxFilter(grey, -1, (side, side), normalize=False) for side in range(1, 6)])
    density = np.tensordot((logs - logs.mean()) / (5 * logs.var()), sums, 1)
    classes = [np.flatnonzero((placed[::2, ::2] > 125) == value) for value in (0, 1)]
    picks = np.concatenate([np.random.default_rng(0).choice(pixels, 1000) for pixels in classes if len(pixels)])
    lab = cv2.cvtColor(photo.astype(np.float32) / 255, cv2.COLOR_BGR2Lab).reshape(-1, 3)
    return {
        "mask": mask > 125,
        "placed": placed > 125,
        "regions": lsc(photo, 250),
        "colours": ((lab - [0, -60, -60]) * [0.3, 0.25, 0.25]).clip(0, 29).astype(np.uint8).T,
        "responses": [mr8(grey, bank), mr8(density, bank)],
        "picks": picks,
    }


def describe(photo: dict, dictionaries: list[np.ndarray]) -> None:
    regions = photo["regions"]
    count = regions.max() + 1

    def histogram(owners: np.ndarray, values: np.ndarray, bins: int) -> np.ndarray:
        counts = np.bincount(owners.ravel() * bins + values.ravel(), minlength=count * bins).reshape(count, bins)
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    words = map(pairwise_distances_argmin, photo.pop("responses"), dictionaries)
    parts = [histogram(regions, plane, 30) for plane in photo["colours"]]
    parts += [histogram(regions[::2, ::2], plane, 128) for plane in words]
    photo["features"], photo["shadow"] = (
        np.hstack(parts, dtype=np.float32),
        histogram(regions, photo["placed"], 2)[:, 1],
    )


def inverses(photos: list[dict], scales: list[int], pool: ThreadPoolExecutor, limit: int | None = None) -> Iterator:
    """For each scale, the lower triangle of G; and the labels."""
    features, shadow = (np.concatenate([photo[key] for photo in photos])[:limit] for key in ("features", "shadow"))
    bands = pool.map(lambda rows: additive_chi2_kernel(rows, features), np.array_split(features, CORES))
    similarity = np.concatenate(list(bands))
    for scale in scales:
        kernel = np.exp(similarity * (-scale / similarity.mean()))
        kernel[np.diag_indices(len(kernel))] += 0.3
        factor = lapack.spotrf(kernel.T, lower=1, overwrite_a=1)[0]
        yield lapack.spotri(factor, lower=1, overwrite_c=1)[0], (shadow > 0.5).astype(np.float32)


def matrix_of(lower: np.ndarray) -> np.ndarray:
    return loo_matrix(lower + np.tril(lower, -1).T)


def main(images: Path, masks: Path, ours: Path, out: Path) -> None:
    cv2.setNumThreads(1)  # Photos run side by side instead, which is faster.
    pool, bank = ThreadPoolExecutor(CORES), np.load(ours / "bank.npy")
    paths = {path.stem: path for path in sorted(images.iterdir())}
    photos = dict(zip(paths, pool.map(lambda n: analyse(paths[n], masks / f"{n}.png", bank), paths), strict=True))
    samples = [np.concatenate([p["responses"][k][p["picks"]] for p in photos.values()]) for k in (0, 1)]
    dictionaries = [MiniBatchKMeans(128, random_state=0).fit(points).cluster_centers_ for points in samples]
    for photo in photos.values():
        describe(photo, dictionaries)
    out.mkdir()
    clusters = json.loads((ours / "summary.json").read_text())["clusters"]
    losses = [
        [np.square(matrix_of(g) @ y).sum() for g, y in inverses([photos[n] for n in c["photos"]], SCALES, pool, 2048)]
        for c in clusters[:32]
    ]
    for cluster in clusters:
        members = [photos[name] for name in cluster["photos"]]
        ((lower, labels),) = inverses(members, [SCALES[np.sum(losses, axis=0).argmin()]], pool)
        cut = np.abs(np.concatenate([member["shadow"] for member in members]) - 0.5) < 0.48
        flips = best_flip_descent(matrix_of(lower), labels, 0.99, 0.95, cut) - labels
        parts = np.split(flips, np.cumsum([len(m["shadow"]) for m in members])[:-1])
        for name, photo, part in zip(cluster["photos"], members, parts, strict=True):
            change = cv2.resize(
                part[photo["regions"]], photo["mask"].shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
            )
            cv2.imwrite(str(out / f"{name}.png"), np.where(change == 0, photo["mask"], change > 0) * np.uint8(255))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
