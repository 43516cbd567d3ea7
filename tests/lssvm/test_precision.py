"""A result is right, or it is no number."""

import jax
import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.metrics import pairwise

from jshadow import lssvm

X, Y = load_diabetes(return_X_y=True, scaled=False)
REGS = [3e4, 3e3, 300.0, 30.0, 3.0, 0.3, 0.03]
EXACT = (RidgeCV(REGS, scoring="r2", store_cv_results=True).fit(X, Y).cv_results_ - Y[:, None]).T


@pytest.mark.slow
@pytest.mark.parametrize("features", [X, X - X.mean(axis=0)], ids=["raw", "centred"])
def test_under_jit_the_errors_are_accurate_or_nan(features):
    kernel = lssvm.linear_kernel(features)
    one_by_one = np.array([jax.jit(lssvm.loo_errors)(kernel, Y, reg) for reg in REGS])
    for errors in (one_by_one, np.asarray(jax.jit(lssvm.loo_path)(kernel, Y, np.array(REGS)))):
        is_answered = np.isfinite(errors).all(axis=1)
        assert is_answered[:3].all() and np.isnan(errors[~is_answered]).all()
        np.testing.assert_allclose(errors[is_answered], EXACT[is_answered], atol=0.55)  # 1% of a typical error.


@pytest.mark.slow
def test_digits_that_the_input_has_are_used():
    np.testing.assert_allclose(lssvm.loo_errors(X @ X.T, Y + 1e10, 3.0), EXACT[4], atol=1e-3)
    path = lssvm.loo_path(X @ X.T, Y, REGS)
    np.testing.assert_allclose(path, EXACT, atol=1e-3)
    assert path.dtype == np.float32 and not jax.enable_x64.value


@pytest.mark.slow
def test_digits_that_the_kernel_has_lost_are_named_as_the_cause():
    kernel = lssvm.linear_kernel(X)
    for function in (lssvm.loo_errors, lssvm.fit):
        with pytest.raises(lssvm.PrecisionError, match="Centre and scale the features"):
            function(kernel, Y, 3.0)
    with pytest.warns(RuntimeWarning, match="of its 7 values, `reg` is too small"):
        path = lssvm.loo_path(kernel, Y, REGS)
    assert np.isfinite(path[0]).all() and np.isnan(path[4]).all()


def test_no_regularisation_is_fine_for_a_regular_kernel():
    errors = lssvm.loo_errors(np.eye(4), np.array([1.0, 2.0, 3.0, 100.0]), 0.0, np.array([1.0, 1.0, 1.0, 0.0]))
    np.testing.assert_allclose(errors, [1.5, 0, -1.5, -98], atol=1e-4)


def test_group_ids_of_any_kind_stay_apart():
    kernel, labels, groups = pairwise.rbf_kernel(X[:24], gamma=1e-3), Y[:24], np.arange(24) % 4
    expected = lssvm.group_errors(kernel, labels, groups, 0.3)
    for ids in (groups << 32, groups + 1.7e9, 1 + groups * 1e-9, np.array(list("abcd"))[groups].tolist()):
        np.testing.assert_array_equal(lssvm.group_errors(kernel, labels, ids, 0.3), expected)
    for ids in (np.where(groups, groups, np.nan), [None, "a"] * 12, np.float32(groups + 1.7e9)):
        with pytest.raises(ValueError, match="`groups` has"):
            lssvm.group_errors(kernel, labels, ids, 0.3)
    assert np.isnan(jax.jit(lssvm.group_errors)(kernel, labels, groups * 64 + 1.7e9, 0.3)).all()


def test_the_rbf_kernel_is_accurate_for_distant_clusters_and_timestamps():
    near = np.random.default_rng(0).integers(0, 16, (6, 2)) / 8
    for points in (np.vstack([near, near + 1e4]), np.vstack([near, near]) + 1.7e9):
        expected = np.exp(-np.square(points[:, None] - points).sum(axis=2))
        np.testing.assert_allclose(lssvm.rbf_kernel(points), expected, atol=1e-5)
        np.testing.assert_allclose(lssvm.rbf_kernel(points, points[:2]), expected[:, :2], atol=1e-5)


@pytest.mark.parametrize("name", ["rbf_kernel", "chi2_kernel", "linear_kernel", "squared_distances"])
def test_unequal_widths_are_refused(name):
    with pytest.raises(ValueError, match="one width"):
        getattr(lssvm, name)(np.ones((4, 3)), np.ones((4, 1)))


@pytest.mark.slow
def test_an_unusable_cluster_is_refused_with_the_cause():
    features, labels = np.random.default_rng(0).random((10, 2)), np.arange(10) % 2
    for cause, arguments in {
        "no histograms": (features - 0.5, labels),
        "NaN": (features * np.nan, labels),
        "0 or 1": (features, 2 * labels - 1),
        "must lie in": (features, labels, 99.0),
    }.items():
        with pytest.raises(ValueError, match=cause):
            lssvm.recover_cluster(*arguments)
