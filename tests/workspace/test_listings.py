"""What the command, the table, the summary, the report, the review and the exports say of a set."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError
from jshadow.io.images import write_png
from jshadow.recovery.plan import Cause
from jshadow.training.photos import load_photos
from tests.stubs import ADDED, BRUSH, PROBABILITY, ROWS, given_mask, pixels


def annotated(project):
    coco = json.loads((project.out / "annotations.json").read_text())
    marked = {each["image_id"] for each in coco["annotations"]}
    return {image["file_name"][:-4]: image["id"] in marked for image in coco["images"]}


def test_the_totals_count_the_masks_that_the_folder_holds(project):
    project.recover()
    with project.review() as reviewer:
        for name, kind in zip("abc", ("accept", "accept", "reject"), strict=True):
            reviewer.act(name, kind)
    for summary in (project.summary(), project.recover()):
        assert (summary["changed_images"], summary["added_pixels"]) == (3, 3 * ADDED.sum())
        np.testing.assert_array_equal(pixels(project.out / "changes/c.png") & 2 > 0, given_mask(2))


def test_exports_are_withdrawn_during_a_review_and_written_again_after_it(project):
    project.recover(coco=True, write_back=True)
    with project.review() as reviewer:
        reviewer.act("b", "accept")
        assert annotated(project)["a"]
        reviewer.act("a", "clear")
        assert not (project.out / "annotations.json").exists() and not (project.out / "labels").exists()
    assert not annotated(project)["a"] and not pixels(project.out / "labels/a.png").any()


def test_an_export_that_cannot_be_written_again_stays_withdrawn(project, caplog):
    project.recover(coco=True)
    (project.data / "masks").rename(project.folder / "moved")
    with project.review() as reviewer:
        reviewer.act("a", "clear")
    assert "out of date" in caplog.text and not (project.out / "annotations.json").exists()
    (project.folder / "moved").rename(project.data / "masks")
    project.recover()
    assert not annotated(project)["a"]


def test_our_own_masks_are_not_guessed_at(project):
    for picture, name in enumerate(project.names):
        write_png(project.data / f"masks/{name}.png", np.uint8(1 + given_mask(picture) * (name != "a")) * (ROWS > 2))
    project.recover(shadow_value="2", ignore_value="0", coco=True, reject=project.write_list("a"))
    assert annotated(project) == {"a": False, "b": True, "c": True, "d": True}
    assert not open_dataset(project.out)[0].read()[1].any()


def test_a_mask_with_a_red_patch_is_kept_and_named_and_the_run_finishes(project, caplog):
    project.recover(coco=True)
    patched = np.dstack([pixels(project.path("a"))] * 3)
    patched[:20, :20] = 255, 0, 0
    Image.fromarray(patched).save(project.path("a"))
    assert project.recover(coco=True)["unreadable"] == project.summary()["unreadable"] == ["a"]
    assert list(annotated(project)) == ["b", "c", "d"] and str(project.path("a")) in caplog.text
    assert "The exports leave out 1 mask" in caplog.text
    np.testing.assert_array_equal(pixels(project.path("a")), patched)


def test_estimates_reach_every_output_and_order_the_queue(project, run_cli):
    errors = {"a": (0.1, 0.01), "b": (0.02, 0.02), "c": (0.04, 0.03), "d": (0.04, 0.02)}
    project.method.extras = {name: {"error_before": pair[0], "error_after": pair[1]} for name, pair in errors.items()}
    project.method.extras["d"] |= {"cause": Cause.ANOTHER_PHOTOS, "after": given_mask(3).astype(np.uint8)}
    told = run_cli("recover", project.data, "--out", project.out).stderr
    assert "5.00% of a mask's pixels were wrong, and 2.00% still are" in told
    table, summary = project.table(), project.summary()
    assert {name: (float(row["error_before"]), float(row["error_after"])) for name, row in table.items()} == errors
    assert (summary["error_before"], summary["error_after"]) == pytest.approx((0.05, 0.02))
    assert next(iter(table)) == next(iter(project.report()[0])) == "d" and table["d"]["status"] == "left alone"
    assert "10.00% as given, 1.00% now" in (project.out / "report.html").read_text()
    with project.review() as reviewer:
        rows = reviewer.rows()
        assert sorted(rows, key=lambda name: (-rows[name]["isFirst"], -rows[name]["amount"])) == list("dcba")
        reviewer.act("a", "reject")
        reviewer.act("c", "accept")
    assert [float(project.table()[name]["error_after"]) for name in "ac"] == [0.1, 0]


def test_without_estimates_the_columns_are_empty_and_the_queue_follows_the_changes(project):
    assert project.recover()["error_after"] is None and project.table()["a"]["error_after"] == ""
    with project.review() as reviewer:
        assert reviewer.rows()["a"]["amount"] == ADDED.mean()


def test_every_output_says_that_a_set_was_not_judged(project, run_cli):
    project.method.abstention = why = "The photos do not explain their masks."
    told = run_cli("recover", project.data, "--out", project.out).stderr
    assert why in told and "Changed 0" not in told and project.summary()["abstention"] == why
    assert {row["status"] for row in project.table().values()} == {"not judged"}
    report = (project.out / "report.html").read_text()
    assert why in report and "0 of 4" not in report
    with project.review() as reviewer:
        assert why in reviewer.client.get("/secret/").text and why in reviewer.post("publish")["result"]
    assert load_photos(open_dataset(project.out), 128).soft_share == 0


def test_every_photo_has_probabilities_but_only_those_without_a_verdict_teach(project):
    project.recover(trusted=project.write_list("a"), reject=project.write_list("b"))
    with project.review() as reviewer:
        reviewer.act("c", **BRUSH)
    assert len(list(project.out.glob("probabilities/*.png"))) == 4
    labelled = load_photos(open_dataset(project.out), 128).labelled
    assert [(each[..., 3] == PROBABILITY).all() for each in labelled] == [False, False, False, True]


@pytest.mark.parametrize("failing", ["masks/c", "annotations.json", "report.html"])
def test_a_full_disk_leaves_no_finished_look_and_the_next_run_finishes(project, monkeypatch, failing):
    def replace_unless_full(partial, target, replace=Path.replace):
        if failing in target.as_posix():
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(partial, target)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=f"{failing}.*No space left"):
        patch.setattr(Path, "replace", replace_unless_full)
        project.recover(coco=True)
    assert not (project.out / "summary.json").exists() and not any(project.out.rglob(".partial*"))
    if failing == "masks/c":
        with pytest.raises(UserError, match="has not finished"):
            open_dataset(project.out)
    assert project.recover(coco=True)["images"] == 4 and not (project.out / "earlier-masks").exists()


def test_a_white_level_is_kept_with_the_folder(project):
    project.recover(white=4095)
    assert {example.white for example in open_dataset(project.out)} == {4095}
