"""Recovered masks against the careful ones, for lazy and simulated noise, small sets, and cleanlab."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import typer

from benchmarks.noisy_sets import KINDS, careful_mask, noisy_set
from jshadow.cli.common import enable_compilation_cache
from jshadow.data.datasets import Example
from jshadow.metrics import count_pixels, pool
from jshadow.parallel import untracked
from jshadow.recovery import paper, semantic
from jshadow.recovery.collection import Collection
from jshadow.recovery.settings import DEFAULTS, Method
from jshadow.recovery.store import Store
from jshadow.regions.canvas import restore

app = typer.Typer(help=__doc__, callback=enable_compilation_cache)


def collect(examples: Sequence[Example], scratch: Path) -> Collection:
    return Collection(examples, [False] * len(examples), Store(scratch / ".work"), untracked)


def score(photos: Collection, masks: Iterable[np.ndarray]) -> np.ndarray:
    """The BER and the share of wrong pixels."""
    scores = pool(map(count_pixels, map(careful_mask, photos.examples), masks)).scores()
    return np.array([scores["ber"], 100 - scores["accuracy"]])


def score_method(photos: Collection, method: str) -> np.ndarray:
    if method == "input":
        return score(photos, (example.read()[1] for example in photos.examples))
    plan = {"paper": paper, "semantic": semantic}[method].plan(photos, DEFAULTS[Method(method)])
    return score(photos, (plan.revise(i, example.read_all()).mask for i, example in enumerate(photos.examples)))


def show(title: str, results: dict[str, np.ndarray]) -> None:
    print(title, *(f"| {name} {ber:.2f} / {wrong:.2f}%" for name, (ber, wrong) in results.items()), flush=True)


@app.command()
def noise(
    scratch: Path, split: str = "test", kinds: list[str] = KINDS, methods: list[str] = ("paper", "semantic")
) -> None:
    """BER / wrong pixels. SCRATCH keeps the features between runs."""
    for kind in kinds:
        photos = collect(noisy_set(split, kind, scratch), scratch)
        show(f"{split} {kind}", {method: score_method(photos, method) for method in ("input", *methods)})


@app.command()
def small(scratch: Path, split: str = "test", draws: int = 8) -> None:
    """The mean over random draws of 1, 10 and 30 photos with lazy masks."""
    for count in (1, 10, 30):
        repeats = range(draws * (5 if count == 1 else 1))
        sets = [collect(noisy_set(split, "lazy", scratch, count, draw), scratch) for draw in repeats]
        results = {
            method: np.array([score_method(photos, method) for photos in sets]) for method in ("input", "semantic")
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

    photos = collect(noisy_set(split, "lazy", scratch), scratch)
    witness = semantic.Witness(photos, DEFAULTS[Method.SEMANTIC])
    embeddings, indices = witness.embeddings, range(len(photos))
    shares, weights = (np.stack([embeddings.labels(i)[name] for i in indices]) for name in ("labels", "weights"))
    used = weights > 0
    labels, groups = (shares[used] > 0.5).astype(int), np.nonzero(used)[0]
    features = np.concatenate([np.asarray(embeddings.features(i))[used[i]] for i in indices])
    features = StandardScaler(copy=False).fit_transform(features)
    model = LogisticRegression(C=1e-3, max_iter=60)
    logistic = cross_val_predict(model, features, labels, groups=groups, cv=GroupKFold(5), method="predict_proba")[:, 1]

    results = {method: score_method(photos, method) for method in ("input", "semantic")}
    for name, chances in (("logistic", logistic), ("our leave-photo-out scores", witness.across["semantic"][used])):
        for rule in ("prune_by_noise_rate", "confident_learning"):
            change = np.zeros(used.shape, np.int8)
            flagged = find_label_issues(labels, np.column_stack([1 - chances, chances]), filter_by=rule, n_jobs=1)
            change[used] = flagged * (1 - 2 * labels)
            masks = []
            for index, example in enumerate(photos.examples):
                mask = example.read()[1]
                flips = change[index][restore(embeddings.photo(index)["regions"], mask.shape)]
                masks.append(np.where(flips == 0, mask, flips > 0))
            results[f"cleanlab {rule} on {name}"] = score(photos, masks)
    show(split, results)


if __name__ == "__main__":
    app()
