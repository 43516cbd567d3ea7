import gc
import shutil
import sys

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from safetensors.numpy import save_file

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.detection import Detector
from jshadow.devices import replicate
from jshadow.errors import UserError
from jshadow.evaluation.of_models import score_detector
from jshadow.io.fingerprints import fingerprint, matches
from jshadow.io.images import read_photo, resize
from jshadow.io.listing import find_files
from jshadow.metrics import count_pixels, pool
from jshadow.models.dinov2 import load_dinov2
from jshadow.models.saved import SHIPPED, SavedModel


def test_the_shipped_model_is_small_and_knows_its_photos():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 10**7
    model = SavedModel.open(SHIPPED)
    assert len(model.fingerprints()) + 1 == model.config["photos"] == 380 + 52 + 113  # Two share a fingerprint.


def test_a_path_an_image_an_array_and_a_turned_file_give_one_mask(detector, tmp_path):
    photo = generate_scene(0)[0]
    Image.fromarray(photo).save(path := tmp_path / "photo.png")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(photo)).save(turned := tmp_path / "turned.png", exif=exif)
    mask = detector(photo)
    assert mask.dtype == bool and mask.shape == photo.shape[:2] and mask.any()
    for source in (path, str(path), Image.open(path), turned):
        np.testing.assert_array_equal(detector(source), mask)


def test_generated_shadows_are_found(detector):
    scenes = [generate_scene(seed) for seed in range(4)]
    assert pool(count_pixels(truth, detector(photo)) for photo, truth, _ in scenes).scores()["ber"] < 4


def test_edges_follow_a_photo_far_larger_than_the_network_sees(detector):
    outline = cv2.GaussianBlur(generate_scene(0)[1].astype("f"), (0, 0), 3)
    truth = (resize(outline, (2250, 3000)) > 0.5).astype(np.uint8)
    length = np.count_nonzero(cv2.Canny(255 * truth, 1, 1))
    ground = resize(np.random.default_rng(0).normal(1, 0.08, (450, 600)).astype("f"), truth.shape)[..., None]
    photo = (ground * np.array([[190, 175, 150], [75, 78, 85]], "f")[truth]).astype(np.uint8)
    wrong = np.count_nonzero(detector(photo) != truth)
    assert wrong / length < 3  # The outline's mean offset in pixels; a decoder cell spans 27.


@pytest.mark.parametrize(("inside", "is_shadow"), [((75, 78, 85), True), ((10, 10, 10), False)])
def test_a_round_shadow_is_told_from_a_round_black_object(detector, inside, is_shadow):
    rows, columns = np.indices((192, 256))
    disc = np.hypot(rows - 96, columns - 128) < 50
    grain = np.random.default_rng(0).normal(1, 0.08, (*disc.shape, 1))
    photo = (grain * np.where(disc[..., None], inside, (190, 175, 150))).clip(0, 255).astype(np.uint8)
    assert np.mean(detector(photo) != (disc & is_shadow)) < 0.01


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (60, 60, 70), (40, 120, 50)])
def test_a_flat_colour_has_no_shadow(detector, colour):
    assert detector(np.full((192, 256, 3), colour, np.uint8)).mean() < 0.01


def test_a_photo_one_pixel_high_keeps_its_size(detector):
    assert detector(np.full((1, 300), 200, np.uint8)).shape == (1, 300)


def test_real_photos_are_scored_and_training_photos_are_recognised(detector, shared):
    counts = score_detector(detector, open_dataset(shared / "sbu/test")[::8])
    assert len(counts) == 15 and pool(counts.values()).scores()["ber"] < 5
    copies = [resize(read_photo(path), (200, 200)) for path in find_files(shared / "sbu/train/images")[::20]]
    assert matches([fingerprint(copy) for copy in copies], detector.model.fingerprints()).all()


def test_dark_things_in_real_photos_are_seldom_marked(detector, shared):
    assert np.mean([detector(path).mean() for path in find_files(shared / "shadow-free/test")]) < 0.06


def test_a_network_is_ready_before_threads_share_it(pretrained):
    """On Python 3.11, two threads that ask for one object's first `__dict__` can corrupt the heap."""
    network = Detector()._predict.network
    for shared in (network, replicate(network)):
        assert dict in map(type, gc.get_referents(shared)) or sys.version_info >= (3, 12)


def test_a_damaged_backbone_or_model_is_refused(pretrained, tmp_path):
    name = "encoder.layer.3.mlp.fc1.weight"
    save_file({**pretrained, name: np.roll(pretrained[name], 1)}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="damaged or altered copy"):
        load_dinov2(tmp_path)
    weights = shutil.copytree(SHIPPED, tmp_path / "model") / "semantic.safetensors"
    weights.write_bytes(weights.read_bytes()[:-40] + bytes(40))
    with pytest.raises(UserError, match="checksum"):
        Detector(weights.parent)
