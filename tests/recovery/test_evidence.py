import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from jshadow.recovery.across import leave_scenes_out
from jshadow.recovery.decision import lowest_affordable
from jshadow.recovery.duplicates import scene_groups
from jshadow.regions.bilateral import nearby_means


def test_leaving_scenes_out_matches_refitting():
    random = np.random.default_rng(0)
    features = (random.normal(1, 1, (5, 40, 6)) * [1, 2, 3, 4, 5, 6]).astype(np.float32)
    labels, weights = (features[..., 0] > 1).astype(np.float32), random.random((5, 40), np.float32)
    scenes = np.array([3, 1, 3, 0, 4])

    def load(photo):
        return features[photo], labels[photo], weights[photo]

    scores, spread = leave_scenes_out(load, range(5), scenes, 7.0)
    np.testing.assert_allclose(
        spread**2, np.diag(np.cov(features.reshape(-1, 6).T, aweights=weights.ravel(), ddof=0)), 1e-4
    )
    for photo in range(5):
        rest = scenes != scenes[photo]
        model = Ridge(7.0).fit((features[rest] / spread).reshape(-1, 6), labels[rest].ravel(), weights[rest].ravel())
        np.testing.assert_allclose(scores[photo], model.predict(features[photo] / spread).clip(0, 1), atol=1e-4)
    alone = leave_scenes_out(load, range(5), 0 * scenes, 7.0).scores
    np.testing.assert_allclose(alone, np.average(labels, weights=weights), atol=1e-5)


def test_frames_chain_into_one_scene_and_copies_join_it():
    angles = np.array([0, 2, 0.6, 0.3, 4, 3])
    fingerprints = [np.random.default_rng(seed).bytes(32).hex() for seed in (0, 1, 2, 3, 4, 1)]
    groups = scene_groups(np.column_stack([np.cos(angles), np.sin(angles)]), fingerprints)
    assert groups.tolist() == [0, 1, 0, 0, 4, 1]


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
