"""Recovered masks against the careful ones, for lazy and simulated noise, small sets, and cleanlab."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import typer

from benchmarks.noisy_sets import KINDS, careful_mask, noisy_set
from jshadow.cli.common import enable_compilation_cache
from jshadow.data.datasets import Example
from jshadow.metrics import count_pixels, pool
from jshadow.recovery.driver import Driver
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.pipeline import open_photos
from jshadow.recovery.semantic.describe import features
from jshadow.recovery.semantic.method import consult_set, describe_photos
from jshadow.recovery.settings import DEFAULTS, Method
from jshadow.recovery.store import FolderStore
from jshadow.regions.canvas import restore
from jshadow.regions.cells import region_numbers

app = typer.Typer(help=__doc__, callback=enable_compilation_cache)


def driver_for(examples: Sequence[Example], method: str, scratch: Path) -> Driver:
    return start_driver(open_photos(examples), DEFAULTS[Method(method)], FolderStore(scratch / ".work"))


def score(examples: Sequence[Example], masks: Iterable[np.ndarray]) -> np.ndarray:
    """The BER and the share of wrong pixels."""
    scores = pool(map(count_pixels, map(careful_mask, examples), masks)).scores()
    return np.array([scores["ber"], 100 - scores["accuracy"]])


def score_method(examples: Sequence[Example], method: str, scratch: Path) -> np.ndarray:
    if method == "input":
        return score(examples, (example.read()[1] for example in examples))
    plan = make_plan(driver_for(examples, method, scratch), DEFAULTS[Method(method)])
    return score(examples, (plan.revise(index).after for index in range(len(examples))))


def show(title: str, results: dict[str, np.ndarray]) -> None:
    print(title, *(f"| {name} {ber:.2f} / {wrong:.2f}%" for name, (ber, wrong) in results.items()), flush=True)


@app.command()
def noise(
    scratch: Path, split: str = "test", kinds: list[str] = KINDS, methods: list[str] = ("paper", "semantic")
) -> None:
    """BER / wrong pixels. SCRATCH keeps the features between runs."""
    for kind in kinds:
        examples = noisy_set(split, kind, scratch)
        show(f"{split} {kind}", {name: score_method(examples, name, scratch) for name in ("input", *methods)})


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
        worse = (results["semantic"] > results["input"]).sum(axis=0)
        show(f"{split}, {len(sets)} draws of {count} (worse in {worse})", {m: r.mean(0) for m, r in results.items()})


@app.command()
def cleanlab(scratch: Path, split: str = "test") -> None:
    """Flip the regions that cleanlab flags, from five-fold predictions on the semantic method's features."""
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.preprocessing import StandardScaler

    examples = noisy_set(split, "lazy", scratch)
    driver = driver_for(examples, "semantic", scratch)
    settings = DEFAULTS[Method.SEMANTIC]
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
