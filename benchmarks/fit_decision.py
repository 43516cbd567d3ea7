"""Refit the semantic method's logistic rules, on `sbu/train` alone, and write its `decision.json`."""

import json
import re
from itertools import product
from pathlib import Path

import jax
import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.noisy_sets import careful_mask, noisy_set
from benchmarks.timing import ROOT
from jshadow import devices
from jshadow.cli.common import enable_compilation_cache
from jshadow.data.datasets import Example
from jshadow.data.outputs import write_text
from jshadow.recovery.methods import start_driver
from jshadow.recovery.pipeline import open_photos
from jshadow.recovery.placing import SHADOW
from jshadow.recovery.semantic.decision import PIXEL_KINDS, Context, Terms
from jshadow.recovery.semantic.method import consult_set, describe_photos
from jshadow.recovery.semantic.propose import weigh
from jshadow.recovery.settings import DEFAULTS, Method
from jshadow.recovery.store import FolderStore

Columns = dict[str, np.ndarray]

PIXELS = 1500  # A photo.
# The terms and contexts that need no other photo. Without other photos, a context only shifts the log-odds.
OWN_TERMS = ("constant", "alike", "adjacent", "blurred_mask", "nearby_mask", "colour_mask", "colour_mask_squared")
USED = {
    "alone": [(term, "constant") for term in OWN_TERMS] + [("constant", "intricacy")],
    "together": list(product(Terms._fields, Context._fields)),
}
INVERSE_REG = 0.01
# The kind of mask, the set's size, the draw, and the set's weight in the fit.
SETS = [
    ("lazy", None, 0, 2.0),
    ("lazy", 120, 0, 1.0),
    ("lazy", 120, 1, 1.0),
    ("careful", 150, 0, 1.5),
    ("careful", 120, 22, 1.0),
    ("emptied", 80, 4, 0.3),
    ("polygons", 80, 0, 0.5),
    ("spilled", 80, 1, 0.75),
    ("blobs", 80, 2, 0.6),
    ("emptied", 80, 3, 0.5),
    *((kind, count, draw, 0.1) for kind in ("lazy", "careful") for count in (10, 25) for draw in range(2)),
    ("mixed", 150, 5, 1.5),
    ("mixed", 40, 6, 0.4),
    ("mixed", 10, 7, 0.1),
    ("mixed", 10, 8, 0.1),
]
# A photo alone cannot tell what kind of set it is from, so its rule leans towards the commonest noise.
ALONE_EMPHASIS = {"lazy": 2, "mixed": 0}

weigh_batch = devices.batched(weigh, static=["canvas"])


def sample(examples: list[Example], scratch: Path) -> Columns:
    """The terms, the context, the given label and the careful label at random pixels."""
    settings = DEFAULTS[Method.SEMANTIC]
    driver = start_driver(open_photos(examples), settings, FolderStore(scratch / ".work"))
    described = describe_photos(driver, settings)
    case, canvas = consult_set(driver, described, settings).case, described.canvas

    def at_random_pixels(index: int, weighed: tuple[Terms, Context]) -> Columns:
        terms, context = weighed
        placed = case(index).placed
        planes = {
            **terms._asdict(),
            **context._asdict(),
            "given": placed.marks == SHADOW,
            "careful": canvas.place(careful_mask(examples[index])),
            "area": placed.shape.prod(),
            "reliability": case(index).evidence.reliability,
        }
        where = np.random.default_rng(index).integers(np.prod(canvas.shape), size=PIXELS)
        return {name: np.broadcast_to(plane, canvas.shape).flat[where] for name, plane in planes.items()}

    rows = driver.run("", driver.own, case, lambda cases: weigh_batch(cases, canvas=canvas), at_random_pixels)
    return concatenate(rows)


def concatenate(parts: list[Columns]) -> Columns:
    return jax.tree.map(lambda *columns: np.concatenate(columns), *parts)


def fit(samples: list[Columns]) -> dict:
    pixels = concatenate(samples)
    weights = np.concatenate([w * one["area"] / one["area"].sum() for one, (*_, w) in zip(samples, SETS, strict=True)])
    emphasis = np.repeat([ALONE_EMPHASIS.get(kind, 1) for kind, *_ in SETS], [len(one["area"]) for one in samples])

    def fit_rule(rule: str, is_marked: bool) -> dict[str, list[float]]:
        rows = pixels["given"] == is_marked
        products = np.column_stack([pixels[term][rows] * pixels[context][rows] for term, context in USED[rule]])
        trust = (pixels["reliability"] if rule == "together" else emphasis)[rows]
        model = LogisticRegression(C=INVERSE_REG, fit_intercept=False, solver="newton-cholesky")
        model.fit(products.astype(float), pixels["careful"][rows], 1e6 * weights[rows] * trust)
        found = dict(zip(USED[rule], model.coef_[0].round(2).tolist(), strict=True))
        return {term: [found.get((term, context), 0) for context in Context._fields] for term in Terms._fields}

    return {rule: {kind: fit_rule(rule, kind == "marked") for kind in PIXEL_KINDS} for rule in USED}


def save(rules: dict) -> None:
    text = json.dumps({"contexts": Context._fields, **rules}, indent=1)
    one_row_a_line = re.sub(r"\[[^]]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    write_text(ROOT / "jshadow/recovery/semantic/decision.json", one_row_a_line + "\n")


def main(scratch: Path) -> None:
    """SCRATCH keeps the backbone's features between runs."""
    enable_compilation_cache()
    samples = [sample(noisy_set("train", kind, scratch, count, draw), scratch) for kind, count, draw, _ in SETS]
    save(fit(samples))


if __name__ == "__main__":
    typer.run(main)
