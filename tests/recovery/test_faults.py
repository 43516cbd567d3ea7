"""Masks that are wrong as a whole or missing, from `recover` to `train`, on generated photos."""

import csv
import json

import numpy as np
import pytest

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import read_mask, write_mask
from jshadow.formats.masks.raw import read_raw
from jshadow.io.images import write_png
from jshadow.training.photos import load_photos

SCENES = [generate_scene(seed, (96, 128) if seed % 2 else (128, 96)) for seed in range(20)]
FAULTS = {
    "inverted": lambda mask: ~mask,
    "mirrored": np.fliplr,
    "upside down": np.flipud,
    "another photo's": lambda mask: np.roll(mask, (40, 50), (0, 1)),
    "empty": np.zeros_like,
}
UNLABELLED = 19


@pytest.fixture
def recover(run_cli, backbone, tmp_path, monkeypatch):
    for number, (photo, truth, _) in enumerate(SCENES):
        write_png(tmp_path / f"images/{number:02}.png", photo)
        if number != UNLABELLED:
            write_mask(tmp_path / f"masks/{number:02}.png", [*FAULTS.values(), np.copy][min(number, 5)](truth).copy())
    # Under random weights all photos look like one scene.
    monkeypatch.setattr(
        "jshadow.recovery.semantic.consulted.find_scenes", lambda signatures, *_: np.arange(len(signatures))
    )
    return lambda *options: run_cli("recover", tmp_path, "--out", tmp_path / "out", "--backbone", backbone, *options)


def test_broken_masks_are_listed_and_replaced_and_missing_ones_filled(recover, tmp_path):
    out = tmp_path / "out"
    assert "--unlabelled skip" in recover().stderr
    outcome = recover("--unlabelled", "fill")
    assert outcome.status == 0 and "5 mask(s) look wrong as a whole" in outcome.stderr
    summary = json.loads((out / "summary.json").read_text())
    assert list(summary["broken"].values()) == list(FAULTS) and summary["filled"] == [str(UNLABELLED)]
    with (out / "changes.csv").open(encoding="utf-8-sig") as file:
        assert {row["cause"] for row in csv.DictReader(file)} == {"", "unlabelled", *FAULTS}
    errors = [
        np.mean(read_mask(out / f"masks/{number:02}.png") != truth) for number, (_, truth, _) in enumerate(SCENES)
    ]
    assert errors[:3] == [0, 0, 0] and max(errors) < 0.03

    assert "A budget was reached" in recover("--unlabelled", "skip", "--alpha", 1, "--beta", 1).stderr
    np.testing.assert_array_equal(read_mask(out / "masks/00.png"), ~SCENES[0][1])
    assert not (out / f"masks/{UNLABELLED}.png").exists()


def test_training_takes_the_folder_and_learns_from_probabilities_but_for_edits(recover, tmp_path):
    out = tmp_path / "out"
    assert recover("--unlabelled", "skip").status == 0
    write_mask(out / "masks/04.png", edited := np.eye(128, 96, dtype=bool))
    labelled = load_photos(open_dataset(out), 128).labelled
    assert len(labelled) == 19
    np.testing.assert_array_equal(labelled[4][..., 3], 255 * edited)
    np.testing.assert_array_equal(labelled[3][..., 3], soft := read_raw(out / "probabilities/03.png").pixels)
    assert len(np.unique(soft)) > 20
