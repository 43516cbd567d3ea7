import json
import shutil
import signal
import socket

import numpy as np
import pytest
from flax import nnx
from PIL import Image
from safetensors.numpy import load_file, save_file

from jshadow.data.sample import write_sample
from jshadow.errors import UserError
from jshadow.io.images import write_png
from jshadow.io.outputs import lock_folder
from jshadow.models import dinov2, fcn, semantic
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.pretrained import random_weights
from jshadow.training import loop
from jshadow.training.history import read_history
from jshadow.training.recipes import default_settings

pytestmark = pytest.mark.slow

FOUR_DEVICES = {"JAX_NUM_CPU_DEVICES": "4"}
KILL_AT_STEP_8 = """
import os, signal
from jshadow.training.loop import Trainer
update = Trainer.update
Trainer.update = lambda *x: os.kill(os.getpid(), signal.SIGKILL) if x[-1] == 8 else update(*x)
"""


def losses(run):
    return [row["loss"] for row in read_history(run)]


def with_one_bit_flipped(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    return content


def assert_same_update(run, reference):
    found, expected = (load_file(folder / "patch.safetensors") for folder in (run, reference))
    start = PatchCnn(3, "float32", rngs=nnx.Rngs(0))
    assert np.abs(expected["last.kernel"] - start.last.kernel[...]).mean() > 1e-3
    for name in expected.keys() - {"jshadow.sha256"}:
        assert np.abs(found[name] - expected[name]).mean() < 1e-5, name
    np.testing.assert_allclose(losses(run), losses(reference), rtol=1e-3)


@pytest.fixture(scope="module")
def killed(patch_command, spawn, tmp_path_factory):
    out = tmp_path_factory.mktemp("killed") / "run"
    assert spawn(*patch_command, "--out", out, before=KILL_AT_STEP_8).wait() == -signal.SIGKILL
    return out


def test_a_run_holds_its_settings_log_and_curves(unbroken):
    config = json.loads((unbroken / "config.json").read_text())
    assert (config["format"], config["seed"], config["schedules"]["patch"]["steps"]) == (3, 0, 10)
    assert len(config["validation_photos"]) == 1
    assert [row["step"] for row in read_history(unbroken) if "validation_ber" in row] == [2, 4, 6, 8, 10]
    assert np.asarray(Image.open(unbroken / "curves.png")).std() > 0
    assert not (unbroken / "checkpoints").exists()
    assert (unbroken / "patch.safetensors").stat().st_mode == (unbroken / "config.json").stat().st_mode


def test_the_recipe_follows_the_device(dataset, run_cli, tmp_path, monkeypatch):
    def stop(examples, out, settings, *rest):
        raise UserError(f"{settings.schedules['semantic'].steps} steps")

    monkeypatch.setattr("jshadow.training.run.train", stop)
    monkeypatch.setattr("jshadow.training.recipes.is_cpu", lambda: False)
    assert "10000 steps" in run_cli("train", dataset, "--out", tmp_path).stderr
    assert "1500 steps" in run_cli("train", dataset, "--out", tmp_path, "--recipe", "cpu").stderr


def test_four_devices_give_the_same_update_and_one_device_finishes_their_run(
    patch_command, spawn, unbroken, run_cli, tmp_path
):
    spawn(*patch_command, "--out", tmp_path, before=KILL_AT_STEP_8, **FOUR_DEVICES).wait()
    assert (tmp_path / "checkpoints/patch/6").is_dir()
    assert run_cli(*patch_command, "--out", tmp_path).status == 0
    assert_same_update(tmp_path, unbroken)


def test_two_processes_give_the_same_update(patch_command, spawn, unbroken, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    hosts = [
        spawn(*patch_command, "--out", tmp_path, "--coordinator", address, "--hosts", 2, "--host", host)
        for host in range(2)
    ]
    assert [host.wait(600) for host in hosts] == [0, 0]
    assert_same_update(tmp_path, unbroken)


def test_a_killed_run_resumes_and_ends_bit_for_bit_where_an_unbroken_one_does(
    patch_command, killed, unbroken, run_cli, tmp_path, monkeypatch
):
    shutil.copytree(killed, run := tmp_path / "run")
    steps, update = [], loop.Trainer.update
    monkeypatch.setattr(loop.Trainer, "update", lambda *x: steps.append(x[-1]) or update(*x))
    assert run_cli(*patch_command, "--out", run).status == 0
    assert steps == [7, 8, 9, 10]
    assert (run / "patch.safetensors").read_bytes() == (unbroken / "patch.safetensors").read_bytes()
    assert losses(run) == losses(unbroken)


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(
    patch_command, unbroken, run_cli, tmp_path, monkeypatch
):
    update = loop.Trainer.update

    def poisoned(trainer, state, crops, step):
        if step == 5:
            state.parameters["dense"]["bias"][...] *= np.nan
        return update(trainer, state, crops, step)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "update", poisoned)
        outcome = run_cli(*patch_command, "--out", tmp_path)
    assert outcome.status == 2 and "not finite at step 5" in outcome.stderr
    assert [path.name for path in tmp_path.glob("checkpoints/patch/*")] == ["4"]
    assert run_cli(*patch_command, "--out", tmp_path).status == 0
    assert_same_update(tmp_path, unbroken)


def test_a_full_disk_leaves_the_last_checkpoint(patch_command, killed, run_cli, tmp_path, monkeypatch):
    shutil.copytree(killed, run := tmp_path / "run")
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=10**6))
    outcome = run_cli(*patch_command, "--out", run)
    assert outcome.status == 2 and "Free some space" in outcome.stderr
    assert [path.name for path in run.glob("checkpoints/patch/*")] == ["6"]


