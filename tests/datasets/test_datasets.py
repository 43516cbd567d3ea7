import csv
import json
import unicodedata
from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.datasets.predictions import open_predictions
from jshadow.errors import UserError
from jshadow.formats.masks import write_mask
from jshadow.io.images import resize, write_png
from jshadow.io.outputs import atomic_path, lock_folder

PHOTO, MASK, LAZY = generate_scene(0, (48, 64))


def write(root, photos, masks):
    for name in photos:
        write_png(root / name, PHOTO)
    for name in masks:
        write_mask(root / name, MASK)


@pytest.mark.parametrize(("photos", "masks"), [("images", "masks"), ("ShadowImages", "ShadowMasks"), ("t_A", "t_B")])
def test_layouts_pair_by_stem(tmp_path, photos, masks):
    pairs = {"a": "a_mask", "a-1": "a-1", "b.c": "b.c", "sub/a": "sub/a", "影 é": unicodedata.normalize("NFD", "影 é")}
    write(tmp_path, [f"{photos}/{name}.PNG" for name in pairs], [f"{masks}/{name}.png" for name in pairs.values()])
    for stray in (".DS_Store", "._a.png", "Thumbs.db", "a.mat", "a.csv"):
        (tmp_path / photos / stray).write_text("stray")
    examples = open_dataset(tmp_path)
    assert {e.name: e.mask.relative_to(tmp_path / masks).as_posix()[:-4] for e in examples} == pairs


def test_linked_folders_are_read_and_all_else_is_counted(tmp_path, caplog):
    write(tmp_path, ["images/a.png", "elsewhere/b.png"], ["masks/a.png", "masks/day/b.png", "masks/spare.png"])
    (tmp_path / "images/day").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path)
    for stray in ("c.cr2", "d.cr2", ".e.png", ".DS_Store"):
        (tmp_path / "images" / stray).write_text("stray")
    assert [example.name for example in open_dataset(tmp_path)] == ["a", "day/b"]
    assert "passed over 4 other file(s) (2 .cr2, 1 hidden, 1 link" in caplog.text
    assert "Passed over 1 mask(s)" in caplog.text


@pytest.mark.parametrize(
    ("photo", "mask", "is_pair"),
    [("day1/1", "day2/1", False), ("day1/1", "1", True), ("day1/img/1", "day1/gt/1", True), ("a/x/1", "b/x/1", False)],
)
def test_a_stem_pairs_only_where_the_folders_agree(tmp_path, photo, mask, is_pair):
    write(tmp_path, [f"images/{photo}.png"], [f"masks/{mask}.png"])
    with nullcontext() if is_pair else pytest.raises(UserError, match="has no mask"):
        assert len(open_dataset(tmp_path)) == 1


def test_photos_and_masks_in_one_folder(tmp_path):
    write(tmp_path, ["a.png", "b.jpg"], ["a_mask.png", "b_mask.png"])
    examples = open_dataset(images=tmp_path, masks=tmp_path)
    assert [(e.photo.name, e.mask.name) for e in examples] == [("a.png", "a_mask.png"), ("b.jpg", "b_mask.png")]


@pytest.mark.parametrize("gives_photos", [False, True])
def test_evaluate_takes_no_photo_for_a_mask(tmp_path, run_cli, gives_photos):
    write(tmp_path, ["set/a.jpg"], ["set/a_mask.png", "pred/a.png"])
    photos = ("--images", tmp_path / "set") * gives_photos
    scores = json.loads(
        run_cli("evaluate", *photos, "--masks", tmp_path / "set", "--pred", tmp_path / "pred", "--json")[1]
    )
    assert (scores["ber"], scores["images"]) == (0, 1)


