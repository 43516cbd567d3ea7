"""`find_label_issues`, the estimators, and the Nyström model that both use for large tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import f1_score, pairwise
from sklearn.utils.estimator_checks import check_estimator

from jshadow import lssvm
from jshadow.lssvm import nystroem
from jshadow.lssvm.estimators import LSSVMClassifier, LSSVMRegressor
from jshadow.lssvm.tuning import Setting

DIGITS, CLASSES = (part[:1000] for part in load_digits(return_X_y=True))


def flipped(labels, share):
    random, count = np.random.default_rng(0), labels.max() + 1
    steps = random.integers(1, count, len(labels)) * (random.random(len(labels)) < share)
    return (labels + steps) % count


@pytest.mark.slow
@pytest.mark.parametrize("max_exact", [None, 100], ids=["exact", "Nyström"])
def test_flipped_digits_are_found_ranked_and_mended(max_exact, monkeypatch):
    monkeypatch.setattr(nystroem, "LANDMARKS", 300)
    noisy = flipped(CLASSES, 0.2)
    issues, is_wrong = lssvm.find_label_issues(DIGITS, noisy, max_exact=max_exact), noisy != CLASSES
    assert f1_score(is_wrong, issues.is_issue) > 0.96 and np.mean(issues.suggested == CLASSES) > 0.985
    assert is_wrong[issues.ranking[:100]].all() and (np.diff(issues.score[issues.ranking]) <= 0).all()
    np.testing.assert_array_equal(issues.suggested != noisy, issues.is_issue)


def test_clean_labels_are_left_alone():
    assert lssvm.find_label_issues(DIGITS, CLASSES).is_issue.sum() <= 2


@pytest.mark.slow
def test_a_data_frame_of_unscaled_columns_with_strings_as_labels():
    features, classes = load_wine(return_X_y=True, as_frame=True)
    names, noisy = np.array(["Barolo", "Grignolino", "Barbera"]), flipped(classes.to_numpy(), 0.1)
    issues = lssvm.find_label_issues(features.assign(bottled=1.7e9, is_red=True), pd.Series(names[noisy]))
    assert issues.setting.scaling != "none" and np.mean(issues.suggested == names[classes]) > 0.98
    for cause, arguments in {
        "table of numbers": (features.assign(cellar="north"), noisy),
        "row 3": (features.mask(features.index.to_series() == 3, axis=0), noisy),
        "missing values": (features, pd.Series(names[noisy]).mask(noisy == 0)),
        "distinct values": (features, np.arange(len(noisy)) / 7),
    }.items():
        with pytest.raises(ValueError, match=cause):
            lssvm.find_label_issues(*arguments)


@pytest.mark.slow
def test_with_every_point_a_landmark_the_sketch_is_the_exact_model(monkeypatch):
    monkeypatch.setattr(nystroem, "_BLOCK", 64)
    points, targets = DIGITS[:150].astype(np.float32), np.eye(10)[CLASSES[:150]]
    setting, weights = Setting("none", "rbf", 1e-3, 0.5), np.linspace(0.5, 2, 150)
    problem = nystroem.sketch(points, weights, setting)
    fitted = nystroem.predict_blocks(nystroem.fit_sketch(problem, targets), points, problem.landmarks, setting)
    expected = lssvm.loo_errors(pairwise.rbf_kernel(points, gamma=1e-3), targets, 0.5, weights)
    np.testing.assert_allclose((fitted - targets) / (1 - nystroem.leverages(problem))[:, None], expected, atol=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [LSSVMClassifier(), LSSVMRegressor()], ids=repr)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks(estimator):
    assert sum(check["status"] == "passed" for check in check_estimator(estimator)) > 50


@pytest.mark.slow
def test_the_regressor_chooses_what_refitting_without_each_group_would():
    random = np.random.default_rng(0)
    patients = np.arange(40) // 4
    x = random.normal(size=(10, 2))[patients] + 0.05 * random.normal(size=(40, 2))
    y = x[:, 0] + random.normal(size=10)[patients]

    def predict(gamma, reg, known, asked):
        system = np.pad(
            pairwise.rbf_kernel(x[known], gamma=gamma) + reg * np.eye(known.sum()), (0, 1), constant_values=1
        )
        system[-1, -1] = 0
        solution = np.linalg.solve(system, np.append(y[known], 0))
        return pairwise.rbf_kernel(x[asked], x[known], gamma=gamma) @ solution[:-1] + solution[-1]

    def loss(setting):
        return sum(np.sum((predict(*setting, patients != p, patients == p) - y[patients == p]) ** 2) for p in range(10))

    best = min(((gamma, reg) for gamma in (0.1, 1, 10) for reg in (0.01, 1)), key=loss)
    frame, estimator = pd.DataFrame(x, columns=["age", "dose"]), LSSVMRegressor(gamma=[0.1, 1, 10], reg=[0.01, 1])
    estimator.fit(frame, y, groups=[f"patient {p}" for p in patients])
    assert (estimator.gamma_, estimator.reg_) == best and estimator.loo_loss_ == pytest.approx(
        loss(best) / 40 / y.var(), 1e-3
    )
    np.testing.assert_allclose(estimator.predict(frame), predict(*best, patients >= 0, patients >= 0), atol=1e-3)
    assert (estimator.fit(frame, y).gamma_, estimator.reg_) != best  # A patient's other visits would give it away.


def test_the_classifier_goes_on_beyond_its_exact_limit(monkeypatch):
    monkeypatch.setattr(nystroem, "LANDMARKS", 300)
    new, classes = (part[1000:] for part in load_digits(return_X_y=True))
    classifier = LSSVMClassifier(max_exact=384).fit(DIGITS, CLASSES)
    assert classifier.score(new, classes) > 0.95
    assert classifier.predict_proba(new).max(axis=1).mean() == pytest.approx(classifier.score(new, classes), abs=0.04)
