import json
import shutil
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

from jshadow.data.sample import generate_scene, write_sample, write_video
from jshadow.datasets.api import open_dataset
from jshadow.formats.masks import read_mask
from jshadow.io.fingerprints import fingerprint
from jshadow.io.images import read_photo, resize, write_jpeg, write_png
from jshadow.io.video import read_frames, read_timed_frames
from jshadow.models.saved import SHIPPED


def pixels(path):
    return np.asarray(Image.open(path))


def visible_files(folder):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("[!.]*")
        if path.is_file() and ".jshadow" not in path.parts
    }


@pytest.fixture
def photos(tmp_path):
    write_png(tmp_path / "photos/a.png", generate_scene(0)[0])
    write_jpeg(tmp_path / "photos/trip/b.v2.JPG", generate_scene(1)[0])
    return tmp_path / "photos"


def test_a_bad_file_is_reported_and_the_rest_are_done(run_cli, detector, photos, tmp_path):
    (photos / "0 broken.jpg").write_text("not a photo")
    out = tmp_path / "out"
    outcome = run_cli("detect", photos, tmp_path / "absent.jpg", "--out", out, "--probabilities", "--overlays")
    assert outcome.status == 2 and "0 broken.jpg: not a readable" in outcome.stderr
    assert "absent.jpg: no such file" in outcome.stderr
    patterns = ("{}.png", "probabilities/{}.png", "overlays/{}.jpg")
    assert visible_files(out) == {pattern.format(name) for pattern in patterns for name in ("a", "trip/b.v2")}
    mask = detector(photos / "a.png")
    np.testing.assert_array_equal(pixels(out / "a.png"), 255 * mask)
    np.testing.assert_array_equal(pixels(out / "probabilities/a.png") > 127, mask)
    change = np.abs(pixels(out / "overlays/a.jpg").astype(int) - pixels(photos / "a.png")).mean(axis=2)
    assert change[mask].mean() > 30 > 8 > change[~mask].mean()


def test_inputs_with_one_stem_get_masks_of_their_own(run_cli, detector, tmp_path):
    names = {"x/a.png": "a.png.png", "x/A.jpg": "A.jpg.png", "y/a.png": "a.png-2.png"}
    for seed, name in enumerate(names):
        write_png(tmp_path / name, generate_scene(seed)[0])
    outcome = run_cli("detect", tmp_path / "x", tmp_path / "y/a.png", "--out", out := tmp_path / "out")
    assert outcome.status == 0 and visible_files(out) == set(names.values())
    for name, mask in names.items():
        assert mask in outcome.stderr
        np.testing.assert_array_equal(read_mask(out / mask), detector(tmp_path / name))


def test_only_its_own_results_are_replaced(run_cli, photos, tmp_path):
    for out in (photos, photos / "trip", tmp_path):
        outcome = run_cli("detect", photos, "--out", out, "--overwrite")
        assert outcome.status == 2 and "overwrite the input" in outcome.stderr
    write_png(drawn := tmp_path / "drawn/a.png", np.zeros((2, 2), np.uint8))
    assert "exists already" in run_cli("detect", photos, "--out", drawn.parent).stderr
    assert pixels(drawn).shape == (2, 2)
    assert run_cli("detect", photos, "--out", drawn.parent, "--overwrite").status == 0
    assert [pixels(path).shape for path in drawn.parent.glob(".jshadow/replaced/*/a.png")] == [(2, 2)]
    for _ in range(2):
        assert run_cli("detect", photos, "--out", photos / "masks").status == 0
        assert visible_files(photos / "masks") == {"a.png", "trip/b.v2.png"}


def test_corrections_are_kept_and_another_folders_photo_is_refused(run_cli, photos, tmp_path):
    out = tmp_path / "out"
    assert run_cli("detect", photos, "--out", out, "--overlays").status == 0
    shutil.copy(out / "trip/b.v2.png", out / "a.png")
    corrected, overlay = (out / "a.png").read_bytes(), (out / "overlays/trip/b.v2.jpg").read_bytes()
    write_jpeg(photos / "trip/b.v2.JPG", generate_scene(7)[0])
    outcome = run_cli("detect", photos, "--out", out)
    assert outcome.status == 0 and "Kept 1 edited" in outcome.stderr
    assert (out / "a.png").read_bytes() == corrected != (out / "trip/b.v2.png").read_bytes()
    assert (out / "overlays/trip/b.v2.jpg").read_bytes() != overlay  # It follows its mask.

    assert run_cli("detect", photos.rename(tmp_path / "moved"), "--out", out).status == 0
    write_jpeg(tmp_path / "other/trip/b.v2.JPG", generate_scene(8)[0])
    outcome = run_cli("detect", tmp_path / "other", "--out", out)
    assert outcome.status == 2 and f"was made from {tmp_path / 'moved/trip/b.v2.JPG'}" in outcome.stderr


def test_a_faint_probability_map_is_no_mask(run_cli, predict_with, photos, tmp_path):
    faint = (np.indices((192, 256)).sum(axis=0) % 2 / 255).astype(np.float32)
    predict_with(lambda photo: faint)
    assert run_cli("detect", photos / "a.png", "--out", out := tmp_path / "out", "--probabilities").status == 0
    assert set(np.unique(pixels(out / "probabilities/a.png"))) == {0, 1}
    assert json.loads(run_cli("evaluate", "--masks", out, "--pred", out / "probabilities", "--json").stdout)["ber"] == 0


