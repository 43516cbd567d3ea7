"""Each kind of noise, on photos that the decision was not fitted on.

Half of `sbu/test` keeps this quick. The bounds lie just under what that half gives, which is less than the whole does.
"""

import numpy as np
import pytest
from PIL import Image

from benchmarks.accuracy.recovery import recovered, score
from benchmarks.data.noisy_sets import noisy_set
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import MaskValues
from jshadow.metrics import count_pixels, pool

PHOTOS = 60


@pytest.fixture(scope="module")
def scratch(shared, pretrained, tmp_path_factory):
    return tmp_path_factory.mktemp("real")


def before_and_after(kind, scratch, method="semantic", count=PHOTOS):
    examples = noisy_set("test", kind, scratch, count)
    if method == "prior":  # It runs a second network, so a part of the set must do.
        examples = [each for each in examples if 1.3 < np.divide(*Image.open(each.photo).size) < 1.35]
    return (score(examples, recovered(examples, each, scratch)) for each in ("input", method))


@pytest.mark.parametrize(
    ("kind", "method", "cut"),
    [
        ("lazy", "semantic", 0.33),
        ("strokes", "semantic", 0.3),
        ("broken", "semantic", 0.7),
        ("thresholded", "prior", 0.65),
    ],
)
def test_noise_is_cut_with_no_more_wrong_pixels(scratch, kind, method, cut):
    (ber, wrong, _), (new_ber, new_wrong, _) = before_and_after(kind, scratch, method)
    assert new_ber <= (1 - cut) * ber and new_wrong <= wrong


def test_careful_masks_are_mostly_untouched(scratch):
    _, (_, changed, untouched) = before_and_after("careful", scratch)
    assert untouched >= 80 and changed <= 0.2


@pytest.mark.parametrize(("kind", "count"), [("shifted", PHOTOS), ("twigs", 8), ("careful-twigs", 12)])
def test_thin_marks_and_an_unknown_noise_are_not_harmed(scratch, kind, count):
    (ber, *_), (new_ber, *_) = before_and_after(kind, scratch, count=count)
    assert new_ber <= ber + 0.2


def test_peoples_outlines_of_objects_are_not_harmed(shared, scratch):
    root = shared / "outlines"
    truths = [example.read_all() for example in open_dataset(root, values=MaskValues(ignore="128"))]
    examples = open_dataset(root, masks=root / "other_masks")
    before, after = (
        pool(
            count_pixels(t.mask, mask, t.ignored)
            for t, mask in zip(truths, recovered(examples, each, scratch), strict=True)
        )
        for each in ("input", "semantic")
    )
    assert after.scores()["ber"] <= before.scores()["ber"] + 0.2


def test_a_prior_does_not_count_on_its_own_training_photos(scratch, caplog):
    examples = noisy_set("train", "thresholded", scratch, 6)
    np.testing.assert_equal(*(list(recovered(examples, method, scratch)) for method in ("semantic", "prior")))
    assert "does not count on 6 photo(s)" in caplog.text
