import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA

from jshadow.clustering import descriptors, distances, weibull
from jshadow.clustering.pgp import cluster_photos


def scenes(sizes, seed=0, spread=0.05):
    """Descriptors of groups of like photos, and each one's group."""
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = random.random((len(sizes), 572))[groups] ** 4 * random.lognormal(0, spread, (len(groups), 572))
    for histogram in (values[:, 512:542], values[:, 542:]):
        histogram /= histogram.sum(axis=1, keepdims=True)
    return values, groups


def test_the_mixed_distance_is_the_first_principal_component():
    values, _ = scenes([4, 4, 4], spread=0.5)
    bins = np.arange(30)
    emds = [
        pdist(h, lambda p, q: stats.wasserstein_distance(bins, bins, p, q)) for h in np.split(values[:, 512:], 2, 1)
    ]
    three = np.array([pdist(values[:, :512]), *emds])
    expected = PCA(1).fit_transform(stats.zscore(three.T))[:, 0]
    ours = squareform(distances.mixed_distances(values, values, distances.principal_mix(values)), checks=False)
    np.testing.assert_allclose(ours - ours.mean(), expected * np.sign(expected @ three.sum(0)), atol=1e-6)


def test_one_weibull_matches_scipy_and_is_cut_at_its_quantile():
    values = stats.weibull_min(2.5, scale=0.4).ppf(np.linspace(0.001, 0.999, 500))
    (fitted,) = weibull.fit_mixture(values)
    shape, _, scale = stats.weibull_min.fit(values, floc=0)
    assert (fitted.shape, fitted.scale) == pytest.approx((shape, scale), rel=0.01)
    assert weibull.critical_length(values - 5) + 5 == pytest.approx(np.quantile(values, 0.6), abs=0.02)


def test_two_weibulls_are_cut_where_they_cross():
    within, between = stats.weibull_min(2, scale=0.2), stats.weibull_min(3, loc=0.3, scale=0.35)
    values = np.append(within.rvs(1200, random_state=0), between.rvs(800, random_state=1))
    crossing = optimize.brentq(lambda x: 0.6 * within.pdf(x) - 0.4 * between.pdf(x), 0.3, 0.6)
    assert weibull.critical_length(values) == pytest.approx(crossing, abs=0.03)


def test_distinct_scenes_are_not_mixed():
    values, groups = scenes([12, 30, 55, 90])
    for members in cluster_photos(values):
        assert len(set(groups[members])) == 1


@settings(max_examples=12)
@given(st.lists(st.integers(1, 130), min_size=1, max_size=4), st.sampled_from([0, 0.05, 1]))
def test_every_photo_ends_in_one_cluster_of_allowed_size(sizes, spread):
    clusters = cluster_photos(scenes(sizes, spread=spread)[0])
    assert sorted(np.concatenate(clusters)) == list(range(sum(sizes)))
    assert all(min(10, sum(sizes)) <= len(members) <= 60 for members in clusters)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7])
def test_tiny_limits(count):
    sizes = [len(members) for members in cluster_photos(scenes([count])[0], 2, 3)]
    assert sum(sizes) == count
    assert max(sizes) <= 3


def test_clusters_of_one_photo():
    assert [len(members) for members in cluster_photos(scenes([5])[0], 1, 1)] == [1] * 5


@pytest.mark.slow
def test_the_graph_needs_no_square_matrix():
    values, _ = scenes([6000], spread=1)
    tracemalloc.start()
    graph = distances.neighbour_graph(values, np.ones(3), 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 1.5
    nearest = np.argsort(distances.mixed_distances(values[-1:], values, np.ones(3))[0])[1:4]
    assert set(nearest) <= set(graph.ends[graph.ends[:, 1] == 5999, 0])


def test_the_surround_is_two_thirds_of_the_shadow():
    mask = np.hypot(*(np.indices((200, 200)) - 100)) < 40
    assert (descriptors.with_surround(mask) & ~mask).sum() / mask.sum() == pytest.approx(2 / 3, abs=0.02)


def test_gist_finds_the_scale_orientation_and_place_of_stripes():
    photo = np.full((256, 256, 3), 128, np.uint8)
    photo[:64, 192:] = (128 + 60 * np.sin(2 * np.pi * 0.3 / 1.85 * np.arange(64)))[:, None, None]
    gist, lab = jax.device_get(jax.jit(descriptors.gist_and_lab)(photo, *descriptors.gist_transfers()))
    descriptor = descriptors.descriptor(gist, lab, np.zeros((256, 256), bool))
    assert np.unravel_index(descriptor[:512].argmax(), (4, 8, 4, 4)) == (1, 4, 0, 3)
    assert descriptor[512:].sum() == pytest.approx(2)
