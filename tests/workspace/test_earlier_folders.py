"""Folders from before the manifest: output records 1, decisions 2, labelling folders 1 and review histories 1.

Each photo in the archive is named after what was done to it. Never regenerate the archive.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from jshadow.datasets.api import open_dataset
from jshadow.workspace import Workspace
from tests.stubs import ADDED, BRUSHED, ROWS, Project, given_mask

VERDICTS = {
    "accepted": "accepted",
    "corrected": "corrected",
    "disputed": "open",
    "filled": "rejected",
    "listed": "rejected",
    "open": "open",
    "painted": "corrected",
    "rejected": "rejected",
    "trusted": "trusted",
}
MASKS = {
    "accepted": given_mask(1) | ADDED,
    "corrected": given_mask(2) | ADDED | BRUSHED,
    "filled": None,
    "listed": given_mask(5),
    "open": given_mask(6) | ADDED,
    "painted": ROWS < 9,
    "rejected": given_mask(8),
    "trusted": given_mask(9),
}


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("before-the-manifest.tar.xz"), tmp_path, filter="data")
    return Project(tmp_path, monkeypatch, names="")


def test_reading_gives_every_verdict_and_writes_nothing(earlier):
    files = set(earlier.out.rglob("*"))
    workspace = Workspace.around(earlier.out)
    assert {name: workspace.verdict(name) for name in workspace.entries} == VERDICTS
    assert {name for name in VERDICTS if workspace.soft_labels(name)} == {"open", "disputed"}
    assert [example.name for example in open_dataset(earlier.out)] == [name for name in VERDICTS if name != "filled"]
    assert set(earlier.out.rglob("*")) == files


def test_the_next_recovery_keeps_every_verdict_and_mask(earlier):
    (earlier.folder / "away/absent.jpg").rename(earlier.data / "images/absent.jpg")
    (earlier.folder / "away/absent.png").rename(earlier.data / "masks/absent.png")
    earlier.recover(unlabelled="fill")
    assert earlier.verdicts() == VERDICTS | {"absent": "accepted"}
    np.testing.assert_equal({name: earlier.mask(name) for name in MASKS}, MASKS)
    np.testing.assert_array_equal(earlier.method.seen["absent"][0], given_mask(0) | ADDED)
    assert (earlier.out / "annotations.json").exists()


def test_a_list_of_that_release_takes_back_only_what_its_report_showed(earlier):
    earlier.recover(unlabelled="fill", reject=earlier.write_list("# jshadow photo list, format 1", "open"))
    assert earlier.verdicts() == VERDICTS | {"listed": "open", "open": "rejected"}


def test_the_review_keeps_every_verdict_and_can_undo_them(earlier):
    with earlier.review() as reviewer:
        assert reviewer.verdicts() == earlier.verdicts() == VERDICTS
        assert not reviewer.rows()["disputed"]["cause"] and not (earlier.out / "annotations.json").exists()
        np.testing.assert_equal({name: earlier.mask(name) for name in MASKS}, MASKS)
        undone = [reviewer.session.names[reviewer.post("undo")["number"]] for _ in range(4)]
        assert undone == ["corrected", "filled", "rejected", "accepted"] and reviewer.post("undo") == {}
    assert {earlier.verdicts()[name] for name in undone} == {"open"}
    np.testing.assert_array_equal(earlier.mask("corrected"), given_mask(2) | ADDED)


def test_a_labelling_goes_on(earlier):
    earlier.out = earlier.folder / "labels"
    assert [example.name for example in open_dataset(earlier.out)] == ["accepted", "corrected"]
    with earlier.review(None, "none") as reviewer:
        judged = {name: name for name in ("accepted", "corrected", "rejected")}
        assert reviewer.verdicts() == dict.fromkeys(VERDICTS, "open") | judged
        np.testing.assert_array_equal(earlier.mask("corrected"), BRUSHED)
        reviewer.post("undo")
        assert earlier.mask("corrected") is None
