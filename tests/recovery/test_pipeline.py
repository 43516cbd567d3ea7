import csv
import errno
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from jshadow import devices
from jshadow.devices import describe_devices
from jshadow.evaluation.of_files import score_folders
from jshadow.formats.masks import write_mask
from jshadow.io import images
from jshadow.io.images import write_png
from jshadow.lssvm.scheduling import cluster_bytes
from jshadow.metrics import pool
from jshadow.models.dinov2 import Dinov2, weight_shapes
from jshadow.models.pretrained import random_weights
from jshadow.recovery.semantic import crossfit as semantic
from jshadow.recovery.store import FolderStore

pytestmark = pytest.mark.slow


def pixels(folder):
    return {path.stem: np.array(Image.open(path)) for path in sorted(folder.glob("*.png"))}


def work(out):
    return {path.relative_to(out) for path in out.glob(".work/*/*.np?")}


def scores(truths, predictions):
    return pool(image.counts for image in score_folders(truths, predictions)).scores()


def test_recovery_repairs_lazy_masks_and_accounts_for_every_change(recover, sample, tmp_path):
    assert recover(sample, tmp_path).status == 0
    before, after = (scores(sample / "masks", masks) for masks in (sample / "lazy_masks", tmp_path / "masks"))
    assert after["ber"] < 0.6 * before["ber"]
    assert after["accuracy"] > before["accuracy"]
    lazy, recovered = pixels(sample / "lazy_masks"), pixels(tmp_path / "masks")
    assert set(np.unique(list(recovered.values()))) == {0, 255}
    with (tmp_path / "changes.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert rows == sorted(rows, key=lambda row: -float(row["changed_percent"]))
    added = {name: (recovered[name] > lazy[name]).sum() for name in lazy}
    assert {row["name"]: int(row["added_pixels"]) for row in rows} == added
    assert json.loads((tmp_path / "summary.json").read_text())["added_pixels"] == sum(added.values())

    assert recover(sample, tmp_path, "--alpha", 1, "--beta", 1).status == 0
    np.testing.assert_equal(pixels(tmp_path / "masks"), lazy)
    assert json.loads((tmp_path / "summary.json").read_text())["held_back_pixels"] > sum(added.values()) / 4


def test_resuming_repeats_nothing_and_reuses_nothing_stale(recover, sample, tmp_path, monkeypatch):
    data, out = shutil.copytree(sample, tmp_path / "data"), tmp_path / "out"
    saved, save = [], FolderStore.save

    def save_until_interrupted(store, key, record):
        if len(saved) >= 7 and not interrupted:  # Two threads can take the count past 7 together.
            interrupted.append(True)
            raise KeyboardInterrupt
        save(store, key, record)
        saved.append((type(record), key))

    interrupted = []
    monkeypatch.setattr(FolderStore, "save", save_until_interrupted)
    assert recover(data, out).status == 130
    assert not (out / "summary.json").exists()
    assert recover(data, out).status == 0
    assert len(saved) == len(set(saved))

    for number, path in enumerate(sorted((out / ".work").glob("*/*.npy"))[::2]):
        path.write_bytes(path.read_bytes()[:-99] + b"\xff" * (99 * (number % 2)))
    (out / ".work/embeddings").mkdir()
    (out / f".work/embeddings/{'0' * 32}.npz").write_bytes(b"from an earlier release")
    shutil.copy(data / "masks/scene000.png", data / "lazy_masks")
    write_png(data / "images/scene001.png", pixels(data / "images")["scene001"] // 2)
    assert recover(data, out).status == recover(data, tmp_path / "fresh").status == 0
    np.testing.assert_equal(pixels(out / "masks"), pixels(tmp_path / "fresh/masks"))
    assert work(out) == work(tmp_path / "fresh")


def test_other_weights_or_another_precision_are_not_served_from_the_cache(
    run_cli, sample, backbone, tmp_path, monkeypatch
):
    def described(weights):
        run_cli("recover", sample, "--out", tmp_path / "out", "--backbone", weights)
        return {path.name for path in tmp_path.glob("out/.work/features/*")}

    first = described(backbone)
    save_file(random_weights(weight_shapes(), seed=1), tmp_path / "model.safetensors")
    assert len(first) == 4 and not first & described(tmp_path)
    assert described(backbone) == first
    monkeypatch.setattr(semantic, "fastest_dtype", lambda: "float16")
    monkeypatch.setattr(semantic.dinov2, "Dinov2", lambda weights, _, depth, real=Dinov2: real(weights, None, depth))
    assert not first & described(backbone)


def test_a_photo_is_decoded_three_times(recover, sample, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(images, "decode", lambda path, real=images.decode: opened.append(path) or real(path))
    outcome = recover(sample, tmp_path)
    assert outcome.status == 0 and f"Device: {describe_devices()}." in outcome.stderr
    times = Counter(Counter(opened).values())  # A few are looked at once more, in case the masks are inverted.
    assert times.keys() <= {3, 4} and times[4] <= 8


def test_clusters_shrink_to_fit_the_device_before_any_long_work(run_cli, sample, tmp_path, monkeypatch):
    command = ("recover", sample, "--method", "paper", "--out", tmp_path)
    monkeypatch.setattr(devices, "working_bytes", lambda: 1 << 20)
    outcome = run_cli(*command)
    assert outcome.status == 2 and "too little for 250 superpixels" in outcome.stderr
    assert not work(tmp_path)
    monkeypatch.setattr(devices, "working_bytes", lambda: cluster_bytes(512, bins=346))
    assert run_cli(*command).status == 0
    assert max(len(c["photos"]) for c in json.loads((tmp_path / "summary.json").read_text())["clusters"]) <= 2


@pytest.mark.parametrize("failing", [".work/", "masks/scene002", "report.html"])
def test_a_full_disk_leaves_no_finished_look_and_the_next_run_finishes(recover, sample, tmp_path, monkeypatch, failing):
    def replace_unless_full(partial, target, replace=Path.replace):
        if failing in target.as_posix():
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_full)
        outcome = recover(sample, tmp_path)
    assert outcome.status == 2 and "No space left" in outcome.stderr and failing in outcome.stderr
    assert not (tmp_path / "summary.json").exists() and not any(tmp_path.rglob(".partial*"))
    assert recover(sample, tmp_path).status == 0
    assert len(pixels(tmp_path / "masks")) == 4 and not (tmp_path / "earlier-masks").exists()


def test_trusted_rejected_and_ignored(recover, sample, tmp_path, monkeypatch):
    data, out, names = shutil.copytree(sample, tmp_path / "data"), tmp_path / "out", tmp_path / "names.txt"
    lazy = pixels(data / "lazy_masks")
    recover(data, out)
    free = pixels(out / "masks")
    name = max(lazy, key=lambda name: (free[name] != lazy[name]).sum())
    names.write_bytes(f"\ufeff{name}.png\r\n\r\n".encode())

    with monkeypatch.context() as patch:
        patch.delattr(FolderStore, "save")  # Nothing may be solved again.
        assert recover(data, out, "--reject", names).status == 0
    np.testing.assert_equal(pixels(out / "masks"), {**free, name: lazy[name]})
    other = min(set(lazy) - {name})
    write_png(out / f"masks/{other}.png", edited := 255 - free[other])
    shutil.rmtree(out / ".work")
    told = recover(data, out).stderr
    assert "Kept 1 edited" in told and "Kept 1 mask(s) rejected" in told
    np.testing.assert_equal([pixels(out / "masks")[each] for each in (name, other)], [lazy[name], edited])
    assert json.loads((out / "summary.json").read_text())["edited"] == [other]

    (out / f"masks/{other}.png").unlink()
    (nobody := tmp_path / "nobody.txt").touch()
    assert "1 mask(s) are no longer rejected" in recover(data, out, "--reject", nobody).stderr
    np.testing.assert_equal(pixels(out / "masks"), free)

    for options in (["--trusted", names], []):
        assert recover(data, out, *options).status == 0
        np.testing.assert_equal(pixels(out / "masks")[name], lazy[name])

    missed = free[name] > lazy[name]
    write_png(data / f"lazy_masks/{name}.png", np.where(missed, 128, lazy[name]).astype(np.uint8))
    assert recover(data, out, "--ignore-value", 128, "--trusted", nobody).status == 0
    assert missed.any()
    np.testing.assert_array_equal(pixels(out / "masks")[name] == 128, missed)

    names.write_text("nobody")
    assert "'nobody' is no photo" in recover(data, out, "--reject", names, "--ignore-value", 128).stderr


def test_one_photo_and_degenerate_photos(recover, sample, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for name, shape, marked in (("black", (30, 40), False), ("thin", (50, 1), True), ("dot", (1, 1), False)):
        write_png(data / f"images/{name}.png", np.zeros((*shape, 3), np.uint8))
        write_mask(data / f"lazy_masks/{name}.png", np.full(shape, marked))
    (data / "masks").mkdir()
    assert recover(data, out).status == 0
    assert {name: mask.shape for name, mask in pixels(out / "masks").items()} == {
        name: mask.shape for name, mask in pixels(data / "lazy_masks").items()
    }

    shutil.rmtree(data)
    shutil.copytree(sample, data, ignore=shutil.ignore_patterns("scene00[123]*"))
    assert recover(data, out).status == 0
    assert list(pixels(out / "masks")) == ["scene000"]
    assert len(pixels(out / "earlier-masks")) == 3
    assert scores(data / "masks", out / "masks")["ber"] <= scores(data / "masks", data / "lazy_masks")["ber"] + 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "."], "could overwrite the input"),
        (["--out", ".", "--masks", "lazy_masks"], "did not write it"),
        (["--out", "images/out"], "lies in the input folder"),
        (["--out", "out", "--alpha", "nan"], "must lie in [0, 1]"),
        (["--out", "out", "--superpixels", "100000"], "--superpixels must lie"),
        (["--out", "out", "--backbone", "nowhere"], "'paper' needs no backbone"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_lost(run_cli, sample, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(shutil.copytree(sample, tmp_path / "data"))
    outcome = run_cli("recover", ".", *options)
    assert outcome.status == 2
    assert cause in outcome.stderr
    np.testing.assert_equal(pixels(tmp_path / "data/masks"), pixels(sample / "masks"))


def test_the_papers_method_on_real_photos(shared, run_cli, tmp_path):
    for folder in ("images", "masks", "lazy_masks"):
        (tmp_path / folder).mkdir()
        for path in sorted((shared / "sbu/train/images").iterdir())[::38]:
            name = path.name if folder == "images" else f"{path.stem}.png"
            (tmp_path / folder / name).symlink_to(shared / "sbu/train" / folder / name)
    lazy = scores(tmp_path / "masks", tmp_path / "lazy_masks")["ber"]
    options = ("--masks", tmp_path / "lazy_masks", "--out", tmp_path / "out", "--method", "paper")
    assert run_cli("recover", tmp_path, *options).status == 0
    assert scores(tmp_path / "masks", tmp_path / "out/masks")["ber"] < lazy
