import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import Ridge

from jshadow import lssvm
from jshadow.datasets.examples import Annotated
from jshadow.recovery.driver import Driver, Photos
from jshadow.recovery.plan import members_of
from jshadow.recovery.semantic import budgets, consult, decision
from jshadow.recovery.semantic.budgets import lowest_affordable
from jshadow.recovery.semantic.scenes import find_scenes
from jshadow.recovery.semantic.verdicts import Verdict, is_mostly_right, with_disputes
from jshadow.recovery.store import MemoryStore
from jshadow.regions.bilateral import nearby_means


@pytest.mark.parametrize("batch", [1, 4])
def test_leaving_folds_out_matches_refitting(batch):
    random = np.random.default_rng(0)
    features = (random.normal(1, 1, (7, 40, 6)) * [1, 2, 3, 4, 5, 6]).astype(np.float32)
    labels, weights = (features[..., 0] > 1).astype(np.float32), random.random((7, 40), np.float32)
    scenes = np.array([0, 1, 0, 2, 0, 0, 0])
    folds = consult.deal_folds(scenes)

    driver = Driver(Photos(range(7), *[None] * 5), MemoryStore(), batch=batch)
    stage = jax.jit(jax.vmap(lambda photo: consult.raw_moments(*photo)))
    moments = driver.sums("", members_of(folds), lambda i: (features[i], labels[i], weights[i]), stage, (8, 8))
    summary = consult.summarise(total := moments.sum(axis=0))
    spread = np.diag(np.cov(features.reshape(-1, 6).T, aweights=weights.ravel(), ddof=0)) ** 0.5
    np.testing.assert_allclose(summary.spread, spread, 1e-4)
    for photo in range(7):
        rest = scenes != scenes[photo]
        ridge = Ridge(7.0).fit((features[rest] / spread).reshape(-1, 6), labels[rest].ravel(), weights[rest].ravel())
        ours = lssvm.predict(consult.fit_rest(total - moments[folds[photo]], summary, 7.0), features[photo])
        np.testing.assert_allclose(ours, ridge.predict(features[photo] / spread), atol=1e-4)
    alone = lssvm.predict(consult.fit_rest(total - total, summary), features[0])
    np.testing.assert_allclose(alone, np.average(labels, weights=weights), atol=1e-5)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=60))
def test_folds_keep_scenes_whole_and_are_even(sizes):
    scenes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    folds = consult.deal_folds(scenes)
    assert len(set(zip(scenes, folds, strict=True))) == len(sizes)
    assert set(folds) == set(range(min(len(sizes), consult.FOLDS)))
    assert np.ptp(np.bincount(folds)) <= max(sizes)


def random_fingerprints(seeds):
    return [np.random.default_rng(seed).bytes(32).hex() for seed in seeds]


def test_frames_chain_into_one_scene_and_copies_join_it():
    angles = np.array([0, 2, 0.6, 0.3, 4, 3])
    signatures = np.column_stack([np.cos(angles), np.sin(angles)])
    assert find_scenes(signatures, random_fingerprints((0, 1, 2, 3, 4, 1)), 0.9).tolist() == [0, 1, 0, 0, 2, 1]


def test_approximate_scenes_are_those_of_all_pairs():
    random = np.random.default_rng(0)
    signatures = random.normal(size=(3000, 64))[random.integers(3000, size=5000)] + random.normal(0, 0.2, (5000, 64))
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
    exact = connected_components(signatures @ signatures.T >= 0.935)[1]
    found = find_scenes(signatures, random_fingerprints(range(5000)), 0.935)
    assert 2000 < exact.max() <= found.max() <= exact.max() + 5
    assert len(set(zip(found, exact, strict=True))) == found.max() + 1


@pytest.mark.parametrize("rule", decision.Rule)
def test_the_log_odds_follow_the_formula(rule):
    weights = decision.Weights(*(array[rule] for array in decision.load_weights()))
    random = np.random.default_rng(0)
    terms, context = random.random((len(decision.Terms._fields), 2, 3)), random.uniform(*weights.limits)
    inputs = np.einsum("tyx,to->yxo", terms, weights.terms) + context @ weights.context
    expected = np.maximum(inputs[..., :-2], 0) @ weights.hidden + inputs[..., -2:]
    found = decision.log_odds(decision.Terms(*terms), context, weights)
    np.testing.assert_allclose(found, expected.transpose(2, 0, 1), atol=1e-3)
    is_of_prior = ["prior" in name for name in decision.Terms._fields]
    assert weights.terms[is_of_prior].any() == (rule >= decision.Rule.MEND_WITH_PRIOR)


