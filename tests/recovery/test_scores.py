"""Scenes, folds and out-of-fold scores."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import Ridge

from jshadow.labels import VOID
from jshadow.recovery.semantic import scores
from jshadow.recovery.semantic.canvas import GRID, TOKENS, marks_of
from jshadow.recovery.semantic.contrasts import CONTRASTS
from jshadow.recovery.semantic.features import FEATURES, Features
from jshadow.recovery.semantic.scenes import find_scenes


def random_features(random):
    tokens = random.integers(-127, 128, (TOKENS, TOKENS, FEATURES - CONTRASTS), np.int8)
    contrasts = random.normal(1, 2, (CONTRASTS, GRID, GRID)).astype(np.float16)
    return Features(contrasts, tokens, np.linspace(0.01, 0.1, tokens.shape[2], dtype=np.float32), None, None)


def at_every_cell(features):
    channels = np.moveaxis(features.tokens * features.scales, -1, 0)
    planes = [*features.contrasts.astype(float), *(cv2.resize(channel, (GRID, GRID)) for channel in channels)]
    return np.stack(planes, axis=-1).reshape(GRID**2, -1)


@pytest.mark.slow
def test_the_scores_of_each_class_are_those_of_a_ridge_refitted_without_the_fold():
    random = np.random.default_rng(0)
    features = [random_features(random) for _ in range(3)]
    maps = [np.digitize(each.contrasts[0], [0, 2]).astype(np.uint8) for each in features]
    maps[1][:20] = VOID
    marks = [marks_of(np.kron(labels, np.ones((4, 4), np.uint8)), (0, 1, 2)) for labels in maps]
    sums = [np.asarray(scores.photo_moments(pair), float) for pair in zip(features, marks, strict=True)]
    ours = scores.predict((features[0], scores.fit_without(sums[0], sum(sums)))).levels / 255

    lattice = ((3 * np.arange(GRID)[:, None] + np.arange(GRID)) % 8 == 0).ravel()
    used = [lattice & (labels.ravel() != VOID) for labels in maps]
    points = [at_every_cell(each) for each in features]
    spread = np.concatenate([x[rows] for x, rows in zip(points, used, strict=True)]).std(axis=0)
    x = np.concatenate([points[i][used[i]] for i in (1, 2)]) / spread
    y = np.eye(3)[np.concatenate([maps[i].ravel()[used[i]] for i in (1, 2)])]
    expected = Ridge(scores.REG * lattice.sum()).fit(x, y).predict(points[0] / spread)
    np.testing.assert_allclose(ours.reshape(3, -1).T, expected.clip(0, 1), atol=0.003)
    assert not scores.fit_without(sums[0], sums[0]).coefficients.any()


@given(st.lists(st.integers(1, 30), min_size=1, max_size=60))
def test_folds_keep_scenes_whole_and_are_even(sizes):
    scenes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    folds = scores.deal_folds(scenes)
    assert len(set(zip(scenes, folds, strict=True))) == len(sizes)
    assert set(folds) == set(range(min(len(sizes), scores.FOLDS)))
    assert np.ptp(np.bincount(folds)) <= max(sizes)


def on_circle(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def random_fingerprints(seeds):
    return [np.random.default_rng(seed).bytes(32).hex() for seed in seeds]


def test_frames_chain_into_one_scene_and_copies_join_it():
    found = find_scenes(on_circle([0, 2, 0.6, 0.3, 4, 3]), random_fingerprints((0, 1, 2, 3, 4, 1)))
    assert found.tolist() == [0, 1, 0, 0, 2, 1]


def test_a_set_of_one_scene_is_cut_at_its_weakest_links():
    steps = np.full(30, 0.01)
    steps[[10, 20]] = 0.2
    assert find_scenes(on_circle(np.cumsum(steps))).tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert np.bincount(find_scenes(on_circle(np.zeros(40)), random_fingerprints([0] * 40))).max() <= 20


@pytest.mark.slow
def test_approximate_scenes_are_those_of_all_pairs():
    random = np.random.default_rng(0)
    signatures = random.normal(size=(3000, 64))[random.integers(3000, size=5000)] + random.normal(0, 0.2, (5000, 64))
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
    exact = connected_components(signatures @ signatures.T >= 0.935)[1]
    found = find_scenes(signatures, random_fingerprints(range(5000)))
    assert 2000 < exact.max() <= found.max() <= exact.max() + 5
    assert len(set(zip(found, exact, strict=True))) == found.max() + 1
