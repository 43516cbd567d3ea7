import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise

from jshadow import lssvm

SIZE = 24


def problem(size=SIZE, seed=0):
    random = np.random.default_rng(seed)
    features = random.dirichlet(np.full(12, 0.4), size)
    labels = (features[:, 0] + 0.1 * random.normal(size=size) > 0.1).astype(float)
    return pairwise.chi2_kernel(features, gamma=0.7), labels, random.uniform(0.2, 3, size)


def refit(kernel, labels, reg, weights, left_out):
    """Errors on `left_out`, from Suykens' bordered system on the rest, in float64."""
    kept = np.setdiff1d(np.flatnonzero(weights), left_out)
    system = np.pad(kernel[np.ix_(kept, kept)] + np.diag(reg / weights[kept]), (0, 1), constant_values=1)
    system[-1, -1] = 0
    solution = np.linalg.solve(system, np.append(labels[kept], 0))
    return kernel[np.ix_(left_out, kept)] @ solution[:-1] + solution[-1] - labels[left_out]


def refit_each(kernel, labels, reg, weights):
    return np.concatenate([refit(kernel, labels, reg, weights, [i]) for i in range(len(labels))])


@pytest.mark.slow
@given(st.integers(0, 2**16), st.floats(0.03, 10), st.integers(0, SIZE - 2), st.booleans())
def test_errors_and_matrix_match_refitting(seed, reg, zero_weights, one_class):
    kernel, labels, weights = problem(seed=seed)
    weights[:zero_weights] = 0
    kernel[-1], labels = kernel[-2], np.maximum(labels, one_class)
    kernel[:, -1] = kernel[:, -2]  # A duplicate point.
    expected = refit_each(kernel, labels, reg, weights)
    np.testing.assert_allclose(lssvm.loo_errors(kernel, labels, reg, weights), expected, atol=1e-4)
    np.testing.assert_allclose(lssvm.loo_matrix(kernel, reg, weights) @ labels, expected, atol=1e-4)


@pytest.mark.slow
def test_float64_matches_the_papers_own_formulas(float64):
    kernel, labels, weights = problem()
    extended = np.vstack([kernel, np.ones(SIZE)])
    c = np.pad(0.3 * kernel, (0, 1)) + extended * weights @ extended.T
    p = weights[:, None] * (np.linalg.solve(c, extended).T @ extended)
    expected = ((p - np.eye(SIZE)) / (1 - np.diag(p))).T
    matrix = lssvm.loo_matrix(kernel, 0.3, weights)
    assert matrix.dtype == np.float64
    np.testing.assert_allclose(matrix, expected, atol=1e-8)
    assert lssvm.loo_errors(kernel.astype(np.float32), labels, 0.3, weights).dtype == np.float32


@pytest.mark.slow
def test_a_matrix_of_several_uneven_bands_and_tiles():
    kernel, labels, weights = problem(1101)
    chosen = [0, 319, 320, 700, 1100]
    expected = np.concatenate([refit(kernel, labels, 0.3, weights, [i]) for i in chosen])
    errors = np.asarray(lssvm.loo_errors(kernel, labels, 0.3, weights))
    np.testing.assert_allclose(errors[chosen], expected, atol=1e-4)
    np.testing.assert_allclose(lssvm.loo_matrix(kernel, 0.3, weights) @ labels, errors, atol=1e-4)


def test_fit_with_a_linear_kernel_is_ridge_regression():
    random = np.random.default_rng(0)
    x, new, (_, labels, weights) = random.normal(size=(SIZE, 5)), random.normal(size=(6, 5)), problem()
    weights[:3] = 0
    model = lssvm.fit(lssvm.linear_kernel(x), labels, 0.5, weights)
    expected = Ridge(alpha=0.5).fit(x, labels, weights).predict(new)
    np.testing.assert_allclose(lssvm.predict(model, lssvm.linear_kernel(new, x)), expected, atol=1e-4)


def test_group_errors_match_refitting():
    kernel, labels, weights = problem()
    weights[:2] = 0
    groups = np.arange(SIZE) % 5 * 10
    errors = np.asarray(lssvm.group_errors(kernel, labels, groups, 0.3, weights))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        np.testing.assert_allclose(errors[members], refit(kernel, labels, 0.3, weights, members), atol=1e-4)
    with pytest.warns(RuntimeWarning, match="no other to learn from"):
        assert np.isnan(lssvm.group_errors(kernel, labels, groups * 0, 0.3, weights)).all()


