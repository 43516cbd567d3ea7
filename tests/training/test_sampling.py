import cv2
import numpy as np
import pytest

from jshadow.data.sample import generate_scene
from jshadow.io.fingerprints import fingerprint
from jshadow.io.images import resize
from jshadow.training import augmentation, sampling, simulation
from jshadow.training.photos import hold_out


def draws(sampler, count):
    return [sampler(index, 0, np.random.default_rng(index)) for index in range(count)]


def labelled(seed, shape):
    photo, mask, _ = generate_scene(seed, shape)
    return np.dstack([photo, mask * np.uint8(255)])


def test_patches_lie_anywhere_on_edges_and_in_shadow_in_the_papers_shares():
    photo = np.zeros((250, 250, 6), np.uint8)  # RGB, each pixel's row and column, and the mask.
    photo[40:60, 40:60, :3] = 255
    photo[..., 3], photo[..., 4] = np.indices((250, 250))
    photo[180:190, 180:190, 5] = 255
    patches = draws(sampling.patch_sampler([photo]), 400)
    centres = tuple(np.array([patch[..., 3:5].min(axis=(0, 1)) + 16 for patch in patches]).T)
    on_edge, in_shadow = cv2.Canny(photo[..., 0].copy(), 100, 200)[centres] > 0, photo[..., 5][centres] > 0
    assert on_edge.mean() == pytest.approx(0.5, abs=0.01)
    assert in_shadow.mean() == pytest.approx(0.25, abs=0.01)
    assert np.ptp(centres[0][~on_edge & ~in_shadow]) > 180
    orientations = {np.sign(p[[0, 1], [1, 0], 3:5].astype(int) - p[0, 0, 3:5]).tobytes() for p in patches}
    assert len(orientations) == 8


def test_the_fcn_sees_six_scales_and_both_flips():
    photo = np.zeros((240, 240, 4), np.uint8)
    photo[..., 0] = np.arange(240)
    slopes = [np.polyfit(range(len(c)), c[0, :, 0], 1)[0] for c in draws(sampling.fcn_sampler([photo], 240), 60)]
    assert set(np.round(1 / np.array(slopes), 1)) == {sign * s / 10 for s in range(5, 11) for sign in (1, -1)}


@pytest.mark.parametrize("shape", [(1, 64), (64, 20)])
def test_narrow_photos_without_edges_or_shadow_are_sampled(shape):
    photos = [np.zeros((*shape, 4), np.uint8)]
    for sampler in (
        sampling.patch_sampler(photos),
        sampling.fcn_sampler(photos, 48),
        augmentation.semantic_sampler(photos, 48, 32),
    ):
        assert {crop.shape for crop in draws(sampler, 60)} == {(32, 32, 4)}


def test_augmented_masks_still_mark_the_darker_pixels():
    crops = draws(augmentation.semantic_sampler([labelled(seed, (96, 128)) for seed in range(4)], 96, 64), 200)
    mixed = [crop for crop in crops if 0.1 < (crop[..., 3] > 127).mean() < 0.9]
    darker = [c[c[..., 3] > 127, :3].mean() < c[c[..., 3] < 127, :3].mean() for c in mixed]
    assert len(mixed) > 100 and np.mean(darker) > 0.95
    assert any(not crop[..., 3].any() for crop in crops)


def test_added_shadows_are_labelled_and_added_objects_are_not():
    random, lit = (np.random.default_rng(0), np.dstack([np.full((64, 64, 3), 200), np.zeros((64, 64))]).astype("f"))
    shape = np.zeros((64, 64), "f")
    shape[:, 32:] = 255
    shaded = simulation.cast_shadow(lit, shape, 0.7, random)
    assert (shaded[..., 3] == shape).all() and shaded[0, -1, 1] < 175 and shaded[0, 0, 1] == pytest.approx(200)
    assert not simulation.cast_shadow(lit / 10, shape, 0.7, random)[..., 3].any()  # Nobody could see it on black.
    covered = simulation.add_black_object(np.full_like(lit, 255), lit, random)
    red, label = covered[..., 0], covered[..., 3]
    black = red.min()
    assert black < 60
    np.testing.assert_allclose(label, 255 * (red - black) / (255 - black), atol=0.01)  # It fades with the soft rim.


def test_copies_of_a_photo_stay_on_one_side_of_the_split():
    photos = [generate_scene(seed, (96, 128))[0] for seed in range(10)]
    marks = [fingerprint(photo) for photo in photos + [resize(photo, (72, 96)) for photo in photos]]
    held = hold_out(marks, 0.2, seed=0)
    assert held[:10] == held[10:] and 0 < sum(held) <= 8
    assert hold_out(marks[:1], 0.5, seed=0) == [False]


def test_the_channel_of_unlabelled_pixels_moves_with_the_photo():
    photo = np.zeros((96, 128, 5), np.uint8)
    photo[:, :64, 0] = photo[:, :64, 3] = 255
    for sampler in (sampling.patch_sampler([photo]), sampling.fcn_sampler([photo], 96)):
        for crop in draws(sampler, 12):
            assert np.abs(crop[..., 0].astype(int) - crop[..., 3]).max() <= 1 and not crop[..., 4].any()
    crops = draws(augmentation.semantic_sampler([photo], 96, 64), 100)
    assert {crop.shape for crop in crops} == {(64, 64, 5)} and 0.3 < np.mean(crops, axis=(0, 1, 2))[3] / 255 < 0.6
