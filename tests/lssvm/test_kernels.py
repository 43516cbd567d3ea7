import jax
import numpy as np
import pytest
from sklearn.metrics import pairwise

from jshadow import lssvm


def histograms(count, bins=40, seed=0):
    random = np.random.default_rng(seed)
    points = random.random((count, bins)) * (random.random((count, bins)) < 0.3)
    points[0] = 0
    points[2] = points[1]
    return points.astype(np.float32)


@pytest.mark.parametrize("name", ["chi2_kernel", "rbf_kernel", "linear_kernel"])
def test_kernels_match_scikit_learn(name):
    x, y = histograms(601), histograms(7, seed=1)  # 601 rows make tiles that overlap.
    options = {} if name == "linear_kernel" else {"gamma": 0.3}
    for other in (None, y):
        ours = getattr(lssvm, name)(x, other, **options)
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, getattr(pairwise, name)(x, other, **options), atol=5e-6)


def test_half_precision_is_computed_in_float32():
    x = histograms(7).astype(np.float16)
    np.testing.assert_allclose(lssvm.chi2_kernel(x), pairwise.chi2_kernel(x.astype(float)), atol=1e-6)


def test_dtype_follows_the_input(float64):
    x = histograms(7)
    assert lssvm.chi2_kernel(x, gamma=np.float64(1)).dtype == np.float32
    np.testing.assert_allclose(lssvm.chi2_kernel(x.astype(float)), pairwise.chi2_kernel(x.astype(float)), 1e-12)


def test_rbf_is_accurate_far_from_the_origin():
    x = histograms(7) + 1000
    np.testing.assert_allclose(lssvm.rbf_kernel(x), pairwise.rbf_kernel(x.astype(float), gamma=1), atol=1e-5)


def test_a_negative_bin_is_not_passed_off_as_a_distance():
    x = histograms(7)
    x[3, 0] = -0.1
    assert np.isnan(lssvm.chi2_kernel(x)[3]).all()


def test_chi2_gradient_is_finite_at_empty_bins():
    x, y = histograms(3, 5), histograms(4, 5, seed=1)
    gradient = jax.grad(lambda x: lssvm.chi2_distances(x, y).sum())(x)
    total = x[:, None] + y
    expected = np.where(total > 0, (x[:, None] - y) * (x[:, None] + 3 * y) / np.maximum(total, 1e-9) ** 2, 0)
    np.testing.assert_allclose(gradient, expected.sum(axis=1), atol=1e-5)
