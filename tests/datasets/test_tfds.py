import json
import shutil
import sys

import numpy as np
import pytest

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.datasets.tfds import export_folder
from jshadow.errors import UserError
from jshadow.formats.masks import write_mask
from jshadow.io.images import write_png

pytestmark = pytest.mark.slow

LAYOUTS = {
    "SBU-shadow": {
        "train": ("SBUTrain4KRecoveredSmall/ShadowImages", "SBUTrain4KRecoveredSmall/ShadowMasks"),
        "test": ("SBU-Test/ShadowImages", "SBU-Test/ShadowMasks"),
    },
    "ISTD_Dataset": {"train": ("train/train_A", "train/train_B"), "test": ("test/test_A", "test/test_B")},
}
SEEDS = {"train": range(4), "test": range(4, 6)}


def scene(seed):
    return generate_scene(seed, (48, 64 + seed))[:2]


@pytest.fixture
def manual(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds" / "downloads" / "manual"


def download(manual, name, kind="zip"):
    """Make what the user would have downloaded."""
    for split, (photos, masks) in LAYOUTS[name].items():
        for seed in SEEDS[split]:
            photo, mask = scene(seed)
            write_png(manual / name / photos / f"scene {seed}.png", photo)
            write_mask(manual / name / masks / f"scene {seed}.png", mask)
    if kind:
        shutil.make_archive(manual / name, kind, manual, name)
        shutil.rmtree(manual / name)


@pytest.mark.parametrize(
    ("name", "archive", "kind"),
    [("sbu", "SBU-shadow", "zip"), ("istd", "ISTD_Dataset", "gztar"), ("istd", "ISTD_Dataset", None)],
)
def test_an_archive_comes_back_pixel_for_pixel(manual, name, archive, kind):
    download(manual, archive, kind)
    for spec, split in ((f"tfds:{name}", "train"), (f"tfds:{name}:test", "test")):
        examples = open_dataset(spec)
        assert [example.name for example in examples] == [f"scene {seed}" for seed in SEEDS[split]]
        for example, seed in zip(examples, SEEDS[split], strict=True):
            for found, expected in zip(example.read(), scene(seed), strict=True):
                np.testing.assert_array_equal(found, expected)
    assert list(manual.parents[1].rglob("*.array_record*"))


def test_without_array_record_as_on_macos_parquet_serves(manual, monkeypatch):
    monkeypatch.setattr("jshadow.datasets.tfds.find_spec", lambda name: None)
    download(manual, "SBU-shadow")
    np.testing.assert_array_equal(open_dataset("tfds:sbu:test")[0].read()[1], scene(4)[1])
    halves = [example.name for part in (":1", "1:") for example in open_dataset(f"tfds:sbu:train[{part}]")]
    assert sorted(halves) == [f"scene {seed}" for seed in SEEDS["train"]]
    assert not list(manual.parents[1].rglob("*.array_record*"))


def test_slices_and_the_cache_outlive_the_archive(manual):
    download(manual, "SBU-shadow")
    folder = export_folder("sbu:train")
    shutil.rmtree(manual)
    assert export_folder("sbu") == folder
    assert len(open_dataset("tfds:sbu:train[:3]")) == 3
    with pytest.raises(UserError, match="split validation"):
        export_folder("sbu:validation")


def test_evaluate_keeps_stdout_for_its_json(manual, run_cli, tmp_path):
    download(manual, "SBU-shadow")
    for seed in SEEDS["test"]:
        write_mask(tmp_path / "found" / f"scene {seed}.png", scene(seed)[1])
    scores = json.loads(run_cli("evaluate", "tfds:sbu:test", "--pred", tmp_path / "found", "--json").stdout)
    assert (scores["ber"], scores["images"]) == (0, 2)


def test_train_takes_a_tfds_set(manual, run_cli, tmp_path):
    download(manual, "ISTD_Dataset")
    options = ("--model", "patch", "--steps", 1, "--size", 64, "--batch", 4, "--validation", 0)
    assert run_cli("train", "tfds:istd", "--out", tmp_path / "run", *options).status == 0
    assert json.loads((tmp_path / "run" / "config.json").read_text())["photos"] == 4


def test_recover_takes_a_tfds_set(manual, run_cli, tmp_path):
    download(manual, "SBU-shadow")
    assert run_cli("recover", "tfds:sbu", "--out", tmp_path / "out", "--method", "paper").status == 0
    assert sorted(path.stem for path in tmp_path.glob("out/masks/*")) == [f"scene {seed}" for seed in SEEDS["train"]]


def test_mistakes_say_what_to_do(manual, monkeypatch):
    with pytest.raises(UserError, match=r"manual: Download SBU-shadow\.zip"):
        export_folder("sbu")
    manual.mkdir(parents=True, exist_ok=True)
    (manual / "SBU-shadow.zip").write_text("cut short")
    with pytest.raises(UserError, match=r"SBU-shadow\.zip"):
        export_folder("sbu")
    with pytest.raises(UserError, match="no such dataset"):
        export_folder("no_shadows_here")
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(UserError, match=r"jshadow\[tfds\]"):
        export_folder("sbu")
