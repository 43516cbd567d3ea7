import ast
import itertools
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from benchmarks.data import build
from jshadow.data.sample import generate_scene
from jshadow.formats.masks import read_mask
from jshadow.io.images import write_jpeg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_manuals_python_examples_run(page, tmp_path, monkeypatch, request):
    if "Detector" in examples(page):
        request.getfixturevalue("pretrained")
    monkeypatch.chdir(tmp_path)
    write_jpeg(Path("photo.jpg"), generate_scene(0)[0])
    exec(examples(page), names := {})
    photos = np.zeros((1, 96, 128, 3), np.float32)
    checks = {
        "detecting.md": lambda: (
            names["mask"].shape == (192, 256)
            and names["mask"].any()
            and names["gradient"].eval_shape(photos, names["shadows"]).shape == photos.shape
        ),
        "lssvm.md": lambda: names["result"].ok,
        "python.md": lambda: names["scores"]["ber"] > 0,
        "recovering.md": lambda: sum(map(np.sum, names["result"].masks)) > np.sum(names["lazy"]),
        "objects.md": lambda: 0 <= names["angle"] < 180,
    }
    assert checks[page.name]()


@pytest.mark.slow
@pytest.mark.parametrize(
    "module",
    [
        "annotation",
        "detection",
        "evaluation",
        "lssvm",
        "lssvm.estimators",
        "recovery",
        "review",
        "throughput.suite",
        "training",
    ],
)
def test_each_exported_name_has_an_example_that_runs(module, run_examples, request):
    if module == "detection":
        request.getfixturevalue("pretrained")
    run_examples(f"jshadow.{module}")


def test_the_version_is_that_of_the_project(run_cli):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert run_cli("--version")[:2] == (0, f"jshadow {version}\n")


def test_the_lazy_masks_are_made_again_from_the_official_layout(shared, tmp_path, monkeypatch):
    chosen = {split: build.stems(split)[::40] for split in ("sbu-train", "sbu-test", "sbu-official-train")}
    for split, (ours, theirs) in itertools.product(
        ("train", "test"), [("images", "ShadowImages"), ("masks", "ShadowMasks")]
    ):
        shutil.copytree(
            shared / "sbu" / split / ours, tmp_path / "SBU-Test" / theirs, copy_function=os.symlink, dirs_exist_ok=True
        )
    shutil.copytree(shared / "sbu-official-train", tmp_path / "SBUTrain4KRecoveredSmall", copy_function=os.symlink)
    monkeypatch.setattr(build, "stems", chosen.get)
    build.main(sbu=tmp_path, out=tmp_path / "built")
    made = list(tmp_path.glob("built/sbu/*/lazy_masks/*"))
    assert len(made) == 13
    for path in made:
        np.testing.assert_array_equal(read_mask(path), read_mask(shared / path.relative_to(tmp_path / "built")))


def test_links_in_the_manual_lead_somewhere():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_help_does_not_import_jax():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "recover.py", "--help"], capture_output=True, text=True
    )
    assert "--superpixels" in run.stdout
    assert not re.search(r"\| +jax\b", run.stderr)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs processor affinity")
def test_workers_follow_the_affinity():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert (
        subprocess.check_output([sys.executable, "-c", f"{pin}; import jshadow.parallel as p; print(p.WORKERS)"])
        == b"1\n"
    )


def test_the_benchmarks_import_names_that_exist():
    for path in sorted(ROOT.glob("benchmarks/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("jshadow", "benchmarks.paths")):
                exec(ast.unparse(node), {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "unused"),
    [("objects", "flax"), ("recovery.paper.method", "flax"), ("lssvm", "scipy.optimize"), ("evaluation", "jax")],
)
def test_a_package_does_not_import_large_libraries_that_it_may_not_need(module, unused):
    script = f"import sys, jshadow.{module}; assert {unused!r} not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
