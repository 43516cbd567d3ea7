"""`jshadow.lssvm` as a general library, beside the tools that researchers would otherwise choose.

Every peer gets float32 where it takes it, standardised columns, and all cores.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import typer
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.tables import DEVELOPMENT, HELD_OUT, flip_labels, load_table
from jshadow import lssvm
from jshadow.lssvm.estimators import LSSVMClassifier
from jshadow.throughput.measure import peak_bytes

SIZES = [1000, 4000, 10000]
app = typer.Typer(help=__doc__)


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    time.sleep(0.15)  # Lets the previous library's worker threads stop spinning.
    start = time.perf_counter()
    return jax.block_until_ready(run()), time.perf_counter() - start


@app.command()
def path(sizes: list[int] = SIZES, himalaya_up_to: int = 4000) -> None:
    """`loo_path` for 50 λ and 10 columns, on generated data with n features. All times include the kernel."""
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV

    set_backend("torch")  # Faster than its NumPy backend.
    regs = np.geomspace(0.01, 100, 50, dtype=np.float32)
    for size in sizes:
        random = np.random.default_rng(0)
        x = random.standard_normal((size, size), np.float32) / np.float32(size**0.5)
        y = x @ random.standard_normal((size, 10), np.float32) + random.standard_normal((size, 10), np.float32)

        def ours(x: np.ndarray = x, y: np.ndarray = y) -> jax.Array:
            return lssvm.loo_path(lssvm.linear_kernel(x), y, regs)

        (_, cold), (errors, warm) = timed(ours), timed(ours)
        ridge, ridge_seconds = timed(partial(RidgeCV(regs, store_cv_results=True).fit, x, y))
        himalaya = partial(KernelRidgeCV(regs, fit_intercept=True, warn=False).fit, x, y)
        himalaya_seconds = timed(himalaya)[1] if size <= himalaya_up_to else np.inf
        difference = np.abs(np.square(errors).mean(axis=(1, 2)) / ridge.cv_results_.mean(axis=(0, 1)) - 1).max()
        print(
            f"n = {size}: ours {warm:.2f} s (first call {cold:.2f}), RidgeCV {ridge_seconds:.2f} s, himalaya "
            f"{himalaya_seconds:.2f} s, {min(ridge_seconds, himalaya_seconds) / warm:.1f}×; "
            f"losses differ by {difference:.0e}",
            flush=True,
        )


@app.command()
def classifier(sizes: list[int] = SIZES, tables: list[str] = ("letter", "magic")) -> None:
    """The tuned classifier against five-fold `GridSearchCV` over `SVC`, with five γ and five λ = 1 / C."""
    for name in tables:
        for size in sizes:
            features, labels = load_table(name)
            features, test = scale(features), slice(size, size + 9000)
            gammas, regs = np.geomspace(0.1, 10, 5) / features.shape[1], np.geomspace(0.01, 10, 5)
            fit = partial(LSSVMClassifier(gamma=gammas, reg=regs).fit, features[:size], labels[:size])
            (_, cold), (ours, warm) = timed(fit), timed(fit)
            search = GridSearchCV(SVC(cache_size=1000), {"gamma": gammas, "C": 1 / regs}, n_jobs=-1)
            peer, seconds = timed(partial(search.fit, features[:size], labels[:size]))
            ours_right, peer_right = (100 * model.score(features[test], labels[test]) for model in (ours, peer))
            print(
                f"{name}, n = {size}: ours {ours_right:.2f}% in {warm:.2f} s (first call {cold:.1f}), "
                f"SVC {peer_right:.2f}% in {seconds:.1f} s, {seconds / warm:.1f}×",
                flush=True,
            )


def cleanlabs_flags(model: Any, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from cleanlab.filter import find_label_issues

    with warnings.catch_warnings(action="ignore"):
        probabilities = cross_val_predict(clone(model), scale(features), labels, method="predict_proba", n_jobs=-1)
        return find_label_issues(labels, probabilities, n_jobs=1)  # More jobs only add start-up time here.


@app.command()
def issues(
    size: int = 4000, shares: list[float] = (0.05, 0.15, 0.3), tables: list[str] = HELD_OUT, development: bool = False
) -> None:
    """`find_label_issues` against cleanlab with whichever of three classifiers gets the best F1 in each case."""
    models = {
        "logistic": LogisticRegression(max_iter=300),
        "forest": RandomForestClassifier(random_state=0),
        "SVC": SVC(probability=True, random_state=0, cache_size=1000),
    }
    for name in DEVELOPMENT if development else tables:
        features, truth = load_table(name, size)
        clean, cold = timed(partial(lssvm.find_label_issues, features, truth))
        print(f"{name}, n = {len(truth)}: first call {cold:.1f} s; {clean.is_issue.mean():.2%} flagged as published")
        cleanlabs_flags(models["logistic"], features, truth)  # Starts its workers.
        for share in shares:
            labels = flip_labels(truth, share)
            is_wrong = labels != truth
            found, seconds = timed(partial(lssvm.find_label_issues, features, labels))
            peers = {key: timed(partial(cleanlabs_flags, model, features, labels)) for key, model in models.items()}
            best = max(peers, key=lambda key: f1_score(is_wrong, peers[key][0]))
            for who, (flags, took) in {"ours": (found.is_issue, seconds), best: peers[best]}.items():
                print(
                    f"  {share:.0%} {who}: F1 {f1_score(is_wrong, flags):.3f}, {np.sum(flags != is_wrong)} mistakes,",
                    end="",
                )
                print(f" {took:.2f} s", end="")
            print(flush=True)


@app.command()
def embeddings(size: int = 200_000, width: int = 384, classes: int = 20) -> None:
    """`find_label_issues`, cold, on generated embeddings of unit length, with a tenth of the labels flipped."""
    random = np.random.default_rng(0)
    topics = random.integers(10 * classes, size=size)
    features = random.standard_normal((size, width), np.float32)
    features += 0.35 * random.standard_normal((10 * classes, width), np.float32)[topics]
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    labels = flip_labels(topics % classes, 0.1)
    found, seconds = timed(partial(lssvm.find_label_issues, features, labels))
    f1 = f1_score(labels != topics % classes, found.is_issue)
    print(f"{size} × {width}: {seconds:.0f} s, peak {peak_bytes() / 2**30:.1f} GiB, F1 {f1:.3f}, {found.setting}")


if __name__ == "__main__":
    app()
