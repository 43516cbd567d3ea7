from fractions import Fraction

import jax
import numpy as np
import pytest

from benchmarks.peers.references import best_flip_descent, budgets, exhaustive_minimum, objective, small_problem
from jshadow import lssvm
from jshadow.lssvm.search import flip_budgets


def flips(result, labels):
    changed = np.asarray(result.labels) != labels
    return np.array([(changed & (labels == value)).sum() for value in (0, 1)])


@pytest.mark.slow
def test_reaches_the_exhaustive_optimum_within_the_budgets():
    optimal = []
    for seed in range(150):
        matrix, labels, alpha, beta = small_problem(seed, 20 if seed % 3 else 9)
        result = lssvm.recover_labels(matrix, labels, alpha, beta)
        assert (flips(result, labels) <= budgets(labels, alpha, beta)).all()
        assert result.objective == pytest.approx(objective(matrix, result.labels), rel=1e-4, abs=1e-5)
        assert result.objective <= result.initial_objective
        optimal.append(objective(matrix, result.labels) <= exhaustive_minimum(matrix, labels, alpha, beta) + 1e-5)
    assert np.mean(optimal) >= 0.99


def test_is_no_worse_than_descent_on_a_large_problem():
    matrix, labels, *_ = small_problem(0, 601)
    result = lssvm.recover_labels(matrix, labels, 0.9, 0.9)
    assert objective(matrix, result.labels) <= objective(matrix, best_flip_descent(matrix, labels, 0.9, 0.9))
    assert list(flips(result, labels)) == list(budgets(labels, 0.9, 0.9))


def test_flips_nothing_without_a_budget_and_says_what_it_held_back():
    matrix, labels, *_ = small_problem(0, 20)
    result = lssvm.recover_labels(matrix, labels, 1, 1)
    np.testing.assert_array_equal(result.labels, labels)
    helps = [objective(matrix, labels ^ one) < objective(matrix, labels) for one in np.eye(20, dtype=int)]
    assert any(helps)
    np.testing.assert_array_equal(result.held_back, helps)


@pytest.mark.parametrize("share", ["0.9", "0.95", "0.99", "0.7", "0.55", "0.07", "5/6", "0", "1"])
def test_budgets_are_exact(share):
    expected = [[int((1 - Fraction(share)) * count) for count in range(15001)]] * 2
    value = float(Fraction(share))
    for given in (value, np.float32(value)):
        np.testing.assert_array_equal(flip_budgets(given, given, 15000), expected)
    np.testing.assert_array_equal(jax.jit(flip_budgets, static_argnums=2)(value, value, 15000), expected)


@pytest.mark.slow
def test_padding_and_frozen_points():
    matrix, labels, *_ = small_problem(2, 20)
    plain = lssvm.recover_labels(matrix, labels, 0.7, 0.7)
    padded = [np.pad(array.astype(np.float32), (4, 6), constant_values=np.nan) for array in (matrix, labels)]
    result = lssvm.recover_labels(*padded, 0.7, 0.7, valid=np.isfinite(padded[1]))
    np.testing.assert_array_equal(result.labels[4:-6], plain.labels)
    frozen = np.asarray(plain.labels) != labels
    assert frozen.any()
    result = lssvm.recover_labels(matrix, labels, 0.7, 0.7, frozen=frozen)
    np.testing.assert_array_equal(result.labels[frozen], labels[frozen])


@pytest.mark.slow
def test_bad_input_raises_or_under_jit_is_flagged():
    matrix, labels, *_ = small_problem(2, 20)
    broken = matrix.copy()
    broken[3, 4] = np.inf
    cases = [(matrix, 2 * labels - 1, 0.5), (broken, labels, 0.5), (matrix, labels, 1.5), (matrix, labels, 0.5)]
    for case in cases[:3]:
        with pytest.raises(ValueError, match=r"Labels must be|must lie in|not finite"):
            lssvm.recover_labels(*case)
    matrices, starts, alphas = map(np.array, zip(*cases, strict=True))
    result = jax.jit(jax.vmap(lssvm.recover_labels))(matrices, starts, alphas, alphas)
    assert result.ok.tolist() == [False, False, False, True]
    np.testing.assert_array_equal(result.labels[:3], starts[:3])
    np.testing.assert_array_equal(result.labels[3], lssvm.recover_labels(matrix, labels, 0.5, 0.5).labels)
