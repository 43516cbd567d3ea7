"""Two processes on loopback stand for two hosts."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from jshadow.cli.hosts import together
from jshadow.data.sample import write_sample
from jshadow.models.dinov2 import weight_shapes
from jshadow.models.pretrained import random_weights

pytestmark = pytest.mark.slow

# Prints each stage's work as a line of JSON, in place of a progress bar.
COUNT_WORK = """
import json, rich.progress
rich.progress.track = lambda items, description, total, **_: print(json.dumps([description.strip(), total])) or items
"""
# Keeps to two photos a cluster, so that there are clusters to share.
SMALL_CLUSTERS = "import jshadow.recovery.paper.cluster as c; c.MOST_REGIONS = 80"
# Host 0 waits in a collective, while host 1 does nothing.
STALL = """
import time, jax, numpy as np, jshadow.datasets.api as datasets
from jax.experimental.multihost_utils import process_allgather
def stall(*_, **__):
    process_allgather(np.ones(1))
    print("stalled", flush=True)
    time.sleep(600) if jax.process_index() else process_allgather(np.ones(1))
datasets.open_dataset = stall
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("data"), 8, seed=1, shape=(96, 128))
    save_file(random_weights(weight_shapes(depth=9)), folder / "model.safetensors")
    return folder


@pytest.fixture
def two_hosts():
    started = []

    def start(first, second=None, before="", **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        program = f"{before}\nfrom jshadow.cli import main\nmain()"
        environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_COORDINATOR_BIND_ADDRESS": address, **environment}
        for host, arguments in enumerate((first, second or first)):
            words = [sys.executable, "-c", program, *arguments, "--coordinator", address, "--hosts", 2, "--host", host]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            started.append(subprocess.Popen(list(map(str, words)), env=environment, **pipes))
        return started[-2:]

    yield start
    for host in started:
        host.kill()
        host.communicate()


def masks(out):
    return {path.name: np.array(Image.open(path)) for path in (out / "masks").iterdir()}


@pytest.mark.parametrize(("method", "devices"), [("paper", "1"), ("semantic", "2")])
def test_two_hosts_halve_every_stage_and_give_the_masks_of_one(
    method, devices, two_hosts, data, run_cli, tmp_path, monkeypatch
):
    options = ["--masks", data / "lazy_masks", "--method", method, "--backbone", data]
    options += ["--superpixels", 40] if method == "paper" else ["--alpha", 0.5]
    command = ["recover", data, *options, "--out"]
    hosts = two_hosts([*command, tmp_path / "two"], before=COUNT_WORK + SMALL_CLUSTERS, JAX_NUM_CPU_DEVICES=devices)
    outputs = [host.communicate(timeout=300) for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0], outputs
    first, second = (Counter(dict(json.loads(x) for x in out.splitlines() if x[:2] == '["')) for out, _ in outputs)
    assert first.keys() == second.keys() >= {"Checking files", "Reading photos", "Writing masks"} and len(first) >= 8
    for stage in first:
        assert abs(first[stage] - second[stage]) <= 1 and first[stage] <= 4, stage

    monkeypatch.setattr("jshadow.recovery.paper.cluster.MOST_REGIONS", 80)
    assert run_cli(*command, tmp_path / "one").status == 0
    np.testing.assert_equal(masks(tmp_path / "two"), masks(tmp_path / "one"))
    assert (tmp_path / "two/changes.csv").read_bytes() == (tmp_path / "one/changes.csv").read_bytes()
    assert json.loads((tmp_path / "two/summary.json").read_text())["changed_images"] > 0

    monkeypatch.delattr("jshadow.recovery.store.FolderStore.save")  # One host finds all that the two had done.
    assert run_cli(*command, tmp_path / "two").status == 0


@pytest.mark.parametrize(("command", "failing"), [("recover", 1), ("train", 0)])
def test_a_mistake_on_one_host_ends_both_with_its_message(command, failing, two_hosts, data, tmp_path):
    commands = [[command, data / "nowhere" if host == failing else data, "--out", tmp_path] for host in range(2)]
    for host in two_hosts(*commands):
        _, errors = host.communicate(timeout=120)
        assert host.returncode == 2
        assert f"Error on host {failing}: {data / 'nowhere'}: no such folder." in errors and "Traceback" not in errors


def test_hosts_name_the_bad_files_of_both_together(two_hosts, data, tmp_path):
    shutil.copytree(data, tmp_path / "data", ignore=shutil.ignore_patterns("*.safetensors"))
    for name in ("scene000", "scene001"):
        (tmp_path / f"data/images/{name}.png").write_text("damaged")
    for host in two_hosts(["recover", tmp_path / "data", "--out", tmp_path / "out"]):
        _, errors = host.communicate(timeout=120)
        assert host.returncode == 2 and "scene000.png" in errors and "scene001.png" in errors


def test_sigterm_ends_a_host_and_the_other_follows(two_hosts, data, tmp_path):
    hosts = two_hosts(["recover", data, "--out", tmp_path], before=STALL)
    for host in hosts:
        assert "stalled\n" in iter(host.stdout.readline, "")
    hosts[1].terminate()
    assert hosts[1].wait(30) == -signal.SIGTERM
    assert hosts[0].wait(60) != 0


def test_joining_takes_every_gpu_under_slurm_and_shares_no_autotuning(monkeypatch):
    import jax._src.distributed as distributed

    def stop(*arguments, **options):
        raise InterruptedError

    slurm = {"JOB_ID": "1", "STEP_NODELIST": "localhost", "NTASKS": "2", "PROCID": "1", "LOCALID": "0"}
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("XLA_FLAGS", "")
    settings = {}
    monkeypatch.setattr("jax.config.update", settings.__setitem__)
    monkeypatch.setattr(distributed.config, "update", settings.__setitem__)
    monkeypatch.setattr(distributed.xla_bridge, "backends_are_initialized", lambda: False)
    monkeypatch.setattr(distributed, "global_state", distributed.State())
    monkeypatch.setattr(distributed._jax, "get_distributed_runtime_client", stop)
    with pytest.raises(InterruptedError):
        distributed.initialize("127.0.0.1:1", 2, 1)
    assert settings.pop("jax_cuda_visible_devices") == "0"
    with pytest.raises(InterruptedError), together("127.0.0.1:1", 2, 1):
        pass
    assert "jax_cuda_visible_devices" not in settings
    assert "--xla_gpu_shard_autotuning=false" in os.environ["XLA_FLAGS"]
