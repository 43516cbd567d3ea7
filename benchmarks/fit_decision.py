"""Refit the semantic method's logistic rules, on `sbu/train` alone, and write `jshadow/recovery/decision.json`."""

from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.noisy_sets import careful_mask, noisy_set
from benchmarks.timing import ROOT
from jshadow.cli.common import enable_compilation_cache
from jshadow.data.outputs import write_json
from jshadow.parallel import untracked
from jshadow.recovery.collection import Collection
from jshadow.recovery.semantic import Witness
from jshadow.recovery.settings import DEFAULTS, Method
from jshadow.recovery.store import Arrays, Store, digest

PIXELS = 1500  # A photo.
ALONE = ("constant", "alike", "adjacent", "colour_mask", "nearby_mask", "intricacy")
TOGETHER = (*ALONE, "colour_semantic", "nearby_semantic", "cluster_colour", "photo_misses", "laziness")
# The kind of mask, the set's size, the draw, and the set's weight in the fit.
SETS = [
    ("lazy", None, 0, 2.0),
    ("lazy", 120, 0, 1.0),
    ("lazy", 120, 1, 1.0),
    ("careful", 150, 0, 1.0),
    ("emptied", 80, 4, 0.3),
]
SETS += [(kind, 80, draw, 0.5) for draw, kind in enumerate(("polygons", "spilled", "blobs", "emptied"))]
SETS += [(kind, count, draw, 0.1) for kind in ("lazy", "careful") for count in (10, 25) for draw in range(2)]


def sample(photos: Collection) -> Arrays:
    """The evidence, the given label and the careful label at random pixels."""
    witness = Witness(photos, DEFAULTS[Method.SEMANTIC])
    canvas = witness.embeddings.canvas

    def one(index: int) -> dict[str, np.ndarray]:
        annotated = photos.examples[index].read_all()
        planes = {
            **witness.evidence(index, annotated)[0],
            "given": canvas.place(annotated.mask),
            "careful": canvas.place(careful_mask(photos.examples[index])),
            "area": annotated.mask.size,
            "reliability": witness.across["reliability"],
        }
        where = np.random.default_rng(index).integers(np.prod(canvas.shape), size=PIXELS)
        return {name: np.broadcast_to(plane, canvas.shape).flat[where] for name, plane in planes.items()}

    rows = photos.each("", one)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def gather(scratch: Path) -> list[Arrays]:
    samples, store = [], Store(scratch / ".work")
    for kind, count, draw, _ in SETS:
        examples = noisy_set("train", kind, scratch, count, draw)
        photos = Collection(examples, [False] * len(examples), store, untracked)
        samples.append(store.fetch("pixels", digest(photos.pair_keys), lambda: sample(photos)))  # noqa: B023
    return samples


def fit(samples: list[Arrays]) -> dict[str, dict[str, list[float]]]:
    pixels = {name: np.concatenate([one[name] for one in samples]) for name in samples[0]}
    weights = np.concatenate([w * one["area"] / one["area"].sum() for one, (*_, w) in zip(samples, SETS, strict=True)])
    rules = {}
    for kind, names, trust in (("alone", ALONE, 1), ("together", TOGETHER, pixels["reliability"])):
        terms, scaled = np.column_stack([pixels[name] for name in names]), 1e6 * weights * trust
        fits = [
            LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(
                terms[rows], pixels["careful"][rows], scaled[rows]
            )
            for rows in (~pixels["given"], pixels["given"])
        ]
        rules[kind] = {name: [round(float(f.coef_[0, i]), 2) for f in fits] for i, name in enumerate(names)}
    return rules


def main(scratch: Path) -> None:
    """SCRATCH keeps the backbone's features between runs."""
    enable_compilation_cache()
    write_json(ROOT / "jshadow/recovery/decision.json", fit(gather(scratch)))


if __name__ == "__main__":
    typer.run(main)
