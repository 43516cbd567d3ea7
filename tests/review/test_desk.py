"""The review's server, and what the other commands make of its folder."""

import json
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from jshadow.data.changes import Changes, encode_changes
from jshadow.data.sample import write_sample
from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError
from jshadow.formats.masks import output_encoding, read_mask, write_labels, write_mask
from jshadow.io.images import write_png
from jshadow.labels import label_map
from jshadow.recovery import pipeline
from jshadow.review.queue import open_queue
from jshadow.review.server import create_app
from jshadow.review.session import open_desk

BRUSH = {"kind": "brush", "points": [[5, 5], [60, 5]], "width": 4, "shadow": True}


@contextmanager
def reviewing(out, images=None, model=None):
    with open_desk(open_queue(out, images), model) as desk:
        client = create_app(desk, "secret").test_client()

        def act(name, status=200, **action):
            address = f"/secret/photos/{[entry.name for entry in desk.queue.entries].index(name)}"
            response = client.post(address, json={"version": client.get(address).json["version"], **action})
            assert response.status_code == status, response.json
            return response.json

        client.act = act
        yield client


def test_only_the_holder_of_the_address_is_served(recovered, run_cli):
    with reviewing(recovered.out) as client:
        assert client.get("/secret/", headers={"Host": "localhost:9"}).status_code == 200
        for address in ("/", "/photos", "/wrong/photos", "/sécret/", "//secret/photos/../.."):
            assert client.get(address).status_code in (403, 404)
        for address in ("4", "-1", "0/../../summary.json", "0/masks.png/x"):
            assert client.get(f"/secret/photos/{address}").status_code == 404
        assert client.get("/secret/photos", headers={"Host": "other.test"}).status_code == 400
        for origin in ("http://other.test", "http://localhost:9", "null"):
            assert client.post("/secret/photos/0", json={}, headers={"Origin": origin}).status_code == 403
        for fault in ({"kind": "other"}, {"points": []}, {"points": [[1e99, 0]]}, {"width": -1}, {"shadow": "no"}):
            client.act(recovered.names[0], 422, **BRUSH | fault)
        assert "another run" in run_cli(*recovered.command).stderr


def test_the_next_recovery_keeps_and_trusts_what_a_person_has_judged(recovered, run_cli, monkeypatch):
    accepted, corrected, rejected, painted = recovered.names
    with reviewing(recovered.out) as client:
        client.act(accepted, kind="accept")
        client.act(corrected, **BRUSH)
        client.act(rejected, kind="reject")
    write_mask(recovered.out / f"masks/{painted}.png", np.roll(recovered.mask(painted), 3, axis=1))
    masks = {name: recovered.mask(name) for name in recovered.names}
    assert masks[corrected][5, 5:60].all() and (masks[rejected] == recovered.given(rejected)).all()

    seen, start_driver = [], pipeline.start_driver
    monkeypatch.setattr(pipeline, "start_driver", lambda *given: seen.append(given[0]) or start_driver(*given))
    assert run_cli(*recovered.command).status == 0
    for index, name in enumerate(seen[0].names):
        assert seen[0].trusted[index] == (name != rejected)
        np.testing.assert_array_equal(seen[0].read(index).mask, masks[name])
        np.testing.assert_array_equal(recovered.mask(name), masks[name])
    with reviewing(recovered.out) as client:
        verdicts = {row["file"][:-4]: row["verdict"] for row in client.get("/secret/photos").json}
        client.act(corrected, kind="reject")
    np.testing.assert_array_equal(recovered.mask(corrected), recovered.given(corrected))
    assert [verdicts[name] for name in recovered.names] == ["accepted", "corrected", "rejected", "corrected"]


def test_an_edit_from_outside_is_noticed_and_never_lost(recovered):
    name = recovered.names[0]
    path = recovered.out / f"masks/{name}.png"
    with reviewing(recovered.out) as client:
        first = path.read_bytes()
        version = client.act(name, **BRUSH)["version"]
        write_png(path, np.dstack([np.eye(192, 256, dtype=np.uint8) * 255] * 3))
        painted = path.read_bytes()
        client.act(name, 409, kind="reject", version=version)
        client.act(name, kind="reject")
        client.act(name, kind="undo")
        assert path.read_bytes() == painted
        client.act(name, kind="undo")
        state = client.act(name, kind="undo")
    assert path.read_bytes() == first and (state["verdict"], state["canUndo"]) == ("open", False)


def test_unlabelled_pixels_stay_unlabelled(recovered):
    name, summary = recovered.names[0], recovered.out / "summary.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"ignore_value": "255"}))
    mask, ignored = recovered.mask(name), np.indices((192, 256))[1] < 30
    (recovered.out / f"changes/{name}.png").write_bytes(
        encode_changes(Changes(mask > ignored, mask > ignored, ignored))
    )
    write_labels(path := recovered.out / f"masks/{name}.png", label_map(mask, ignored), output_encoding("255"))
    with reviewing(recovered.out) as client:
        client.act(name, **BRUSH)
    assert read_mask(path, "1", "255")[5, 30:60].all() and (read_mask(path, "255") == ignored).all()


def test_a_recovery_without_its_given_masks_can_still_be_corrected(recovered):
    shutil.rmtree(recovered.out / "changes")
    with reviewing(recovered.out) as client:
        client.act(recovered.names[0], 422, kind="reject")
        assert client.act(recovered.names[0], **BRUSH)["verdict"] == "corrected"


def test_only_judged_guesses_become_labels_and_they_are_a_dataset(pretrained, run_cli, tmp_path):
    write_sample(data := tmp_path / "data", 4)
    with reviewing(out := tmp_path / "out", data / "images", "shipped") as client:
        client.act("scene000", kind="accept")
        client.act("scene001", kind="reject")
        client.act("scene002", kind="clear")
    accepted, cleared = open_dataset(out)
    assert (accepted.name, cleared.name) == ("scene000", "scene002") and not cleared.read()[1].any()
    assert np.mean(accepted.read()[1] != read_mask(data / "masks/scene000.png")) < 0.03
    assert pipeline.reviewed_at_source([accepted]) == {"scene000", "scene002"}
    assert "was labelled" in run_cli("recover", data, "--out", out).stderr
    for images, target, cause in ((data / "masks", out, "holds the labels of"), (data / "images", data, "not empty")):
        with pytest.raises(UserError, match=cause):
            open_queue(target, images)
