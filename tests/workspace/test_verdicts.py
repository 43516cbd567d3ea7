"""One scenario for each way in which a verdict could be lost or falsified."""

import json

import numpy as np
import pytest
from PIL import Image

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError
from jshadow.io.images import write_jpeg, write_png
from jshadow.labels import VOID, label_map
from jshadow.recovery import recover_folder
from tests.stubs import ADDED, BRUSH, BRUSHED, COLUMNS, ROWS, SHAPE, given_mask, pixels


def judge(project, **kinds):
    with project.review() as reviewer:
        for name, kind in kinds.items():
            reviewer.act(name, **BRUSH | {"kind": kind})


def test_a_stale_report_takes_back_only_what_it_showed(project):
    project.recover(reject=project.write_list("d"))
    _, save = project.report()
    judge(project, a="reject")
    project.recover(reject=save("b"))
    assert project.verdicts() == {"a": "rejected", "b": "rejected", "c": "open", "d": "open"}
    project.recover(reject=project.report()[1]("b"))
    assert project.summary()["rejected"] == ["b"]


def test_an_old_tick_does_not_overrule_a_later_verdict(project):
    project.recover(reject=project.write_list("a"))
    _, save = project.report()
    judge(project, a="accept")
    project.recover(reject=save("a"))
    assert project.verdicts()["a"] == "accepted"


def test_a_plain_list_takes_back_earlier_lists_alone(project):
    project.recover(reject=project.write_list("a"))
    judge(project, b="reject")
    assert project.recover(reject=project.write_list())["rejected"] == ["b"]


def test_a_new_list_overrules_a_correction_and_keeps_a_copy(project):
    project.recover()
    judge(project, a="accept", b="brush")
    summary = project.recover(reject=project.write_list("a", "b"))
    assert summary["rejected"] == ["a", "b"] and not summary["edited"]
    np.testing.assert_array_equal(project.mask("b"), given_mask(1))
    (copy,) = project.out.glob(".jshadow/replaced/*/masks/b.png")
    np.testing.assert_array_equal(pixels(copy) > 0, given_mask(1) | ADDED | BRUSHED)


def test_a_repeated_command_does_not_overrule_the_review(project):
    project.recover(reject=(listed := project.write_list("a")))
    judge(project, a="clear")
    assert project.recover(reject=listed)["corrected"] == ["a"]


def test_a_rejected_filling_leaves_no_mask(project):
    (project.data / "masks/a.png").unlink()
    assert project.recover(unlabelled="fill")["filled"] == ["a"]
    judge(project, a="reject")
    assert [example.name for example in open_dataset(project.out)] == ["b", "c", "d"]
    assert not project.recover(unlabelled="fill")["filled"] and not project.path("a").exists()


def test_a_verdict_waits_for_an_absent_photo(project):
    project.recover()
    judge(project, a="clear", b="reject")
    for name in "ab":
        project.remove(name)
    project.recover()
    assert not project.path("a").exists()
    project.place("a", 0)
    project.place("b", 1)
    project.recover()
    assert project.verdicts() == {"a": "corrected", "b": "rejected", "c": "open", "d": "open"}
    assert not project.mask("a").any()


def test_verdicts_move_with_their_photos(project):
    project.recover()
    judge(project, a="accept", b="reject")
    project.paint("c", ROWS < 9)
    for name in "abcd":
        project.move(name, f"day/{name}")
    with project.review() as reviewer:
        assert list(reviewer.verdicts().values()) == ["accepted", "rejected", "corrected", "open"]
    project.recover()
    assert project.verdicts() == {"day/a": "accepted", "day/b": "rejected", "day/c": "corrected", "day/d": "open"}
    np.testing.assert_array_equal(project.mask("day/c"), ROWS < 9)
    assert not (project.out / "earlier-masks").exists() and not project.path("a").exists()


