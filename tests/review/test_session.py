"""The review's server, and what the other commands make of its folder."""

import numpy as np
import pytest

from jshadow.data.sample import write_sample
from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError
from jshadow.io.images import write_png
from tests.stubs import ADDED, BRUSH, BRUSHED, COLUMNS, ROWS, Project, given_mask, pixels


@pytest.fixture
def unlabelled(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


def test_only_the_holder_of_the_address_is_served(project):
    with project.review() as reviewer:
        client = reviewer.client
        assert client.get("/secret/", headers={"Host": "localhost:9"}).status_code == 200
        for address in ("/", "/photos", "/wrong/photos", "/sécret/", "//secret/photos/../.."):
            assert client.get(address).status_code in (403, 404)
        for address in ("4", "-1", "0/../../summary.json", "0/masks.png/x"):
            assert client.get(f"/secret/photos/{address}").status_code == 404
        assert client.get("/secret/photos", headers={"Host": "other.test"}).status_code == 400
        for origin in ("http://other.test", "http://localhost:9", "https://localhost", "null"):
            assert client.post("/secret/undo", headers={"Origin": origin}).status_code == 403
        for fault in ({"kind": "other"}, {"points": []}, {"points": [[1e99, 0]]}, {"width": -1}, {"shadow": "no"}):
            reviewer.act("a", status=422, **BRUSH | fault)
        with pytest.raises(UserError, match="another run"):
            project.recover()


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("hub.test", "https://hub.test", 200),
        ("localhost:9", "https://hub.test", 200),
        ("hub.test", "https://hub.test:8443", 403),
        ("hub.test", "https://other.test", 403),
        ("a.hub.test", "https://hub.test", 400),
    ],
)
def test_one_further_host_may_be_named(project, host, origin, status):
    with project.review(allow_host="hub.test") as reviewer:
        assert reviewer.client.post("/secret/undo", headers={"Host": host, "Origin": origin}).status_code == status


def test_a_pattern_of_hosts_is_refused(project):
    with pytest.raises(UserError, match="one host"), project.review(allow_host=".test"):
        pass


def test_a_stroke_is_a_draft_until_it_is_accepted(project):
    with project.review() as reviewer:
        assert reviewer.act("a", **BRUSH)["verdict"] == "draft"
        assert reviewer.act("a", "accept")["verdict"] == "corrected"
    np.testing.assert_array_equal(project.mask("a"), given_mask(0) | ADDED | BRUSHED)


def test_accepting_a_rejected_photo_saves_the_mask_that_is_shown(project):
    with project.review() as reviewer:
        reviewer.act("a", "reject")
        shown = reviewer.shown("a")
        reviewer.act("a", "accept")
        np.testing.assert_equal([shown, project.mask("a")], [given_mask(0)] * 2)
        assert reviewer.act("a", "reset")["verdict"] == "open"
    np.testing.assert_array_equal(project.mask("a"), given_mask(0) | ADDED)


def test_one_history_serves_the_whole_review_and_outlives_it(project):
    with project.review() as reviewer:
        reviewer.act("b", **BRUSH)
        reviewer.act("a", **BRUSH)
        reviewer.act("a", "accept")
        reviewer.act("a", "accept")
    with project.review() as reviewer:
        steps = [reviewer.post(way) for way in ["undo"] * 4 + ["redo"] * 2]
        assert [(step["number"], step["verdict"]) for step in steps] == [
            *[(0, "corrected"), (0, "draft"), (0, "open"), (1, "open")],
            *[(1, "draft"), (0, "draft")],
        ]
        np.testing.assert_array_equal(project.mask("a"), given_mask(0) | ADDED | BRUSHED)
        reviewer.act("c", "reject")
        assert reviewer.post("redo") == {}


def test_an_edit_from_outside_is_noticed_and_never_lost(project):
    with project.review() as reviewer:
        version = reviewer.act("a", **BRUSH)["version"]
        project.paint("a", ROWS < 9)
        painted = project.path("a").read_bytes()
        reviewer.act("a", "reject", 409, version=version)
        reviewer.act("a", "reject")
        assert reviewer.post("undo")["verdict"] == "corrected" and project.path("a").read_bytes() == painted
        assert reviewer.post("undo")["verdict"] == "open"
        reviewer.post("redo")
    assert project.path("a").read_bytes() == painted


def test_unlabelled_pixels_stay_unlabelled(unlabelled):
    for picture, name in enumerate(unlabelled.names):
        write_png(unlabelled.data / f"masks/{name}.png", np.uint8(np.where(COLUMNS > 90, 255, given_mask(picture))))
    unlabelled.recover(ignore_value="255")
    with unlabelled.review() as reviewer:
        reviewer.act("a", "clear")
        reviewer.act("a", **BRUSH)
    np.testing.assert_array_equal(pixels(unlabelled.path("a")), np.where(COLUMNS > 90, 255, BRUSHED))


def test_a_damaged_photo_or_mask_can_leave_the_queue(project):
    (project.data / "images/a.png").write_text("damaged")
    project.path("b").write_text("damaged")
    with project.review() as reviewer:
        for picture, name in enumerate("ab"):
            assert f"{name}.png" in reviewer.state(name)["problem"]
            reviewer.act(name, "accept", 422)
            assert reviewer.act(name, "reject")["verdict"] == "rejected"
            np.testing.assert_array_equal(project.mask(name), given_mask(picture))


def test_labelling_remembers_its_model_and_gives_only_finished_masks(unlabelled, monkeypatch):
    with unlabelled.review(unlabelled.data / "images", "none") as reviewer:
        reviewer.act("a", "accept", 422)  # It would be an empty mask that nobody meant.
        for name, kind in (("a", "brush"), ("a", "accept"), ("b", "brush"), ("c", "reject"), ("d", "clear")):
            reviewer.act(name, **BRUSH | {"kind": kind})
    with unlabelled.review(None, None, None, lambda: pytest.fail("loads a detector")) as reviewer:
        assert list(reviewer.verdicts().values()) == ["corrected", "draft", "rejected", "corrected"]
    assert [example.name for example in open_dataset(unlabelled.out)] == ["a", "d"]


def test_a_labelling_is_not_mixed_up_with_other_folders(unlabelled):
    with unlabelled.review(images := unlabelled.data / "images", "none"):
        pass
    with pytest.raises(UserError, match="was labelled"):
        unlabelled.recover()
    with pytest.raises(UserError, match="holds the labels of"), unlabelled.review(unlabelled.data / "masks"):
        pass
    unlabelled.out = unlabelled.data
    with pytest.raises(UserError, match="not empty"), unlabelled.review(images):
        pass


@pytest.mark.slow
def test_only_accepted_prelabels_become_labels(pretrained, tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch, names="")
    write_sample(project.data, 3)
    with project.review(project.data / "images") as reviewer:
        reviewer.act("scene000", "accept")
        reviewer.act("scene001", "reject")
    (accepted,) = open_dataset(project.out)
    assert np.mean(accepted.read()[1] != (pixels(project.data / "masks/scene000.png") > 0)) < 0.03
