import jax
import numpy as np
import pytest
from sklearn.linear_model import Ridge

from jshadow import lssvm

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(24, 5)), np.append([0, 0], RANDOM.uniform(0.2, 3, 22))
Y = X[:, :3] + RANDOM.normal(size=(24, 3))


@pytest.mark.slow
@pytest.mark.parametrize(("offset", "labels"), [(2, Y[:, 0]), (1000, Y)])
def test_subtracting_moments_leaves_a_group_out(offset, labels):
    x = (X + offset).astype(np.float32)
    rest = lssvm.moments(x, labels, WEIGHTS) - lssvm.moments(x[:6], labels[:6], WEIGHTS[:6])
    expected = Ridge(alpha=0.5).fit(x[6:].astype(float), labels[6:], WEIGHTS[6:]).predict(x[:6].astype(float))
    np.testing.assert_allclose(lssvm.predict(lssvm.fit_moments(rest, 0.5), x[:6]), expected, atol=1e-3)


def test_a_batch_of_moments_leaves_each_group_out():
    parts = jax.vmap(lssvm.moments)(X.reshape(4, 6, 5), Y.reshape(4, 6, 3))
    models = jax.vmap(lssvm.fit_moments, (0, None))(parts.sum() - parts, 0.5)
    np.testing.assert_allclose(models.coefficients[0], Ridge(alpha=0.5).fit(X[6:], Y[6:]).coef_.T, atol=1e-4)
    np.testing.assert_allclose(sum(parts).scatter, np.cov(np.hstack([X, Y]).T, ddof=23), atol=1e-4)


@pytest.mark.slow
def test_the_gradient_at_a_weight_of_zero_is_that_of_a_small_weight():
    def through_moments(weights):
        return lssvm.predict(lssvm.fit_moments(lssvm.moments(X, Y[:, 0], weights), 0.5), X[:1])[0]

    def through_the_kernel(weights):
        return lssvm.predict(lssvm.fit(X @ X.T, Y[:, 0], 0.5, weights), X[:1] @ X.T)[0]

    def reference(weights):
        return Ridge(alpha=0.5).fit(X, Y[:, 0], weights).predict(X[:1])[0]

    expected = [(reference(WEIGHTS + step) - reference(WEIGHTS)) / 1e-7 for step in 1e-7 * np.eye(24)]
    for function in (through_moments, through_the_kernel):
        np.testing.assert_allclose(jax.jit(jax.grad(function))(WEIGHTS), expected, atol=1e-4)


def test_a_model_that_rounding_would_decide_is_refused():
    wild = np.vstack([1e5 * X[:6], X[6:]])
    with pytest.raises(lssvm.PrecisionError, match="subtracted"):
        lssvm.fit_moments(lssvm.moments(wild, Y) - lssvm.moments(wild[:6], Y[:6]), 0.5)
    with pytest.raises(lssvm.PrecisionError, match="Centre the features"):
        lssvm.fit_moments(lssvm.moments(X + 1e9, Y), 0.5)
    with pytest.warns(RuntimeWarning, match="no weight is left"):
        assert np.isnan(lssvm.fit_moments(lssvm.moments(X, Y) - lssvm.moments(X, Y), 0.5).bias).all()
