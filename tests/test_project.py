import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_examples_in_the_lssvm_manual_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/lssvm.md").read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(blocks), names := {})
    assert len(names["results"]) == 3


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_help_does_not_import_jax():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "recover.py", "--help"], capture_output=True, text=True
    )
    assert "--superpixels" in run.stdout
    assert not re.search(r"\| +jax\b", run.stderr)
