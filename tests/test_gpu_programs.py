"""The programs as XLA's CUDA compiler builds them for an H100. No GPU is needed, and nothing is timed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def compiled():
    if not (ROOT / ".venv/cuda-compiler").is_dir():
        pytest.skip("needs the CUDA compiler that `make test` installs on Linux")
    command = [sys.executable, "-m", "benchmarks.speed.gpu_programs", "--every", "9"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def test_leave_one_out_is_one_factorisation_and_few_launches(compiled):
    assert compiled["loo"]["factorisations"] == 1
    assert 0 < compiled["loo"]["launches"] <= 100 and not compiled["loo"]["launches_between_waits"]


@pytest.mark.parametrize("method", ["semantic", "paper"])
def test_a_photo_takes_few_launches_no_wait_and_the_memory_planned_for_it(compiled, method):
    found = compiled[method]
    assert 0 < found["launches_a_photo"] <= 100
    assert not any(program["launches_between_waits"] for program in found["programs"].values())
    assert found["bytes_a_photo"] <= found["planned_bytes_a_photo"]


def test_the_solver_makes_many_flips_for_each_wait_and_keeps_to_its_memory(compiled):
    assert compiled["solver"]["shapes"] <= 12 and len(compiled["solver"]["programs"]) == 2
    for program in compiled["solver"]["programs"].values():
        flips, _ = program["launches_between_waits"]
        assert flips >= 64 * 4 and program["factorisations"] == 1
        assert program["peak_bytes"] <= program["planned_bytes"]


def test_the_semantic_models_gradient_compiles(compiled):
    assert compiled["training"]["launches"] > 0 and not compiled["training"]["launches_between_waits"]


def test_the_detector_runs_without_waiting_for_the_host(compiled):
    assert compiled["detection"]["launches"] > 0 and not compiled["detection"]["launches_between_waits"]
