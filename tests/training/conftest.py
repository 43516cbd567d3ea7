import os
import subprocess
import sys

import pytest

from jshadow.data.sample import write_sample


@pytest.fixture(scope="package")
def dataset(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("generated"), 8, shape=(64, 96))
    return folder


@pytest.fixture(scope="package")
def patch_command(dataset):
    """In float32, so that runs differ by no more than the order of their sums."""
    options = ["--model", "patch", "--size", 96, "--batch", 8, "--steps", 10, "--precision", "float32"]
    return ["train", dataset, *options]


@pytest.fixture(scope="package")
def spawn(tmp_path_factory):
    processes = []
    # Without cached bytecode, each process would spend seconds compiling its imports.
    common = {"PYTHONPYCACHEPREFIX": str(tmp_path_factory.mktemp("bytecode")), "PYTHONDONTWRITEBYTECODE": ""}

    def start(*arguments, before="", **environment):
        program = f"{before}\nfrom jshadow.cli import main\nmain()"
        command = [sys.executable, "-c", program, *map(str, arguments)]
        processes.append(subprocess.Popen(command, env={**os.environ, "JAX_PLATFORMS": "cpu", **common, **environment}))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


@pytest.fixture(scope="package")
def unbroken(patch_command, spawn, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "run"
    assert spawn(*patch_command, "--out", out).wait() == 0
    return out
