import json

import cv2
import numpy as np
import pytest

from jshadow.io.images import read_photo
from jshadow.objects import Footage, load_detector

pytestmark = pytest.mark.slow


@pytest.fixture
def run(run_cli, project, monkeypatch):
    monkeypatch.chdir(project)
    return lambda words, *more: run_cli("objects", *words.split(), *more)


def test_train_then_evaluate_on_other_frames(run, tmp_path):
    data = "--images frames --boxes groundtruth.txt"
    for name in "ab":
        outcome = run(f"train {data} --frames 1-6 --features 20 --samples 100 --angle 155 --out", tmp_path / name)
        assert outcome.status == 0
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert load_detector(tmp_path / "a").angle == 155
    outcome = run(f"evaluate {data} --frames 7- --json --model", tmp_path / "a", "--plot", tmp_path / "curve.svg")
    assert json.loads(outcome.stdout).items() >= {"eer": 100, "objects": 5, "images": 6}.items()
    assert "breaks even at 100.0%" in (tmp_path / "curve.svg").read_text()


def test_detect_writes_coco_results_and_draws(run, project, tmp_path):
    words = "detect frames --model model --frames 9-10 --coco-ids coco.json --out"
    run(words, tmp_path / "found.json", "--draw", tmp_path / "drawn")
    best = next(entry for entry in json.loads((tmp_path / "found.json").read_text()) if entry["image_id"] == 110)
    assert (best["file_name"], best["category_id"]) == ("f10.png", 1)
    np.testing.assert_allclose(best["bbox"], np.loadtxt("groundtruth.txt", delimiter=",")[9], atol=6)
    left, top, _, height = map(round, best["bbox"])
    red, green, blue = read_photo(tmp_path / "drawn" / "f10.jpg")[top + height // 2, left].tolist()
    assert min(green, blue) > red + 100
    (tmp_path / "drawn/f11.jpg").write_text("a photo of mine")
    outcome = run(words.replace("9-10", "11-11"), tmp_path / "found.json", "--draw", tmp_path / "drawn")
    assert outcome.status == 2 and (tmp_path / "drawn/f11.jpg").read_text() == "a photo of mine"


def test_a_video_stands_in_for_a_folder(run, project, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (160, 120))
    for frame in Footage(project / "frames"):
        video.write(frame.pixels[..., ::-1])
    video.release()
    results = []
    for source in "frames", tmp_path / "clip.avi":
        run("detect --model model --frames 2-:3 --out", tmp_path / "found.json", source)
        results.append([(e["image_id"], e["bbox"]) for e in json.loads((tmp_path / "found.json").read_text())])
    assert results[0] == results[1]
    assert {number for number, _ in results[0]} == {2, 5, 8, 11}
    outcome = run("evaluate --boxes groundtruth.txt --model model --images", tmp_path / "clip.avi")
    assert "10 objects in 12 frames: break-even point 100.0%" in outcome.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train --images frames --boxes groundtruth.txt --out groundtruth.txt", "overwrite the input"),
        ("train --images frames --boxes groundtruth.txt --out model/below", "cannot write"),
        ("train --images frames --boxes groundtruth.txt --out m --features 0", "features must be"),
        ("train --images frames --boxes coco.json --out m", "has no box"),
        ("train --images nowhere --boxes coco.json --out m", "nowhere: no such"),
        ("detect frames --model model --out model", "overwrite the input"),
        ("detect frames --model model --out x.json --draw frames", "overwrite the input"),
        ("detect frames --model coco.json --out x.json", "coco.json: damaged, or not a model"),
        ("detect frames --model model --out x.json --frames 40-", "has no frame 40"),
        ("detect frames --model model --out x.json --frames 0-5", "counted from 1"),
        ("detect frames --model model --out x.json --min-height 50 --max-height 20", "smallest height"),
        ("evaluate --images frames --boxes groundtruth.txt --model model --features 99", "has 20"),
        ("evaluate --images frames --boxes groundtruth.txt --model model --plot frames/f1.png", "overwrite"),
    ],
)
def test_mistakes_get_a_message(run, words, message):
    outcome = run(words)
    assert outcome.status == 2
    assert message in outcome.stderr


def test_boxes_for_larger_frames_are_pointed_out(run, tmp_path):
    (tmp_path / "boxes.txt").write_text("300,200,50,50")
    assert (
        "outside its 160×120"
        in run("evaluate --images frames/f1.png --model model --boxes", tmp_path / "boxes.txt").stderr
    )


def test_each_exported_name_has_an_example_that_runs(run_examples, scenes, detector, project):
    frames, truth = scenes(0, 18)
    run_examples("jshadow.objects", frames=frames, truth=truth, detector=detector, rings=project)
