"""`find_label_issues` beside cleanlab, on real tables with simulated flips.

The peers get standardised columns and all cores.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import typer
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.data.tables import DEVELOPMENT, HELD_OUT, flip_labels, load_table
from jshadow import lssvm
from jshadow.throughput.timing import time_after_pause


def cleanlabs_flags(model: Any, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from cleanlab.filter import find_label_issues

    with warnings.catch_warnings(action="ignore"):
        probabilities = cross_val_predict(clone(model), scale(features), labels, method="predict_proba", n_jobs=-1)
        return find_label_issues(labels, probabilities, n_jobs=1)  # More jobs only add start-up time here.


def main(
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
        clean, cold = time_after_pause(partial(lssvm.find_label_issues, features, truth))
        print(f"{name}, n = {len(truth)}: first call {cold:.1f} s; {clean.is_issue.mean():.2%} flagged as published")
        cleanlabs_flags(models["logistic"], features, truth)  # Starts its workers.
        for share in shares:
            labels = flip_labels(truth, share)
            is_wrong = labels != truth
            found, seconds = time_after_pause(partial(lssvm.find_label_issues, features, labels))
            peers = {
                key: time_after_pause(partial(cleanlabs_flags, model, features, labels))
                for key, model in models.items()
            }
            best = max(peers, key=lambda key: f1_score(is_wrong, peers[key][0]))
            for who, (flags, took) in {"ours": (found.is_issue, seconds), best: peers[best]}.items():
                print(
                    f"  {share:.0%} {who}: F1 {f1_score(is_wrong, flags):.3f}, {np.sum(flags != is_wrong)} mistakes,",
                    end="",
                )
                print(f" {took:.2f} s", end="")
            print(flush=True)


if __name__ == "__main__":
    typer.run(main)
