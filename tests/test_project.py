import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jshadow.data.images import write_jpeg
from jshadow.data.sample import generate_scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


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
        "lssvm.md": lambda: len(names["results"]) == 3,
        "recovering.md": lambda: sum(map(np.sum, names["result"].masks)) > np.sum(names["lazy"]),
        "objects.md": lambda: 0 <= names["angle"] < 180,
    }
    assert checks[page.name]()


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
    for path in sorted(ROOT.glob("benchmarks/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jshadow"):
                exec(ast.unparse(node), {})