def test_another_picture_does_not_inherit_the_verdict_of_its_name(project):
    project.recover()
    judge(project, a="clear", b="reject")
    project.place("a", 7)
    project.place("b", 8)
    assert [example.name for example in open_dataset(project.out)] == ["c", "d"]
    project.recover()
    assert set(project.verdicts().values()) == {"open"}
    np.testing.assert_array_equal(project.mask("a"), given_mask(7) | ADDED)
    assert not pixels(project.out / "earlier-masks/a.png").any()


def test_a_photo_that_is_saved_again_keeps_its_verdict(project):
    project.recover()
    judge(project, a="clear")
    write_jpeg(jpeg := project.folder / "a.jpg", generate_scene(0, SHAPE)[0])
    Image.open(jpeg).save(project.data / "images/a.png")
    assert project.recover()["corrected"] == ["a"]


def test_labels_follow_their_photos_too(project):
    with project.review(project.data / "images", "none") as reviewer:
        reviewer.act("a", "clear")
        reviewer.act("b", "clear")
    project.move("a", "day/a")
    project.place("b", 7)
    with project.review() as reviewer:
        assert reviewer.verdicts() == {"b": "open", "c": "open", "d": "open", "day/a": "corrected"}
    assert [example.name for example in open_dataset(project.out)] == ["day/a"]


def test_finished_masks_teach_in_their_own_folder_and_in_another(project):
    project.recover()
    project.paint("a", ROWS < 9)
    judge(project, a="accept", b="accept", c="brush", d="reject")
    masks = {name: project.mask(name) for name in "abcd"}
    for run in (lambda: recover_folder(project.out, out=project.folder / "other"), project.recover):
        run()
        assert [name for name, (_, is_trusted) in project.method.seen.items() if is_trusted] == ["a", "b"]
        np.testing.assert_equal([project.method.seen[name][0] for name in "ab"], [masks["a"], masks["b"]])
    np.testing.assert_equal({name: project.mask(name) for name in "abcd"}, masks)


def test_overwrite_replaces_a_painted_mask_but_no_verdict(project):
    project.recover()
    judge(project, a="clear")
    project.paint("b", ROWS < 9)
    assert project.recover(overwrite=True)["edited"] == ["a"]
    assert not project.mask("a").any() and list(project.out.glob(".jshadow/replaced/*/masks/b.png"))


def test_the_values_of_a_persons_mask_never_change_their_meaning(project):
    project.recover()
    judge(project, a="accept")
    write_png(project.data / "masks/b.png", np.where(ROWS < 9, 255, given_mask(1)).astype(np.uint8))
    for picture, name in ((0, "a"), (2, "c"), (3, "d")):
        write_png(project.data / f"masks/{name}.png", given_mask(picture).astype(np.uint8))
    assert project.recover(ignore_value="255")["ignore_value"] == "128"
    read = {example.name: example.labels() for example in open_dataset(project.out)}
    np.testing.assert_equal([read["a"], read["b"] == VOID], [given_mask(0) | ADDED, ROWS < 9])


def test_a_mask_that_is_turned_back_takes_its_unlabelled_pixels_along(project):
    given = label_map(given_mask(0), COLUMNS < 5)
    write_png(project.data / "masks/a.png", np.where(given == VOID, 128, 255 * given).astype(np.uint8))
    project.method.extras["a"] = {"after": np.fliplr(given).copy(), "cause": "mirrored"}
    project.recover(ignore_value="128")
    for kind, void in (("brush", COLUMNS >= 123), ("reject", COLUMNS < 5)):
        judge(project, a=kind)
        np.testing.assert_array_equal(pixels(project.path("a")) == 128, void)


def test_a_cut_line_of_the_manifest_spoils_nothing_else(project):
    project.recover()
    with project.review() as reviewer:
        reviewer.act("a", "accept")
        manifest = (path := project.out / ".jshadow/manifest.jsonl").read_bytes()
    path.write_bytes(manifest + b'\n{"entry": {"name": "b", "identity": {}')
    assert project.recover()["accepted"] == ["a"]


def test_a_later_format_is_refused(project):
    project.recover()
    (project.out / ".jshadow/manifest.jsonl").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="Upgrade"):
        project.recover()
