"""`jshadow.lssvm` as a general library, beside the tools that researchers would otherwise choose.

Every peer gets float32 where it takes it, standardised columns, and all cores.
"""

from functools import partial

import jax
import numpy as np
import typer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.data.tables import flip_labels, load_table
from jshadow import lssvm
from jshadow.lssvm.estimators import LSSVMClassifier
from jshadow.throughput.measure import peak_bytes
from jshadow.throughput.timing import time_after_pause

SIZES = [1000, 4000, 10000]
app = typer.Typer(help=__doc__)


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

        (_, cold), (errors, warm) = time_after_pause(ours), time_after_pause(ours)
        ridge, ridge_seconds = time_after_pause(partial(RidgeCV(regs, store_cv_results=True).fit, x, y))
        himalaya = partial(KernelRidgeCV(regs, fit_intercept=True, warn=False).fit, x, y)
        himalaya_seconds = time_after_pause(himalaya)[1] if size <= himalaya_up_to else np.inf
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
            (_, cold), (ours, warm) = time_after_pause(fit), time_after_pause(fit)
            search = GridSearchCV(SVC(cache_size=1000), {"gamma": gammas, "C": 1 / regs}, n_jobs=-1)
            peer, seconds = time_after_pause(partial(search.fit, features[:size], labels[:size]))
            ours_right, peer_right = (100 * model.score(features[test], labels[test]) for model in (ours, peer))
            print(
                f"{name}, n = {size}: ours {ours_right:.2f}% in {warm:.2f} s (first call {cold:.1f}), "
                f"SVC {peer_right:.2f}% in {seconds:.1f} s, {seconds / warm:.1f}×",
                flush=True,
            )


@app.command()
def embeddings(size: int = 200_000, width: int = 384, classes: int = 20) -> None:
    """`find_label_issues`, cold, on generated embeddings of unit length, with a tenth of the labels flipped."""
    random = np.random.default_rng(0)
    topics = random.integers(10 * classes, size=size)
    features = random.standard_normal((size, width), np.float32)
    features += 0.35 * random.standard_normal((10 * classes, width), np.float32)[topics]
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    labels = flip_labels(topics % classes, 0.1)
    found, seconds = time_after_pause(partial(lssvm.find_label_issues, features, labels))
    f1 = f1_score(labels != topics % classes, found.is_issue)
    print(f"{size} × {width}: {seconds:.0f} s, peak {peak_bytes() / 2**30:.1f} GiB, F1 {f1:.3f}, {found.setting}")


if __name__ == "__main__":
    app()
