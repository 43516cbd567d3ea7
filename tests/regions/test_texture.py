import jax
import numpy as np
from scipy import ndimage, signal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from jshadow.parallel import thread_map
from jshadow.recovery.paper.describe import texton_batch
from jshadow.regions import textons, texture

PHOTO = np.random.default_rng(0).integers(0, 256, (60, 74, 3), np.uint8)


def reference_density(grey):
    sides = np.arange(1, 6)
    sums = [ndimage.uniform_filter(grey, side, mode="nearest", origin=side % 2 - 1) * side**2 for side in sides]
    return np.polyfit(np.log(sides), np.log(sums).reshape(5, -1), 1)[0].reshape(grey.shape)


def reference_mr8(plane):
    plane = np.pad((plane - plane.mean()) / plane.std(), 24, mode="symmetric")
    responses = []
    for filters in (texture.mr8_bank().real, texture.mr8_bank().imag):
        filtered = np.array([signal.convolve(plane, kernel, "valid") for kernel in filters])
        responses += [*np.abs(filtered[:18]).reshape(3, 6, *filtered.shape[1:]).max(axis=1), filtered[18]]
    length = np.linalg.norm(responses, axis=0)
    return responses * np.log1p(length / 0.03) / length


def test_density_is_the_fitted_slope_and_two_on_a_flat_image():
    grey = PHOTO[..., 0] + 1.0
    np.testing.assert_allclose(jax.jit(texture.density_map)(grey), reference_density(grey), atol=1e-5)
    np.testing.assert_allclose(jax.jit(texture.density_map)(grey * 0 + 77), 2, atol=1e-5)


def test_the_bank_has_38_normalised_filters_of_which_one_passes_a_constant():
    filters = np.concatenate([texture.mr8_bank().real, texture.mr8_bank().imag])
    assert filters.shape == (38, 49, 49)
    np.testing.assert_allclose(np.abs(filters).sum(axis=(1, 2)), 1, atol=1e-5)
    np.testing.assert_allclose(filters.sum(axis=(1, 2)), np.arange(38) == 18, atol=1e-5)


def test_dense_and_sampled_responses_match_scipy():
    grey = PHOTO @ [0.299, 0.587, 0.114] + 1
    expected = np.array([reference_mr8(grey), reference_mr8(reference_density(grey))])
    dense = jax.jit(texture.dense_responses)(PHOTO, texture.mr8_transfers(PHOTO.shape[:2]))
    np.testing.assert_allclose(dense, expected[..., ::2, ::2], atol=1e-3)
    locations = np.array([[0, 0], [59, 73], [7, 31]])
    np.testing.assert_allclose(jax.jit(texture.responses_at)(PHOTO, locations), expected[..., *locations.T], atol=1e-3)


def test_words_are_as_good_as_scikit_learns():
    points = np.random.default_rng(0).normal(size=(4000, 8)).astype(np.float32) ** 3
    words = textons.learn_words(points.T, jax.random.key(0), 32)
    distances = cdist(points, words, "sqeuclidean")
    assert distances.min(axis=1).sum() < 1.08 * KMeans(32, n_init=1, random_state=0).fit(points).inertia_
    chosen = np.asarray(jax.jit(textons.nearest_words)(points.T, words))
    np.testing.assert_allclose(distances[np.arange(4000), chosen], distances.min(axis=1), rtol=1e-4)


def test_a_photo_gets_the_same_words_however_busy_the_other_threads_are():
    random = np.random.default_rng(0)
    photo = random.integers(0, 256, (364, 532, 3), np.uint8)
    # Words this close together make the choice between them hang on the last bits of a response.
    dictionaries = random.normal(size=(2, 128, 8)).astype(np.float32) * 1e-4
    transfers = texture.mr8_transfers(photo.shape[:2])
    maps = thread_map(lambda _: np.asarray(texton_batch(photo[None], transfers, dictionaries)).tobytes(), range(30))
    assert len(set(maps)) == 1


def test_locations_are_balanced():
    mask = np.zeros((40, 50), bool)
    assert len(textons.balanced_locations(mask, np.random.default_rng(0))) == 2000
    mask[3:6, 10:12] = True
    assert mask[*textons.balanced_locations(mask, np.random.default_rng(0)).T].sum() == 1000
