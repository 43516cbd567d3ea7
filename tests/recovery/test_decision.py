"""From the refiner's opinions to labels. The opinions are stubs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from jshadow.labels import LIT, SHADOW, VOID
from jshadow.recovery.plan import Cause
from jshadow.recovery.semantic import budgets, decision, mixture, revision
from jshadow.recovery.semantic.canvas import GRID, SIDE
from jshadow.recovery.semantic.judgement import judge
from jshadow.recovery.semantic.mixture import State
from jshadow.recovery.semantic.refiner import EMBEDDING
from jshadow.recovery.semantic.stages import Refined, Survey
from jshadow.recovery.semantic.statistics import tally

PHOTO = np.zeros((SIDE, SIDE, 3), np.uint8)
ROWS = np.broadcast_to(np.arange(SIDE)[:, None], (SIDE, SIDE))
MASK = (ROWS < 100).astype(np.uint8)
LOOSE = decision.Limits(added=9, removed=1, risk=0.1)
EVEN_SHARES = np.full(len(State), 1 / len(State))


def evidence_for(state, strength=30):
    return np.float32(strength * (np.arange(len(State)) == state))[None]


def survey(state, strength=30, explained=True, embedding=0):
    shares = np.float32(np.arange(GRID)[:, None] < np.full(GRID, 20))
    sums = np.asarray(tally(0.9 * shares if explained else 0 * shares, shares, np.ones_like(shares)))[None]
    is_empty, embeddings = np.array([state >= State.SKIPPED]), np.full((1, EMBEDDING), embedding, np.float32)
    return Survey(evidence_for(state, strength), embeddings, sums, 0 * sums, is_empty, np.True_, np.False_)


def revise(labels, log_odds, state=State.NOISY, cause=Cause.NONE, affordable=None, limits=LOOSE):
    refined = Refined(np.broadcast_to(np.float32(log_odds), (1, 2, SIDE, SIDE)), evidence_for(state), None)
    return revision.settle(
        revision.propose((PHOTO, labels), PHOTO, refined, cause, False, shares=EVEN_SHARES, limits=limits),
        affordable,
    )


@pytest.fixture(autouse=True)
def without_smoothing(monkeypatch):
    monkeypatch.setattr(decision, "_EDGE_RADIUS", 0)


def test_em_finds_the_shares_that_a_general_optimiser_finds():
    random = np.random.default_rng(0)
    states = random.choice(3, 200, p=[0.6, 0.3, 0.1])
    found = random.normal(0, 2, (200, len(State))) + 4 * np.eye(len(State))[states]

    def loss(logits):
        log_shares = logits - logsumexp(logits)
        return -logsumexp(found + log_shares, axis=1).sum() - mixture._PSEUDO_COUNTS @ log_shares

    np.testing.assert_allclose(mixture.fit_shares(found), softmax(minimize(loss, np.zeros(len(State))).x), atol=2e-3)


def test_trusted_masks_say_nothing_of_the_other_annotators():
    noisy, exact = [survey(State.NOISY, 2, embedding=1)] * 10, [survey(State.EXACT)] * 10
    alone, beside = judge(noisy, [False] * 10), judge(noisy + exact, [False] * 10 + [True] * 10)
    np.testing.assert_allclose(beside.shares, alone.shares)
    np.testing.assert_allclose(beside.context.embedding, alone.context.embedding)
    assert judge(noisy + exact, [False] * 20).shares[State.NOISY] < 0.7 * alone.shares[State.NOISY]


def test_a_fault_is_named_only_if_it_is_sure_and_the_mask_is_not_trusted():
    faults = [survey(State.MIRRORED), survey(State.SKIPPED), survey(State.INVERTED, 2), survey(State.INVERTED)]
    causes = judge(faults + [survey(State.EXACT)] * 20, [False] * 3 + [True] + [False] * 20).causes
    assert causes[:4] == [Cause.MIRRORED, Cause.EMPTY, Cause.NONE, Cause.NONE]


def test_a_set_that_other_photos_do_not_explain_is_not_judged():
    judgement = judge([survey(State.INVERTED, explained=False)] * 8, [False] * 8)
    assert "explain only 0%" in judgement.abstention and not any(judgement.causes)


def test_a_noisy_mask_follows_the_refiner_but_for_its_void():
    labels = np.where(ROWS > 280, VOID, MASK).astype(np.uint8)
    found = revise(labels, log_odds := np.where((ROWS > 9) & (ROWS < 150), 3, -3))
    np.testing.assert_array_equal(found.after, np.where(labels == VOID, VOID, log_odds > 0))
    np.testing.assert_allclose(found.probability / 255, expit(log_odds) * (labels != VOID), atol=0.01)
    assert found.error_before == pytest.approx(np.abs(expit(log_odds) - MASK)[:281].mean(), abs=0.002)
    assert found.error_after == pytest.approx(expit(-3), abs=0.002)


def test_an_exact_mask_stays_whatever_the_refiner_says():
    found = revise(MASK, 6, State.EXACT)
    np.testing.assert_array_equal([found.after, found.probability // 255], [MASK, MASK])
    assert found.error_before < 1e-6


def test_a_trifle_changes_nothing():
    log_odds = np.where(MASK, 7, -7)
    log_odds[200, :20] = 7
    np.testing.assert_array_equal(revise(MASK, log_odds).after, MASK)


def test_a_small_mask_takes_a_sure_addition_but_not_a_large_doubtful_one():
    small = (ROWS < 10).astype(np.uint8)
    np.testing.assert_array_equal(revise(small, np.select([ROWS < 40, ROWS < 200], [7, 0.2], -6)).after, ROWS < 40)


@pytest.mark.parametrize(("errors", "kept"), [([0.02] * 19 + [0.6], (10, 110)), ([0.5] * 8, (60, 160))])
def test_only_errors_that_are_usual_in_the_set_warrant_a_large_change(errors, kept):
    log_odds = np.select([ROWS < 10, ROWS < 60, ROWS < 110, ROWS < 160], [-7, -5, 7, 5], -7)
    after = revise(MASK, log_odds, limits=decision.set_limits(np.column_stack([errors, errors]))).after
    np.testing.assert_array_equal(after, (kept[0] <= ROWS) & (kept[1] > ROWS))


@pytest.mark.parametrize(
    ("cause", "spoil"), [(Cause.UPSIDE_DOWN, np.flipud), (Cause.INVERTED, lambda x: np.where(x == VOID, x, 1 - x))]
)
def test_a_mask_is_turned_back_with_its_void(cause, spoil):
    labels = np.where(ROWS < 5, VOID, MASK).astype(np.uint8)
    found = revise(spoil(labels), 0, State.EXACT, cause)
    np.testing.assert_array_equal(found.after, labels)
    assert found.error_before > 0.5 > 1e-6 > found.error_after


def test_a_mask_that_looks_like_another_photos_is_left_alone_with_a_high_estimate():
    found = revise(MASK, np.where(MASK, -6, 6), cause=Cause.ANOTHER_PHOTOS)
    np.testing.assert_array_equal([found.after, found.probability // 255], [MASK, MASK])
    assert found.error_after == found.error_before > 0.99


def test_an_empty_mask_is_filled_only_if_it_was_surely_skipped():
    empty, log_odds = 0 * MASK, np.where(MASK, 6, -6)
    np.testing.assert_array_equal(revise(empty, log_odds, State.SKIPPED, Cause.EMPTY).after, MASK)
    assert not revise(empty, log_odds, State.SKIPPED).after.any()
    unlabelled = revise(None, log_odds)
    np.testing.assert_array_equal(unlabelled.after, MASK)
    assert (unlabelled.cause, unlabelled.error_before) == (Cause.UNLABELLED, None)


def test_a_budget_holds_back_the_least_sure_flips():
    log_odds = np.select([ROWS < 120, ROWS < 140], [6, 2], -6)
    additions = budgets.count_flips(revise(MASK, log_odds)).additions
    assert additions.sum() == np.sum(MASK == LIT) and additions[1:].sum() == 40 * SIDE
    found = revise(MASK, log_odds, affordable=(budgets.lowest_affordable(additions, 0.85), 1))
    np.testing.assert_array_equal(found.after == SHADOW, ROWS < 120)
    np.testing.assert_array_equal(found.held_back, (ROWS >= 120) & (ROWS < 140))
    assert not found.probability[found.held_back].any()


@given(st.lists(st.integers(0, 50), min_size=2, max_size=9), st.sampled_from([0, 0.5, 0.75, 1]))
def test_the_cut_spends_all_that_it_can_of_a_budget(counts, kept):
    lowest, budget = budgets.lowest_affordable(np.array(counts), kept), (1 - kept) * sum(counts)
    assert sum(counts[lowest:]) <= budget
    assert lowest == 1 or sum(counts[lowest - 1 :]) > budget
