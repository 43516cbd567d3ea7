"""The policy for outputs, through the commands. Their numerics are replaced by cheap stand-ins."""

import errno
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jshadow.data.sample import write_sample
from jshadow.io.images import write_png
from jshadow.io.output_folder import OutputFolder, State
from jshadow.labels import label_map
from jshadow.recovery.plan import Plan, Revision
from tests.stubs import Killer

COMMANDS = {
    "detect": "detect {data}/images --out {out} --overlays",
    "intrinsic": "intrinsic {data}/images --angle 150 --out {out}",
    "annotate": "annotate --images {data}/images --strokes {data}/strokes --out {out}",
    "recover": "recover {data} --method paper --out {out}",
    "evaluate": "evaluate {data} --pred {data}/lazy_masks --csv {out}/changes.csv",
}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """Two sets of different photos with the same names."""
    folders = [tmp_path_factory.mktemp("set") for _ in range(2)]
    strokes = np.zeros((24, 32, 3), np.uint8)
    strokes[2:8, 2:8], strokes[14:20, 2:8] = 255, (255, 0, 0)
    for seed, folder in enumerate(folders):
        write_sample(folder, 2, seed, shape=(24, 32))
        for path in (folder / "images").iterdir():
            write_png(folder / "strokes" / path.name, strokes)
    return folders


@pytest.fixture
def run(run_cli, monkeypatch):
    """Every run's results differ from the last, as after a change of model. A run may be killed at a given step."""
    random, killer = np.random.default_rng(0), Killer(monkeypatch)

    def noise(*_):
        return random.random((24, 32), np.float32)

    def plan(driver, _):
        def revise(index):
            return Revision(label_map(noise() > 0.5), label_map(noise() > 0.5))

        return Plan(revise, lambda index, shape: np.zeros((*shape, 3), np.uint8), [np.array(driver.everything)], [{}])

    monkeypatch.setattr("jshadow.detection.folder.Detector", lambda *_: SimpleNamespace(white=None, probability=noise))
    monkeypatch.setattr("jshadow.objects.intrinsic_files.intrinsic_photo", lambda *_: 1 + noise())
    monkeypatch.setattr("jshadow.annotation.api.grow_strokes", lambda *_: noise() > 0.5)
    monkeypatch.setattr("jshadow.recovery.pipeline.make_plan", plan)

    def run(command, data, out, *options, killed_after=None):
        with killer.after(killed_after):
            return run_cli(*(word.format(data=data, out=out) for word in COMMANDS[command].split()), *options)
        return None

    return run


def visible(folder):
    return sorted(path for path in folder.rglob("*.*") if path.is_file() and "/." not in f"/{path.relative_to(folder)}")


RUNS = st.tuples(st.just("run"), st.integers(0, 5), st.integers(0, 5), st.none() | st.integers(0, 30))
EDITS = st.tuples(st.sampled_from(["edit", "copy", "add", "delete", "forget"]), st.integers(0, 9), st.integers(0, 9))


@pytest.mark.slow
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(COMMANDS)), st.lists(RUNS | EDITS, min_size=3, max_size=8))
def test_no_sequence_of_commands_edits_and_kills_loses_a_persons_byte(run, sets, usual, actions):
    with tempfile.TemporaryDirectory() as folder:
        out, written, set_aside = Path(folder), {}, []
        run(usual, sets[0], out)
        for number, (action, first, second, *kill) in enumerate([*actions, ("run", 5, 5, None)]):
            files = visible(out) or [out / "scene000.png"]
            path, other = files[first % len(files)], files[second % len(files)]
            if action == "run":
                command = list(COMMANDS)[first] if first < 2 else usual
                options = ["--overwrite"] * (second == 1)
                run(command, sets[second == 0], out, *options, killed_after=kill[0])
                for moved in [p for p in written if options and not (p.exists() and p.read_bytes() == written[p])]:
                    set_aside.append(written.pop(moved))
            elif action == "forget":
                shutil.rmtree(out / ".work", ignore_errors=True)
            elif action == "delete":
                path.unlink(missing_ok=True)
                written.pop(path, None)
            else:
                path = out / f"scene00{first % 3}.png" if action == "add" else path
                is_copy = action == "copy" and path.exists() and other.read_bytes() != path.read_bytes()
                path.write_bytes(content := other.read_bytes() if is_copy else b"work %d" % number)
                written[path] = content
            assert {path: path.read_bytes() for path in written} == written
            assert set(set_aside) <= {path.read_bytes() for path in out.glob(".jshadow/replaced/**/*.*")}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["detect", "recover"])
def test_a_kill_at_any_step_leaves_nothing_that_looks_edited(run, sets, tmp_path, command):
    for step in range(100):
        outcome = run(command, sets[0], tmp_path, killed_after=step)
        outputs = OutputFolder(tmp_path, command)
        assert {outputs.state(path) for path in visible(tmp_path)} <= {State.OWN}
        if outcome:
            break
    assert step > 10 and outcome.status == 0


@pytest.mark.parametrize("command", ["detect", "intrinsic", "annotate", "recover"])
def test_every_command_replaces_its_own_keeps_edits_and_refuses_the_rest(run, sets, tmp_path, command):
    assert run(command, sets[0], tmp_path).status == 0
    edited, untouched = (path for path in visible(tmp_path) if path.suffix == ".png" and path.parent.name != "changes")
    earlier = untouched.read_bytes()
    edited.write_bytes(earlier)
    outcome = run(command, sets[0], tmp_path)
    assert outcome.status == 0 and "Kept 1 edited" in outcome.stderr
    assert edited.read_bytes() == earlier != untouched.read_bytes()

    assert "was made from" in run(command, sets[1], tmp_path).stderr
    shutil.rmtree(tmp_path / ".jshadow")
    (tmp_path / "summary.json").unlink(missing_ok=True)
    outcome = run(command, sets[0], tmp_path)
    assert outcome.status == 2 and "did not write it" in outcome.stderr


def test_a_single_result_replaces_only_itself(run_cli, sets, tmp_path):
    data = shutil.copytree(sets[0], tmp_path / "data")
    command = ("evaluate", "--masks", data / "masks", "--pred", data / "lazy_masks", "--csv")
    (table := tmp_path / "each.csv").touch()
    assert run_cli(*command, table).status == run_cli(*command, table).status == 0
    table.write_text("with my notes")
    os.mkfifo(pipe := tmp_path / "pipe")
    for path, cause in ((table, "has been edited"), (data / "images/scene000.png", "did not write"), (pipe, "device")):
        outcome = run_cli(*command, path)
        assert outcome.status == 2 and cause in outcome.stderr
    assert pipe.is_fifo() and table.read_text() == "with my notes"


def test_masks_from_before_the_record_are_kept(run, sets, tmp_path):
    (tmp_path / ".jshadow-detect").touch()
    (tmp_path / "scene000.png").write_bytes(b"perhaps corrected")
    outcome = run("detect", sets[0], tmp_path)
    assert outcome.status == 0 and "Kept 1 edited" in outcome.stderr and (tmp_path / "scene001.png").exists()


@pytest.mark.parametrize("answer", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_written_to(run, sets, tmp_path, monkeypatch, answer):
    def flock(*_):
        raise OSError(answer, os.strerror(answer))

    monkeypatch.setattr("fcntl.flock", flock)
    outcome = run("annotate", sets[0], tmp_path)
    assert outcome.status == 0 and "has no locks" in outcome.stderr and (tmp_path / "scene000.png").exists()