@pytest.mark.parametrize(
    ("name", "stored"),
    [("a.npy", lambda p: np.log(p / (1 - p))), ("a.npy", lambda p: p), ("a.png", lambda p: np.uint8(255 * p))],
)
def test_predictions_are_read_as_probabilities_on_their_photo(tmp_path, name, stored):
    write(tmp_path, ["images/a.png"], ["masks/a.png"])
    ramp = np.linspace(0.01, 0.99, 64)
    (tmp_path / "pred").mkdir()
    with pytest.raises(UserError, match=r"a\.png: has no prediction"):
        open_predictions(tmp_path / "pred", open_dataset(tmp_path))
    (np.save if name == "a.npy" else write_png)(tmp_path / "pred" / name, stored(np.tile(ramp, (64, 1))))
    (read,) = open_predictions(tmp_path / "pred", open_dataset(tmp_path))
    np.testing.assert_allclose(read(), np.tile(ramp, (48, 1)), atol=0.005)
    np.testing.assert_array_equal(open_predictions(tmp_path / "masks", open_dataset(tmp_path))[0](), MASK)


def test_all_bad_files_are_named_at_once(tmp_path):
    photos = [f"images/{name}" for name in ("lonely.png", "twin.png", "twin.jpg", "junk.png", "tall.png")]
    write(tmp_path, photos, ["masks/twin.png", "masks/junk.png"])
    (tmp_path / "images/junk.png").write_text("not a picture")
    write_mask(tmp_path / "masks/tall.png", MASK.T)
    with pytest.raises(UserError) as raised:
        open_dataset(tmp_path)
    for cause in ("lonely.png: has no mask", "twin.png: have the same stem", "junk.png: not a", "tall.png: is 48×64"):
        assert cause in str(raised.value)


def test_resized_and_inverted_masks_are_pointed_out(tmp_path, caplog):
    write(tmp_path, ["images/a.png"], [])
    write_mask(tmp_path / "masks/a.png", ~resize(MASK, (96, 128)))
    (example,) = open_dataset(tmp_path)
    resized, inverted = caplog.messages
    assert "Resized 1" in resized
    assert "inverted" in inverted
    np.testing.assert_array_equal(example.read()[1], ~MASK)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(UserError, match="No space"), atomic_path(tmp_path / "a.txt") as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with lock_folder(tmp_path), pytest.raises(UserError, match="another run"), lock_folder(tmp_path):
        pass


def test_evaluate_pools_pixels_and_needs_every_prediction(tmp_path, run_cli):
    scenes = {"=cmd": generate_scene(1, (48, 64)), "b": generate_scene(2, (90, 30))}
    for name, (_, truth, _) in scenes.items():
        write_mask(tmp_path / f"truth/{name}.png", truth)
        write_mask(tmp_path / f"pred/{name}.png", np.roll(truth, 3, axis=0))
    command = ("evaluate", "--masks", tmp_path / "truth", "--pred", tmp_path / "pred", "--json")
    scores = json.loads(run_cli(*command, "--csv", tmp_path / "each.csv").stdout)
    truth, predicted = (np.concatenate([np.roll(s[1], k, axis=0).ravel() for s in scenes.values()]) for k in (0, 3))
    assert scores["ber"] == pytest.approx(100 - 100 * balanced_accuracy_score(truth, predicted))
    assert scores["accuracy"] == pytest.approx(100 * accuracy_score(truth, predicted))
    assert scores["images"] == 2
    with (tmp_path / "each.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=cmd", "b"]
    assert run_cli(*command, "--csv", tmp_path / "pred/b.png").status == 2

    (tmp_path / "pred/b.png").unlink()
    outcome = run_cli(*command)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "b.png: has no prediction" in outcome.stderr


@pytest.mark.slow
def test_the_published_figures_of_the_lazy_masks(shared, run_cli):
    scores = json.loads(
        run_cli("evaluate", shared / "sbu/test", "--pred", shared / "sbu/test/lazy_masks", "--json").stdout
    )
    assert [round(scores[name], 2) for name in ("ber", "shadow_error", "non_shadow_error")] == [4.61, 8.40, 0.83]
