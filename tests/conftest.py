import doctest
import importlib
import os
import pkgutil
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest
from hypothesis import settings

import jshadow
from benchmarks.paths import DATA
from jshadow import cli
from jshadow.data.sample import generate_scene, write_sample
from jshadow.errors import UserError
from jshadow.io.images import write_jpeg
from jshadow.models import dinov2
from jshadow.models.pretrained import load_weights

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"shared", "pretrained"} & set(item.fixturenames):
            item.add_marker("slow")


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the commands' caches out of the user's, and shared between the tests' workers and subprocesses."""
    own = tmp_path_factory.getbasetemp()
    cache = str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "compiled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", cache)
        jax.config.update("jax_compilation_cache_dir", cache)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip(f"needs {DATA}")
    return DATA


@pytest.fixture(scope="session")
def pretrained():
    """DINOv2's weights, which need the hub."""
    try:
        return load_weights(dinov2.REPOSITORY, dinov2.weight_shapes())
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture
def run_cli(capsys):
    """Run `jshadow ARGUMENTS...` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.run(list(map(str, arguments)))
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    """Run the docstring's example of each name that a module exports, beside `photo.jpg` and the dataset `sample`."""

    def run(module_name, **names):
        monkeypatch.chdir(tmp_path)
        write_jpeg(Path("photo.jpg"), generate_scene(0)[0])
        write_sample(Path("sample"), count=4)
        module, runner, report = importlib.import_module(module_name), doctest.DocTestRunner(), []
        for name in module.__all__:
            scope = {"np": np, "Path": Path, "lssvm": importlib.import_module("jshadow.lssvm"), **names}
            example = doctest.DocTestParser().get_doctest(getattr(module, name).__doc__, scope, name, None, 0)
            assert example.examples, f"{name} has no example"
            runner.run(example, out=report.append)
        assert not report, "".join(report)

    return run


@pytest.fixture
def cuda_programs(monkeypatch):
    """Each jitted function of the package that the test goes on to call, lowered for CUDA, by name."""
    programs = {}

    def lowering(function):
        def call(*arguments, **options):
            is_nested = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments))
            if not is_nested and function.__name__ not in programs:
                programs[function.__name__] = function.trace(*arguments, **options).lower(lowering_platforms=("cuda",))
            return function(*arguments, **options)

        call.lower = function.lower
        return call

    for found in pkgutil.walk_packages(jshadow.__path__, "jshadow."):
        if not found.name.endswith("tfds_builders"):
            for name, value in vars(module := importlib.import_module(found.name)).items():
                if isinstance(value, jax.stages.Wrapped):
                    monkeypatch.setattr(module, name, lowering(value))
    return programs