def test_nothing_is_overwritten(patch_command, dataset, killed, unbroken, run_cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out, extra, cause in (
        (unbroken, [], "finished run"),
        (killed, ["--seed", 1], "other settings (seed"),
        (killed, ["--masks", dataset / "lazy_masks"], "photos or masks"),
        (tmp_path, [], "not a run"),
        (dataset, [], "overwrite the input"),
    ):
        before = {
            path: path.read_bytes() for path in out.rglob("[!.]*") if path.is_file() and ".jshadow" not in path.parts
        }
        outcome = run_cli(*patch_command, "--out", out, *extra)
        assert outcome.status == 2 and cause in outcome.stderr
        assert before == {
            path: path.read_bytes() for path in out.rglob("[!.]*") if path.is_file() and ".jshadow" not in path.parts
        }
    with lock_folder(killed):
        assert "another run" in run_cli(*patch_command, "--out", killed).stderr


def test_damaged_unfinished_and_newer_runs_are_named(patch_command, dataset, killed, unbroken, run_cli, tmp_path):
    assert "has not finished" in run_cli("evaluate", dataset, "--model", killed).stderr
    shutil.copytree(killed, run := tmp_path / "run")
    arrays = max(run.glob("checkpoints/**/d/*"), key=lambda path: path.stat().st_size)
    for content in (with_one_bit_flipped(arrays), b"damaged"):
        arrays.write_bytes(content)
        assert "checkpoint is damaged" in run_cli(*patch_command, "--out", run).stderr
    (run / "patch.safetensors").write_bytes(with_one_bit_flipped(unbroken / "patch.safetensors"))
    assert "patch.safetensors: damaged" in run_cli("evaluate", dataset, "--model", run).stderr
    (run / "patch.safetensors").write_bytes((unbroken / "patch.safetensors").read_bytes()[:1000])
    assert "patch.safetensors: damaged" in run_cli("evaluate", dataset, "--model", run).stderr
    (run / "config.json").write_text('{"format": 4}')
    assert "has format 4" in run_cli("evaluate", dataset, "--model", run).stderr


def test_the_stacked_cnn_trains_in_one_command_or_from_a_finished_fcn(dataset, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(fcn, "WIDTH", 2)
    save_file(random_weights(fcn.weight_shapes()), vgg := tmp_path / "vgg.safetensors")
    command = ["train", dataset, "--model", "stacked", "--size", 64, "--steps", 2, "--validation", 0]
    first, second = tmp_path / "first", tmp_path / "second"
    assert run_cli(*command, "--backbone", vgg, "--out", first).status == 0
    assert run_cli(*command, "--prior", first, "--out", second).status == 0
    assert [row["stage"] for row in read_history(second)] == ["fcn", "fcn", "patch", "patch"]
    weights = load_file(first / "patch.safetensors")
    assert weights["stages.0.0.kernel"].shape == (3, 3, 4, 50)
    assert (first / "patch.safetensors").read_bytes() == (second / "patch.safetensors").read_bytes()
    assert "other settings" in run_cli(*command, "--prior", first, "--seed", 1, "--out", tmp_path / "third").stderr
    assert run_cli("detect", dataset / "images", "--model", first, "--out", tmp_path / "masks").status == 0
    assert Image.open(tmp_path / "masks/scene000.png").size == (96, 64)


def test_the_semantic_model_learns_generated_shadows(dataset, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(semantic, "LAYERS", (1,))
    save_file(random_weights(dinov2.weight_shapes(depth=1)), tmp_path / "model.safetensors")
    options = ["--size", 96, "--steps", 60, "--validation", 0, "--backbone", tmp_path]
    run = tmp_path / "run"
    assert run_cli("train", dataset, "--out", run, *options).status == 0
    write_sample(unseen := tmp_path / "unseen", 4, seed=1, shape=(64, 96))
    scores = json.loads(run_cli("evaluate", unseen, "--model", run, "--backbone", tmp_path, "--json").stdout)
    assert scores["images"] == 4 and scores["ber"] < 10
    assert np.abs(load_file(run / "semantic.safetensors")["backbone.blocks.0.expand.adapter.up"]).max() > 0
    save_file(random_weights(dinov2.weight_shapes(depth=1), seed=1), tmp_path / "model.safetensors")
    assert "not the backbone that" in run_cli("evaluate", unseen, "--model", run, "--backbone", tmp_path).stderr


def test_unlabelled_pixels_teach_nothing(dataset, patch_command, run_cli, tmp_path):
    for path in (dataset / "masks").iterdir():
        mask = np.array(Image.open(path))
        write_png(tmp_path / "masks" / path.name, np.where(mask, mask, 128))  # Only shadow is labelled.
    options = ("--masks", tmp_path / "masks", "--ignore-value", 128, "--shadow-value", 255, "--steps", 20)
    assert run_cli(*patch_command, *options, "--out", tmp_path / "run").status == 0
    scores = json.loads(run_cli("evaluate", dataset, "--model", tmp_path / "run", "--include-seen", "--json").stdout)
    assert scores["non_shadow_error"] > 99


def test_an_unfinished_run_of_format_1_resumes(patch_command, killed, run_cli, tmp_path):
    shutil.copytree(killed, run := tmp_path / "run", ignore=shutil.ignore_patterns(".jshadow"))
    config = json.loads((run / "config.json").read_text())
    del config["optimiser"], config["init_sha256"]
    (run / "config.json").write_text(json.dumps(config | {"format": 1}))
    (run / "checkpoints/notes.txt").write_text("mine")
    assert run_cli(*patch_command, "--out", run).status == 0
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["notes.txt"]


def test_fine_tuning_is_shorter_on_few_photos():
    steps = [
        default_settings("semantic", tuning_photos=count).schedules["semantic"].steps for count in (1, 20, 100, 999)
    ]
    assert steps == [40, 40, 200, 300]


def test_fine_tuning_starts_from_the_run_and_inherits_its_photos(dataset, unbroken, run_cli, tmp_path):
    write_sample(own := tmp_path / "own", 2, seed=5, shape=(64, 96))
    command = ("train", own, "--init", unbroken, "--batch", 8, "--steps", 10, "--precision", "float32")
    run = tmp_path / "run"
    assert run_cli(*command, "--learning-rate", 1e-7, "--out", run).status == 0
    first, tuned = (load_file(folder / "patch.safetensors") for folder in (unbroken, run))
    assert 0 < max(np.abs(first[name] - tuned[name]).max() for name in first if first[name].dtype == "f") < 1e-5
    assert json.loads((run / "config.json").read_text())["size"] == 96
    for seen in (dataset, own):
        assert "trained on every photo" in run_cli("evaluate", seen, "--model", run).stderr
    assert "cannot start a fcn" in run_cli(*command, "--model", "fcn", "--out", tmp_path / "other").stderr
