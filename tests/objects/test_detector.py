import json
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy

from jshadow.errors import UserError
from jshadow.objects import (
    DenseHog,
    FrameBoxes,
    Settings,
    dense_hog,
    detect_objects,
    evaluate_detections,
    hog_descriptors,
    load_detector,
    overlap_ratio,
    save_detector,
    train_detector,
)
from jshadow.objects.boosting import Samples, boost
from jshadow.objects.cascade import build_cascade, score_windows
from jshadow.objects.hog import kind_channels
from jshadow.objects.pyramid import CANVAS, Octaves, Window, cut_tiles, pack_tiles, scan_scales
from jshadow.objects.sampling import Sampler
from jshadow.objects.scanning import _score_canvas
from jshadow.objects.training import _keeps_polarity

pytestmark = pytest.mark.slow


def weak_answers(weak, descriptors):
    """h_t of Eq. 6 for descriptors of shape (features, ..., length), from the definition."""
    projections = np.einsum("t...d,td->...t", descriptors, weak.weights.reshape(len(descriptors), -1))
    levels = np.floor(projections + weak.offsets).clip(0, 15).astype(int)
    return weak.confidences[np.arange(len(descriptors)), levels]


def test_boosting_finds_the_planted_descriptor_and_reports_its_own_scores():
    random = np.random.default_rng(0)
    is_object = np.arange(600) < 200
    roots = random.random((600, 5, 6, 6, 8), np.float32)
    roots[is_object, 4, 5, 0] += 0.3  # Only the II-HOG at row 2, column 0 holds this cell.
    hog = DenseHog(roots, random.uniform(0.9, 1, (600, 5, 3, 3)).astype(np.float32))
    samples = Samples(*(jnp.moveaxis(part, 0, -1) for part in hog), jnp.array(is_object), jnp.arange(600))
    weak, scores = boost(samples, kind_channels("fused"), 6, random, candidates=9)

    assert weak.positions[0].tolist() == [2, 0]
    assert weak.weights[0].any(axis=1).tolist() == [False] * 4 + [True]
    descriptors = np.asarray(hog_descriptors(hog))
    running = weak_answers(weak, np.stack([descriptors[:, y, x] for y, x in weak.positions])).cumsum(axis=1)
    np.testing.assert_allclose(scores, running[:, -1], atol=1e-4)
    losses = [np.exp(-sums[:200]).mean() / 2 + np.exp(sums[200:]).mean() / 2 for sums in running.T]
    assert (np.diff([1, *losses]) < 0).all()


@pytest.mark.parametrize("rejection", [-np.inf, -6.0, -2.0, -0.3])  # From never shortlisting to doing so at once.
def test_cascade_equals_equation_6_at_every_window(detector, scenes, rejection):
    hog = dense_hog(scenes(2, 1, (282, 302)).frames[0], "fused", detector.angle, detector.signed)
    rows, columns = np.subtract(hog.roots.shape[1:3], detector.window.cells[::-1]) + 1
    wanted = np.zeros(hog.roots.shape[1:3], bool)
    wanted[:rows, :columns] = True
    scores = np.asarray(score_windows(hog, wanted, build_cascade(detector.weak, rejection)))

    descriptors = np.asarray(hog_descriptors(hog))
    shifted = np.stack([descriptors[y : y + rows, x : x + columns] for y, x in detector.weak.positions])
    running = weak_answers(detector.weak, shifted).cumsum(axis=-1)
    expected = np.where((running < rejection).any(axis=-1), -np.inf, running[..., -1])
    assert np.isfinite(expected).any()
    assert np.isneginf(scores[~wanted]).all()
    # Rounding may tip a projection over the edge of a bin.
    assert (~np.isclose(scores[:rows, :columns], expected, atol=1e-3)).sum() <= 2


def test_every_window_lies_in_one_tile_and_tiles_do_not_touch():
    window, size = Window.for_aspect(0.4), (1500, 700)
    columns, rows = window.cells
    tiles = [tile for scale in scan_scales(size, window, 70) for tile in cut_tiles(0, size, scale, window)]
    canvases = pack_tiles(tiles)
    assert sorted(tile for canvas in canvases for tile, _, _ in canvas) == sorted(tiles)
    for canvas in canvases:
        used = np.zeros((CANVAS + 1, CANVAS + 1), int)
        for tile, column, row in canvas:
            used[row : row + tile.rows + 1, column : column + tile.columns + 1] += 1
        assert used.sum() == sum((tile.rows + 1) * (tile.columns + 1) for tile, _, _ in canvas)
        assert used.max() == 1
    largest = [tile for tile in tiles if tile.scale == tiles[0].scale]
    starts = np.zeros(
        (largest[-1].top + largest[-1].rows - rows + 1, largest[-1].left + largest[-1].columns - columns + 1)
    )
    for tile in largest:
        starts[tile.top :, tile.left :][: tile.rows - rows + 1, : tile.columns - columns + 1] += 1
    assert (starts == 1).all()


