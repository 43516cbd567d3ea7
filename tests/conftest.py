import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from jshadow.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the commands' caches out of the user's, and shared between the tests' subprocesses."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(cache := tmp_path_factory.mktemp("compiled")))
        import jax

        jax.config.update("jax_compilation_cache_dir", str(cache))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run `jshadow ARGUMENTS...` in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["jshadow", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
