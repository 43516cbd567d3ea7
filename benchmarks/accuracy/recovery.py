"""Recovered masks against the careful ones, for lazy and simulated noise, small sets, and cleanlab."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from benchmarks.data.noisy_sets import KINDS, Noisy, noisy_set
from benchmarks.paths import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import MaskValues
from jshadow.metrics import count_pixels, pool
from jshadow.parallel import thread_map
from jshadow.recovery.driver import Driver
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.pipeline import open_photos
from jshadow.recovery.semantic.consulted import consult_set
from jshadow.recovery.semantic.describe import features
from jshadow.recovery.semantic.described import describe_photos
from jshadow.recovery.settings import DEFAULTS, Method, Settings, choose_settings
from jshadow.recovery.store import FolderStore
from jshadow.regions.canvas import restore
from jshadow.regions.cells import region_numbers

app = typer.Typer(help=__doc__, callback=enable_compilation_cache)


def driver_for(examples: Sequence[Noisy], settings: Settings, scratch: Path) -> Driver:
    return start_driver(open_photos(examples), settings, FolderStore(scratch / ".work"))


def score(examples: Sequence[Noisy], masks: Iterable[np.ndarray]) -> np.ndarray:
    """The BER, the share of wrong pixels, and the share of masks that are as they were given."""
    counts, untouched = [], []
    for example, mask in zip(examples, masks, strict=True):
        counts.append(count_pixels(example.careful_mask(), mask))
        untouched.append(example.mask is not None and np.array_equal(mask, example.as_drawn() == 1))
    scores = pool(counts).scores()
    return np.array([scores["ber"], 100 - scores["accuracy"], 100 * np.mean(untouched)])


def recovered(examples: Sequence[Noisy], method: str, scratch: Path) -> Iterable[np.ndarray]:
    """The method `prior` is the semantic one with the shipped detector, and `input` changes nothing."""
    if method == "input":
        return thread_map(lambda example: example.read()[1], examples)
    settings = choose_settings("semantic", prior="shipped") if method == "prior" else choose_settings(method)
    plan = make_plan(driver_for(examples, settings, scratch), settings)
    return thread_map(lambda index: plan.revise(index).after, range(len(examples)))


def score_method(examples: Sequence[Noisy], method: str, scratch: Path) -> np.ndarray:
    return score(examples, recovered(examples, method, scratch))


def show(title: str, results: dict[str, np.ndarray]) -> None:
    cells = (
        f"| {name} {ber:.2f} / {wrong:.2f}% ({kept:.0f}% untouched)" for name, (ber, wrong, kept) in results.items()
    )
    print(title, *cells, flush=True)


@app.command()
def noise(
    scratch: Path, split: str = "test", kinds: list[str] = KINDS, methods: list[str] = ("semantic", "prior")
) -> None:
    """BER / wrong pixels. SCRATCH keeps the features between runs."""
    for kind in kinds:
        examples = noisy_set(split, kind, scratch)
        show(f"{split} {kind}", {name: score_method(examples, name, scratch) for name in ("input", *methods)})


@app.command()
def fill(scratch: Path, split: str = "test") -> None:
    """Every fourth photo of a set with lazy masks has none. Only those are scored."""
    examples = noisy_set(split, "lazy", scratch)
    examples[::4] = [replace(example, mask=None) for example in examples[::4]]
    found = {name: list(recovered(examples, name, scratch))[::4] for name in ("semantic", "prior")}
    show(f"{split} filled", {name: score(examples[::4], masks) for name, masks in found.items()})


@app.command()
def outlines(scratch: Path) -> None:
    """Objects that people have outlined twice. The second outlines are recovered, and scored against the first."""
    root = DATA / "outlines"
    truths = [each.read_all() for each in open_dataset(root, values=MaskValues(ignore="128"))]
    examples = open_dataset(root, masks=root / "other_masks")
    for method in ("input", "semantic", "prior"):
        masks = zip(truths, recovered(examples, method, scratch), strict=True)
        print(method, pool(count_pixels(truth.mask, mask, truth.ignored) for truth, mask in masks).scores())


@app.command()
def small(scratch: Path, split: str = "test", draws: int = 8) -> None:
    """The mean over random draws of 1, 10 and 30 photos with lazy masks."""
    for count in (1, 10, 30):
        repeats = range(draws * (5 if count == 1 else 1))
        sets = [noisy_set(split, "lazy", scratch, count, draw) for draw in repeats]
        results = {
            method: np.array([score_method(examples, method, scratch) for examples in sets])
            for method in ("input", "semantic")
        }
        worse = (results["semantic"] > results["input"]).sum(axis=0)[:2]
        show(f"{split}, {len(sets)} draws of {count} (worse in {worse})", {m: r.mean(0) for m, r in results.items()})


@app.command()
def cleanlab(scratch: Path, split: str = "test") -> None:
    """Flip the regions that cleanlab flags, from five-fold predictions on the semantic method's features."""
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.preprocessing import StandardScaler

    examples = noisy_set(split, "lazy", scratch)
    settings = DEFAULTS[Method.SEMANTIC]
    driver = driver_for(examples, settings, scratch)
    described = describe_photos(driver, settings)
    cases, canvas = list(map(consult_set(driver, described, settings).case, driver.own)), described.canvas
    shares, weights = map(np.stack, zip(*(case.labels for case in cases), strict=True))
    used = weights > 0
    labels, groups = (shares[used] > 0.5).astype(int), np.nonzero(used)[0]
    points = np.stack([features(case.regions.appearance, canvas) for case in cases])[used]
    points = StandardScaler(copy=False).fit_transform(points)
    model = LogisticRegression(C=1e-3, max_iter=60)
    logistic = cross_val_predict(model, points, labels, groups=groups, cv=GroupKFold(5), method="predict_proba")[:, 1]
    ours = np.stack([case.evidence.scores for case in cases])[used]

    results = {method: score_method(examples, method, scratch) for method in ("input", "semantic")}
    for name, chances in (("logistic", logistic), ("our leave-scene-out scores", ours)):
        for rule in ("prune_by_noise_rate", "confident_learning"):
            change = np.zeros(used.shape, np.int8)
            flagged = find_label_issues(labels, np.column_stack([1 - chances, chances]), filter_by=rule, n_jobs=1)
            change[used] = flagged * (1 - 2 * labels)
            masks = []
            for example, case, by_region in zip(examples, cases, change, strict=True):
                mask = example.read()[1]
                flips = restore(by_region[region_numbers(case.regions.choice, canvas)], mask.shape)
                masks.append(np.where(flips == 0, mask, flips > 0))
            results[f"cleanlab {rule} on {name}"] = score(examples, masks)
    show(split, results)


if __name__ == "__main__":
    app()