@pytest.fixture(autouse=True)
def without_smoothing(monkeypatch):
    monkeypatch.setattr(budgets, "_EDGE_RADIUS", 0)


def revise(mask, offsets, ignored=None, lowest=(1, 1), spares_thin=False, caution=0):
    ignored = np.zeros_like(mask) if ignored is None else ignored
    annotated, offsets = Annotated(np.zeros((*mask.shape, 3), np.uint8), mask, ignored, False), np.float32(offsets)
    proposal = budgets.at_full_size(offsets, annotated.photo, annotated, spares_thin, is_filled=False)
    assert proposal.counts.sum(axis=1).tolist() == [(~mask & ~ignored).sum(), mask.sum()]
    least = budgets.least_confidence(proposal.counts, caution)
    np.testing.assert_array_equal(budgets.only_from(proposal.counts, least).sum(axis=1), proposal.counts.sum(axis=1))
    return budgets.spend(proposal, mask, ignored, least, lowest)


def test_flips_follow_the_odds_the_budgets_and_the_ignored_pixels():
    random = np.random.default_rng(0)
    mask, ignored = (random.integers(3, size=(7, 9)) == kind for kind in (1, 2))
    mask &= ~ignored
    odds = random.normal(size=(2, 7, 9)).clip(-3, 3)
    own = np.where(mask, odds[1], odds[0])
    free = revise(mask, odds, ignored)
    np.testing.assert_array_equal(free.after, (own > budgets.THRESHOLD) & ~ignored)
    np.testing.assert_allclose(free.probability / 255, ~ignored / (1 + np.exp(-own)), atol=0.01)
    cautious = revise(mask, odds, ignored, caution=1)
    np.testing.assert_array_equal(cautious.after, (own > budgets.THRESHOLD + np.where(mask, -1, 1)) & ~ignored)
    held = revise(mask, odds, ignored, (1, budgets.NEVER))
    np.testing.assert_array_equal(held.after, mask | free.after)
    np.testing.assert_array_equal(held.held_back, mask & ~free.after)
    assert (held.probability[held.held_back] == 255).all()


def test_thin_marks_and_trifles_are_left_alone():
    mask = np.zeros((100, 100), bool)
    mask[10, :], mask[40:60, 40:60] = True, True
    erasing = np.full((2, 100, 100), -9)
    np.testing.assert_array_equal(np.flatnonzero(revise(mask, erasing, spares_thin=True).after.any(axis=1)), [10])
    trifle = np.stack([erasing[0], -erasing[0]])
    trifle[0, 80, 80] = 9
    np.testing.assert_array_equal(revise(mask, trifle).after, mask)


def test_a_careful_set_disputes_what_a_noisy_one_would_change():
    verdicts = [Verdict(0, 0, agreement, False, True, True) for agreement in (0.3, 0.6, 0.9, 0.9, 0.9, 0.9, 0.9)]
    for changing, expected in ((7, [True, False, False]), (3, [True, True, False])):
        would_change = [number < changing for number in range(7)]
        found = with_disputes(verdicts, would_change, is_mostly_right(verdicts, would_change))[:3]
        assert [each.is_disputed for each in found] == [not each.may_change for each in found] == expected


@given(st.lists(st.integers(0, 50), min_size=2, max_size=9), st.sampled_from([0, 0.5, 0.75, 1]))
def test_the_cut_spends_all_that_it_can_of_a_budget(counts, kept):
    lowest, budget = lowest_affordable(np.array(counts), kept), (1 - kept) * sum(counts)
    assert sum(counts[lowest:]) <= budget
    assert lowest == 1 or sum(counts[lowest - 1 :]) > budget


def test_nearby_means_move_a_misplaced_outline_to_the_edge():
    columns = np.broadcast_to(np.arange(80), (40, 80))
    mask = (columns < 43)[None].astype(np.float32)
    means = nearby_means(np.where(columns < 40, 0.8, 2.0), mask, np.ones_like(mask))
    np.testing.assert_array_equal(means[0] > 0.5, columns < 40)