def test_a_very_wide_overlay_shrinks_and_lack_of_memory_is_named(run_cli, predict_with, photos, tmp_path):
    def predict(photo):
        return np.ones((1, 1), np.float32) if photo.shape[1] > 256 else np.empty(2**60, np.uint8)

    write_png(photos / "wide.png", np.zeros((2, 66_000, 3), np.uint8))
    predict_with(predict)
    outcome = run_cli("detect", photos, "--out", out := tmp_path / "out", "--overlays")
    assert outcome.status == 2 and "a.png: out of memory" in outcome.stderr
    assert pixels(out / "wide.png").shape == (2, 66_000) and pixels(out / "overlays/wide.jpg").shape[1] == 65_500


def test_a_video_gives_a_mask_a_frame_and_an_overlay_video(run_cli, detector, tmp_path):
    write_video(video := tmp_path / "in/walk.mp4", (generate_scene(seed)[0] for seed in range(3)), 10)
    out = tmp_path / "out"
    assert run_cli("detect", video.parent, "--out", out, "--overlays").status == 0
    frames = zip(read_frames(video), read_frames(out / "overlays/walk.mp4"), strict=True)
    for number, (frame, tinted) in enumerate(frames, start=1):
        mask = read_mask(out / f"walk/{number:06}.png")
        np.testing.assert_array_equal(mask, detector(frame))
        assert tinted[mask, 0].mean() > frame[mask, 0].mean() + 30
    assert len(visible_files(out)) == 4


def test_a_video_keeps_apart_from_its_extracted_frames_and_shows_when_it_was_cut_off(run_cli, tmp_path, monkeypatch):
    def record(count):
        write_video(tmp_path / "in/walk.mp4", (generate_scene(seed)[0] for seed in range(count)), 10)

    def cut_off(path):
        yield from islice(read_timed_frames(path), 1)
        raise KeyboardInterrupt

    write_png(tmp_path / "in/walk/000001.png", generate_scene(5)[0])
    command = ["detect", tmp_path / "in", "--out", out := tmp_path / "out"]
    for count in (2, 1):
        record(count)
        assert run_cli(*command).status == 0
    assert visible_files(out) == {"walk/000001.png", "walk.mp4/000001.png"}
    monkeypatch.setattr("jshadow.detection.files.read_timed_frames", cut_off)
    assert run_cli(*command).status == 130
    assert (out / "walk.mp4/UNFINISHED").exists()


def test_evaluate_leaves_out_training_photos_and_makes_one_table(run_cli, detector, tmp_path):
    first, second = tmp_path / "first", tmp_path / "$second^$"
    write_sample(first, 3, seed=1)
    write_sample(second, 1, seed=2)
    shutil.copytree(SHIPPED, model := tmp_path / "model")
    seen = resize(read_photo(first / "images/scene000.png"), (150, 200))
    (model / "fingerprints.json").write_text(json.dumps([fingerprint(seen)]))

    outcome = run_cli("evaluate", first, second, "--model", model, "--json", "--sheet", tmp_path / "worst.png")
    scores = json.loads(outcome.stdout)
    assert (scores["images"], scores["left_out"]) == (3, 1) and "left out 1 of 3" in outcome.stderr
    names = ("scene001.png", "scene002.png")
    truth = np.ravel([read_mask(first / "masks" / name) for name in names])
    found = np.ravel([detector(first / "images" / name) for name in names])
    assert scores["sets"][0]["ber"] == pytest.approx(100 - 100 * balanced_accuracy_score(truth, found))
    assert pixels(tmp_path / "worst.png").shape[0] == 3 * 270

    table = run_cli("evaluate", first, second, "--model", model, "--include-seen").stdout.splitlines()
    assert [line.split()[:3] for line in table[1:]] == [[str(first), "3", "0"], [str(second), "1", "0"]]
    for kind in ("images", "masks"):
        for name in names:
            (first / kind / name).unlink()
    outcome = run_cli("evaluate", first, "--model", model)
    assert outcome.status == 2 and "trained on every photo" in outcome.stderr


def test_the_sheet_starts_with_the_worst_prediction(run_cli, tmp_path, monkeypatch):
    write_sample(tmp_path, 10, shape=(48, 64))
    shutil.copytree(tmp_path / "masks", pred := tmp_path / "pred")
    write_png(pred / "scene007.png", 255 - pixels(pred / "scene007.png"))
    rows = []
    monkeypatch.setattr("jshadow.evaluation.sheet.draw_sheet", lambda path, drawn: rows.extend(drawn) or path.touch())
    assert run_cli("evaluate", tmp_path, "--pred", pred, "--sheet", tmp_path / "worst.png").status == 0
    title, _, truth, prediction = rows[0]
    assert len(rows) == 8 and title == "scene007: BER 100.0" and (truth != prediction).all()
    assert (
        "overwrite the input"
        in run_cli("evaluate", tmp_path, "--pred", pred, "--overwrite", "--sheet", pred / "scene001.png").stderr
    )


def test_coco_holds_the_masks_and_can_be_read_back(run_cli, photos, tmp_path):
    out = tmp_path / "out"
    assert run_cli("detect", photos, "--out", out, "--coco").status == 0
    examples = open_dataset(images=photos, masks=out / "annotations.json")
    assert [example.annotation.name for example in examples] == ["a.png", "trip/b.v2.JPG"]
    for example in examples:
        np.testing.assert_array_equal(example.read()[1], read_mask(out / f"{example.name}.png"))