def test_padding_changes_nothing_even_if_it_is_not_finite():
    kernel, labels, weights = problem()
    padded = [np.pad(array, (3, 5), constant_values=np.nan) for array in (kernel, labels, weights)]
    errors = lssvm.loo_errors(*padded[:2], 0.3, padded[2], valid=np.isfinite(padded[1]))
    np.testing.assert_allclose(errors, np.pad(refit_each(kernel, labels, 0.3, weights), (3, 5)), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("function", [lssvm.loo_errors, lambda k, y, reg, s: lssvm.loo_path(k, y, [reg], s)[0]])
def test_unusable_input_gives_nan_and_a_warning_with_the_cause(function):
    kernel, labels, weights = problem()
    for cause, arguments in {
        "not positive semi-definite": (-kernel, labels, 0.3, weights),
        "`weights` is negative": (kernel, labels, 0.3, -weights),
        "`reg` is negative": (kernel, labels, -0.3, weights),
        "no point has a positive weight": (kernel, labels, 0.3, 0 * weights),
        "`labels` holds NaN": (kernel, np.append(labels[1:], np.nan), 0.3, weights),
    }.items():
        with pytest.warns(RuntimeWarning, match=cause):
            assert np.isnan(function(*arguments)).all()
    with pytest.warns(RuntimeWarning, match="no other to learn from"):
        lone = np.asarray(function(kernel, labels, 0.3, np.eye(SIZE)[0]))
    assert np.isnan(lone[0])
    np.testing.assert_allclose(lone[1:], labels[0] - labels[1:], atol=1e-5)


@pytest.mark.slow
def test_columns_of_labels_are_solved_as_if_each_were_alone():
    kernel, _, weights = problem()
    weights[:2] = 0
    columns, regs, groups = np.random.default_rng(0).normal(5, 1, (SIZE, 3)), [0.01, 0.3, 50.0], np.arange(SIZE) % 4
    expected = np.array([[refit_each(kernel, column, reg, weights) for column in columns.T] for reg in regs])
    np.testing.assert_allclose(lssvm.loo_path(kernel, columns, regs, weights), expected.swapaxes(1, 2), atol=5e-4)
    np.testing.assert_allclose(lssvm.loo_errors(kernel, columns, 0.3, weights), expected[1].T, atol=1e-4)
    first_group = [refit(kernel, column, 0.3, weights, np.arange(0, SIZE, 4)) for column in columns.T]
    np.testing.assert_allclose(lssvm.group_errors(kernel, columns, groups, 0.3, weights)[::4].T, first_group, atol=1e-4)
    fitted = lssvm.predict(lssvm.fit(kernel, columns, 0.3, weights), kernel[:2])  # Of no weight, so left out.
    np.testing.assert_allclose(fitted - columns[:2], expected[1].T[:2], atol=1e-4)


@pytest.mark.slow
def test_the_paths_gradient_is_right_where_eigenvalues_repeat(float64):
    random = np.random.default_rng(0)
    x, labels, weights = random.normal(size=(8, 2)), random.normal(size=8), np.linspace(0, 2, 8)

    def loss(point):
        return (lssvm.loo_path(point[0] * x @ x.T, labels, point[1:3], weights + point[3]) ** 2).sum()

    def reference(point):
        return sum(np.sum(refit_each(point[0] * x @ x.T, labels, reg, weights + point[3]) ** 2) for reg in point[1:3])

    points = np.array([[1.0, 0.3, 2.0, 0.1], [2.0, 0.1, 1.0, 0.5]])
    expected = [[(reference(p + h) - reference(p - h)) / 2e-6 for h in 1e-6 * np.eye(4)] for p in points]
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(loss)))(points), expected, rtol=1e-5)


def test_selection_agrees_with_refitting_and_passes_over_failures():
    kernel, labels, _ = problem()
    distances, gammas, regs = -np.log(kernel), [-3.0, 0.3, 1.0, 9.0], [0.1, 1.0]
    losses = [[np.sum(refit_each(kernel**g, labels, r, np.ones(SIZE)) ** 2) for r in regs] for g in gammas[1:]]
    selection = lssvm.select_parameters(distances, labels, gammas, regs)
    assert np.isinf(selection.losses[0]).all()
    np.testing.assert_allclose(selection.losses[1:], losses, rtol=1e-4)
    row, column = np.unravel_index(np.argmin(losses), (3, 2))
    np.testing.assert_allclose([selection.gamma, selection.reg], [gammas[1 + row], regs[column]], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("through_matrix", [False, True])
def test_vmap_and_grad(float64, through_matrix):
    kernel, labels, weights = problem(8)

    def loss(gamma, reg):
        if through_matrix:
            return ((lssvm.loo_matrix(kernel**gamma, reg, weights) @ labels) ** 2).sum()
        return (lssvm.loo_errors(kernel**gamma, labels, reg, weights) ** 2).sum()

    def reference(gamma, reg):
        return np.sum(refit_each(kernel**gamma, labels, reg, weights) ** 2)

    points = np.array([[1.0, 0.3], [2.0, 0.1]])
    gradients = np.transpose(jax.jit(jax.vmap(jax.grad(loss, (0, 1))))(*points.T))
    expected = [[(reference(*(p + h)) - reference(*(p - h))) / 2e-6 for h in 1e-6 * np.eye(2)] for p in points]
    np.testing.assert_allclose(gradients, expected, rtol=1e-5)


def test_import_is_light_and_leaves_jax_alone():
    script = (
        "import sys, jax; before = dict(jax.config.values); import jshadow.lssvm;"
        "assert not {'cv2', 'flax', 'sklearn'} & set(sys.modules); assert before == dict(jax.config.values)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_float32_on_a_real_cluster(shared):
    cluster = np.load(shared / "cluster.npz")
    features, labels = cluster["features"], cluster["labels"].astype(float)
    errors = np.asarray(lssvm.loo_errors(lssvm.chi2_kernel(features, gamma=0.2), labels, 0.3))
    assert errors.dtype == np.float32
    with jax.enable_x64():  # scikit-learn takes ten seconds over the whole matrix.
        kernel = np.asarray(lssvm.chi2_kernel(features.astype(float), gamma=0.2))
    np.testing.assert_allclose(kernel[::50], pairwise.chi2_kernel(*map(np.float64, (features[::50], features)), 0.2))
    worst = np.abs(errors).argmax()
    assert abs(errors[worst] - refit(kernel, labels, 0.3, np.ones(len(labels)), [worst])[0]) < 1e-4
    bordered = np.pad(kernel + 0.3 * np.eye(len(labels)), (0, 1), constant_values=1)
    bordered[-1, -1] = 0
    inverse = np.linalg.inv(bordered)[:-1, :-1]
    np.testing.assert_allclose(errors, -inverse @ labels / np.diag(inverse), atol=1e-4)
