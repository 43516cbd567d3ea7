"""Each kind of noise, on photos that the refiner was not fitted on.

Where a bound is loose, the manual's results say what is not yet met.
"""

import numpy as np
import pytest

from benchmarks.accuracy.recovery import generated_set, joined, noisy_set, real_set, recover
from benchmarks.data.noisy_sets import read_mask
from jshadow.io.images import read_photo
from jshadow.recovery import recover_masks

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scratch(shared, pretrained, tmp_path_factory):
    return tmp_path_factory.mktemp("real")


@pytest.fixture(scope="module")
def lazy(scratch):
    return recover(noisy_set("test", "lazy", scratch), scratch)


def test_lazy_masks_are_mended_and_their_errors_estimated(lazy):
    before, after = lazy.rates()
    assert (after <= [0.55, 0.75] * before).all()
    assert "another photo's" not in lazy.causes and lazy.iou_losses().max() < 0.5
    np.testing.assert_allclose(lazy.estimates.mean(axis=0), lazy.errors().mean(axis=0), rtol=0.25)


def test_correcting_half_of_a_set_does_not_undo_the_repairs_of_the_rest(scratch, lazy):
    examples = noisy_set("test", "lazy", scratch)
    examples[::2] = [each._replace(mask=each.truth) for each in examples[::2]]
    rest = recover(examples, scratch, trusted=range(0, len(examples), 2)).of(np.s_[1::2])
    assert (rest.rates()[1] <= 1.03 * lazy.of(np.s_[1::2]).rates()[1]).all()


@pytest.mark.parametrize(
    ("kind", "method", "cut"),
    [
        ("shifted", "semantic", 0.5),
        ("broken", "semantic", 0.75),
        ("strokes", "semantic", 0.4),
        ("thresholded", "prior", 0.5),
    ],
)
def test_other_noise_is_cut_with_no_more_wrong_pixels(scratch, kind, method, cut):
    before, after = recover(noisy_set("test", kind, scratch), scratch, method).rates()
    assert (after <= [1 - cut, 1] * before).all()


def test_careful_masks_are_mostly_untouched(scratch):
    outcome = recover(noisy_set("test", "careful", scratch), scratch)
    assert outcome.is_untouched.mean() >= 0.9 and outcome.rates()[1, 1] <= 0.1
    assert "another photo's" not in outcome.causes and outcome.iou_losses().max() < 0.1


def test_small_careful_sets_ruin_no_mask(scratch):
    examples = noisy_set("test", "careful", scratch)
    assert joined([recover(examples[start::15], scratch) for start in range(15)]).iou_losses().max() < 0.2


@pytest.mark.parametrize("name", ["twigs", "rims", "lines", "cells", "outlines"])
def test_thin_marks_faint_rims_and_peoples_outlines_are_not_harmed(shared, scratch, name):
    examples = {
        "twigs": lambda: noisy_set("test", "careful-twigs", scratch, 12),
        "cells": lambda: real_set(shared / "classes/cells/fluorescence", "crowd_masks"),
        "outlines": lambda: real_set(shared / "outlines", "other_masks"),
    }.get(name, lambda: generated_set(name, 1000, scratch, 8))()
    before, after = recover(examples, scratch).rates()[:, 0]
    assert after <= before + 0.2


def test_a_prior_does_not_count_on_its_own_training_photos(scratch, caplog):
    examples = noisy_set("train", "thresholded", scratch, 6)
    photos, masks = [read_photo(each.photo) for each in examples], [read_mask(each.mask) for each in examples]
    np.testing.assert_equal(*(recover_masks(photos, masks, prior=prior).masks for prior in (None, "shipped")))
    assert "does not count on 6 photo(s)" in caplog.text
