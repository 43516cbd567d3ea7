"""The default method with its real networks, on generated photos that all look like one scene."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.io.images import write_png
from jshadow.recovery import recover_masks
from jshadow.training.photos import load_photos

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pretrained")]

PHOTOS, TRUTHS, LAZY = zip(*(generate_scene(n, (96, 128) if n % 2 else (128, 96)) for n in range(20)), strict=True)
FAULTS = {
    "inverted": lambda mask: ~mask,
    "mirrored": np.fliplr,
    "upside down": np.flipud,
    "empty": np.zeros_like,
    "another photo's": lambda mask: np.roll(mask, (40, 50), (0, 1)),
}
BROKEN = [spoil(truth) for spoil, truth in zip(FAULTS.values(), TRUTHS, strict=False)]


def write(folder, planes):
    for number, plane in enumerate(planes):
        write_png(folder / f"{number:02}.png", plane * np.uint8(255) if plane.dtype == bool else plane)


def read(folder):
    return [np.array(Image.open(path)) for path in sorted(folder.iterdir())]


def errors(masks, truths=TRUTHS):
    return np.array([np.mean((mask > 0) != truth) for mask, truth in zip(masks, truths, strict=False)])


@pytest.fixture
def recover(run_cli, tmp_path):
    def run(masks, *options, photos=PHOTOS):
        write(tmp_path / "images", photos)
        write(tmp_path / "masks", masks)
        outcome = run_cli("recover", tmp_path, "--out", tmp_path / "out", *options)
        assert outcome.status == 0, outcome.stderr
        with (tmp_path / "out/changes.csv").open(encoding="utf-8") as file:
            return outcome.stderr, list(csv.DictReader(file)), json.loads((tmp_path / "out/summary.json").read_text())

    return run


def test_broken_masks_are_put_right_or_listed_first_and_missing_ones_filled(recover, tmp_path):
    _, rows, summary = recover([*BROKEN, *TRUTHS[5:19]], "--unlabelled", "fill")
    assert list(summary["broken"].values()) == list(FAULTS) and summary["filled"] == ["19"]
    assert rows[0]["cause"] == "another photo's"
    masks = read(tmp_path / "out/masks")
    np.testing.assert_array_equal(masks[4] > 0, BROKEN[4])
    assert np.delete(errors(masks), 4).max() < 0.03

    probabilities = read(tmp_path / "out/probabilities")
    assert len(probabilities) == 20 and len(np.unique(probabilities[3])) > 20
    np.testing.assert_array_equal(
        load_photos(open_dataset(tmp_path / "out"), 128).labelled[3][..., 3], probabilities[3]
    )


def test_budgets_bind_a_mask_that_would_be_turned_back(recover, tmp_path):
    assert "A budget was reached" in recover([BROKEN[0], *TRUTHS[1:8]], "--alpha", 1, "--beta", 1, photos=PHOTOS[:8])[0]
    np.testing.assert_array_equal(read(tmp_path / "out/masks")[0] > 0, BROKEN[0])


def test_one_scene_is_mended_and_its_errors_are_estimated():
    result = recover_masks(PHOTOS, LAZY)
    assert len(result.clusters) > 1 and errors(result.masks).mean() < 0.4 * errors(LAZY).mean()
    assert np.corrcoef(result.error_before, errors(LAZY))[0, 1] > 0.8
    assert np.mean(result.error_after) < np.mean(result.error_before)


@pytest.mark.parametrize("value", [False, True])
def test_a_set_of_empty_or_of_full_masks_is_not_judged_and_every_output_says_so(recover, tmp_path, value):
    told, rows, summary = recover([np.full(each.shape, value) for each in TRUTHS[:4]], photos=PHOTOS[:4])
    assert "not judged" in told and "explain only 0%" in summary["abstention"]
    assert "not judged" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(row["status"] != "applied" and not row["error_before"] for row in rows)
    assert all((mask == 255 * value).all() for mask in read(tmp_path / "out/masks"))


def test_a_folder_of_predictions_lets_a_single_photo_be_judged(recover, tmp_path):
    number = int(errors(LAZY).argmax())
    photos, masks, truths = ([each[number]] for each in (PHOTOS, LAZY, TRUTHS))
    assert recover(masks, photos=photos)[2]["abstention"]
    write(tmp_path / "predicted", truths)
    assert not recover(masks, "--prior", tmp_path / "predicted", photos=photos)[2]["abstention"]
    [mask] = read(tmp_path / "out/masks")
    assert errors([mask], truths) < 0.5 * errors(masks, truths)
    np.testing.assert_array_equal(recover_masks(photos, masks, prior=truths).masks[0], mask > 0)
