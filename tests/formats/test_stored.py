"""Files as each format version wrote them. Never regenerate one: add an archive for a new version.

The networks hold short repeating patterns, so that the archive is small. The object detector's file is tested in
`tests/objects`.
"""

import hashlib
import json
import shutil
import zlib
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file

from jshadow.datasets.examples import Example
from jshadow.detection import Detector, predictors
from jshadow.io.images import read_photo, write_jpeg
from jshadow.io.output_folder import OutputFolder, State
from jshadow.io.outputs import file_digest
from jshadow.models import dinov2, fcn
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.pretrained import random_weights
from jshadow.recovery.folder import check_output
from jshadow.training.checkpoints import Checkpoints
from jshadow.training.history import read_history
from jshadow.training.loop import Task, Trainer
from jshadow.training.recipes import Schedule
from jshadow.workspace import Workspace
from jshadow.workspace.lists import read_list
from tests.stubs import Project


def patterned(arrays):
    """Each array filled with a pattern of its own, which depends on its name."""

    def fill(path, array):
        pattern = np.random.RandomState(zlib.crc32(jax.tree_util.keystr(path).encode())).standard_normal(101)
        return np.resize(pattern / np.prod(array.shape[:-1]) ** 0.5, array.shape).astype(array.dtype)

    return jax.tree.map_with_path(fill, arrays)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    shutil.unpack_archive(
        Path(__file__).with_name("version-1.tar.xz"), folder := tmp_path_factory.mktemp("stored"), filter="data"
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("model", ["semantic", "stacked"])
def test_a_run_predicts_what_it_did(stored, model, tmp_path, monkeypatch):
    monkeypatch.setattr(fcn, "WIDTH", 2)
    monkeypatch.setattr(predictors, "fastest_dtype", lambda: "float32")
    save_file(random_weights(dinov2.weight_shapes(depth=9)), tmp_path / "model.safetensors")
    detector = Detector(stored / model, tmp_path)
    expected = np.load(stored / f"{model}.npy")
    assert expected.std() > 0.005
    assert np.abs(detector.probability(read_photo(stored / "photo.png")) - expected).mean() < 1e-4
    assert len(detector.model.fingerprints()) == 2 and read_history(stored / model)[-1]["step"] == 1


def test_a_checkpoint_restores_every_array_to_its_place(stored):
    fresh = Trainer(Task(PatchCnn(3, "float32", rngs=nnx.Rngs(0)), None), Schedule(10, 8, 1e-3), seed=0).start()
    step, state = Checkpoints(stored / "checkpoints").restore(fresh)
    assert step == 4

    def with_stored_axes(arrays):
        return jax.tree.map(lambda array: array.swapaxes(1, 2) if array.ndim == 4 else array, arrays)

    jax.tree.map(np.testing.assert_array_equal, with_stored_axes(state), patterned(with_stored_axes(fresh)))


def test_a_recovery_is_recognised_and_keeps_its_masks_and_decisions(stored):
    examples = [
        Example(name, stored / f"in/{name}.jpg", stored / f"in/{name}.png") for name in ("scene000", "scene001")
    ]
    check_output(examples, workspace := Workspace.read(stored / "recovered"), workspace.exports())
    summary, outputs = json.loads((stored / "recovered/summary.json").read_text()), workspace.outputs
    verdicts = {name: entry.verdict for name, entry in workspace.entries.items() if entry.verdict != "open"}
    assert verdicts == {name: kind for kind in ("rejected", "trusted") for name in summary[kind]}
    assert len(workspace.entries) == 2
    assert read_list(stored / "rejected.txt", {"scene001": "scene001"}).names == {"scene001"}

    # That release named each mask that it wrote by its digest alone.
    untouched, edited = sorted((stored / "recovered/masks").iterdir())
    (ledger := stored / "recovered/.work/written").mkdir(parents=True)
    (ledger / file_digest(untouched)).touch()
    with outputs.locked():
        pass
    shutil.rmtree(ledger.parent)
    outputs = OutputFolder(stored / "recovered", "recover")
    assert (outputs.state(untouched), outputs.state(edited)) == (State.OWN, State.EDITED)


def test_the_record_and_the_decisions_of_format_1(tmp_path):
    (tmp_path / ".jshadow").mkdir()
    (tmp_path / "a.png").write_bytes(b"mask")
    entry = {"command": "recover", "digests": [hashlib.sha256(b"mask").hexdigest()], "serial": 0}
    line = {"format": 1, "path": "a.png", "source": "../a.jpg", "source_digest": "0" * 64, **entry}
    (tmp_path / ".jshadow/written-00000000.jsonl").write_text(json.dumps(line) + '\n{"format": 1, "pa')
    (tmp_path / ".jshadow/decisions.json").write_text('{"format": 1, "trusted": ["a"], "rejected": ["b"]}')
    assert OutputFolder(tmp_path, "recover").state(tmp_path / "a.png") is State.OWN
    assert [Workspace.read(tmp_path).verdict(name) for name in "ab"] == ["trusted", "rejected"]


def test_a_recovery_without_its_given_masks_can_still_be_corrected(stored, tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch, names="")
    shutil.copytree(stored / "recovered", project.out)
    for path in (project.out / "masks").iterdir():
        write_jpeg(project.data / f"{path.stem}.jpg", read_photo(path))
    with project.review(project.data) as reviewer:
        reviewer.act("scene000", "reject", 422)
        assert reviewer.act("scene000", "clear")["verdict"] == "corrected"