@pytest.mark.parametrize("scale", [2.0, 0.7, 0.2])
def test_a_view_is_centred_where_it_is_asked_to_be(scale):
    frame = np.zeros((201, 303, 3), np.uint8)
    frame[80:120, 130:190] = 255
    weights = Octaves.of(frame, scale).view(np.array([160, 100]), scale, (40, 30))[..., 0] / 255
    centroid = [(weights * axis).sum() / weights.sum() for axis in np.indices(weights.shape)]
    np.testing.assert_allclose(centroid, (np.array(weights.shape) - 1) / 2, atol=0.1)
    assert weights.sum() == pytest.approx(40 * 60 * scale**2, rel=0.03)


def test_finds_unseen_objects(detector, scenes):
    frames, truth = scenes(1, 12)
    found = list(detect_objects(detector, frames))
    assert evaluate_detections(found, truth).eer == 100
    overlaps = [overlap_ratio(f.boxes[:1], t.boxes).item() for f, t in zip(found, truth, strict=True) if len(t.boxes)]
    assert np.mean(overlaps) > 0.8


def test_mined_background_fools_the_detector_more_than_random_background(detector, scenes):
    frames, truth = scenes(3, 12)
    sampler = Sampler([Octaves.of(f, 2) for f in frames], truth, detector.window, 40, 0, np.random.default_rng(0))
    lenient = replace(detector, rejection=-np.inf)
    crops = np.vstack([sampler.hard_background(lenient, 20).pixels, sampler.random_background(80).pixels])
    descriptors = np.asarray(hog_descriptors(dense_hog(crops, "fused", detector.angle, detector.signed)))
    scores = weak_answers(detector.weak, np.stack([descriptors[:, y, x] for y, x in detector.weak.positions])).sum(1)
    assert scores[:20].mean() > scores[20:].mean() + scores[20:].std() / 2


def test_frames_of_any_size_share_one_program(detector, scenes):
    (small,), (truth,) = scenes(1, 1)
    next(detect_objects(detector, [small]))
    programs = _score_canvas._cache_size()
    large = np.pad(small, ((400, 30), (430, 70), (0, 0)), mode="edge")  # Larger than a canvas.
    found = list(detect_objects(detector.first(19), [large, small[:1], np.zeros((90, 70), np.uint8)]))
    assert overlap_ratio(found[0].boxes[:1], truth.boxes + np.array([430, 400] * 2)) > 0.7
    assert [len(frame.scores) for frame in found[1:]] == [0, 0]
    assert _score_canvas._cache_size() == programs


def test_given_heights_replace_the_learned_ones(detector, scenes):
    (frame,), (truth,) = scenes(1, 1)
    (found,) = detect_objects(detector, [frame[::2, ::2]], min_height=20, max_height=35)
    assert overlap_ratio(found.boxes[:1], truth.boxes / 2) > 0.6
    with pytest.raises(UserError, match="megapixels"):
        list(detect_objects(detector, [frame], min_height=0.1))


def test_a_saved_model_detects_the_same(detector, scenes, project):
    frames = scenes(1, 2).frames
    loaded = load_detector(project / "model")
    np.testing.assert_equal(list(detect_objects(loaded, frames)), list(detect_objects(detector, frames)))


def test_every_kernel_lowers_for_cuda(scenes, cuda_programs):
    train_detector(*scenes(0, 18), Settings(features=20, samples=100))
    assert {"dense_hog", "_score_canvas"} < set(cuda_programs)


def test_opens_the_stored_model_of_version_1(scenes):
    frames, truth = scenes(1, 6)
    stored = load_detector(Path(__file__).with_name("rings-v1.safetensors"))
    assert evaluate_detections(detect_objects(stored, frames), truth).eer == 100


def test_refuses_damaged_and_newer_models(detector, project, tmp_path):
    (tmp_path / "cut").write_bytes((project / "model").read_bytes()[:-9])
    safetensors.numpy.save_file({"x": np.ones(1)}, tmp_path / "other")
    safetensors.numpy.save_file({}, tmp_path / "newer", {"jshadow-objects": json.dumps({"version": 3})})
    outside = detector.weak._replace(positions=detector.weak.positions + 99)
    save_detector(tmp_path / "outside", replace(detector, weak=outside))
    for name, message in {"cut": "damaged", "other": "not a model", "newer": "version 3", "outside": "range"}.items():
        with pytest.raises(UserError, match=f"{name}: .*{message}"):
            load_detector(tmp_path / name)


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([], "no boxes"),
        ([0.1, 0.1, 0.5, 0.5], "at least 8 pixels"),
        ([0, 0, 5, 99], "times"),
        ([9, 9, 5, 5], "positive"),
    ],
)
def test_refuses_boxes_that_it_cannot_learn_from(boxes, message):
    with pytest.raises(UserError, match=message):
        train_detector([np.zeros((99, 99))], [FrameBoxes(np.reshape(boxes, (-1, 4)))], Settings())


def test_objects_get_signed_bins_only_if_they_agree_on_which_side_is_bright(scenes):
    rings = np.array(scenes(0, 1, (66, 66)).frames * 100)
    assert _keeps_polarity(rings)
    rings[::2] = 255 - rings[::2]
    assert not _keeps_polarity(rings)
