import json

import pytest
from PIL import Image

from jshadow.models import semantic
from jshadow.models.layers import fastest_dtype
from jshadow.throughput import networks, pipelines
from jshadow.throughput.presets import PRESETS, Preset
from jshadow.throughput.solver import cluster_sizes


def test_the_paper_preset_has_the_papers_shape():
    sizes = cluster_sizes(PRESETS["paper"].photos, PRESETS["paper"].clusters)
    assert (sizes.sum(), len(sizes), sizes.min(), sizes.max()) == (4085, 224, 10, 60)


@pytest.mark.slow
def test_the_networks_are_timed_and_checked(monkeypatch):
    monkeypatch.setattr(semantic, "LAYERS", (1,))
    for measure in (networks.detection, networks.training_step):
        measured = measure(Preset(128, (40,), 21, 2, 4, 64, 1))
        assert measured.seconds > 0 and 0 < measured.error < (1e-4 if fastest_dtype() == "float32" else 0.05)


@pytest.mark.slow
def test_every_stage_of_recovery_is_timed(tmp_path, monkeypatch):
    monkeypatch.delitem(pipelines.DEFAULTS, "paper")
    measured = {row.name: row for row in pipelines.recovery(Preset(128, (40,), 5, 1, 4, 64, 1), tmp_path)}
    assert measured["semantic: whole run"].counts["clusters"] > 1
    assert measured["semantic: leaving scenes out"].seconds > 0 and measured["semantic: refining masks"].seconds > 0


@pytest.mark.slow
def test_the_solver_parts_are_timed_checked_and_written(run_cli, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "quick", Preset(128, (40,), 21, 2, 4, 64, 1))
    monkeypatch.setattr("jax.config.update", lambda *_: None)  # Other tests want the compilation cache.
    outcome = run_cli("benchmark", "--only", "loo", "--only", "clusters", "--out", tmp_path)
    assert outcome.status == 0
    rows = {row["name"]: row for row in json.loads((tmp_path / "benchmark.json").read_text())["measurements"]}
    assert len(rows) == 6
    for name, row in rows.items():
        assert name in outcome.stdout
        assert row["error"] < 1e-4
    solved = rows["recover_clusters"]
    assert solved["per_second"]["regions"] * solved["seconds"] == pytest.approx(84)
    assert Image.open(tmp_path / "benchmark.png").width > 500
    assert "exists" in run_cli("benchmark", "--out", tmp_path).stderr
