import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from jshadow.data.images import write_png
from jshadow.data.masks import write_mask
from jshadow.data.sample import generate_scene

SCRIPT = Path(__file__).parents[2] / "recover.py"


@contextmanager
def two_hosts(*options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, SCRIPT, *options, "--coordinator", address, "--hosts", "2", "--host"]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    hosts = [subprocess.Popen([*command, host], env=environment) for host in "01"]
    try:
        yield hosts
    finally:
        for host in hosts:
            host.kill()
            host.wait()


def test_two_hosts_with_two_devices_give_the_masks_that_one_gives_though_killed_once(run_cli, sample, tmp_path):
    options = [sample, "--masks", sample / "lazy_masks", "--method", "paper", "--out"]
    assert run_cli("recover", *options, tmp_path / "one").status == 0
    with two_hosts(*options, tmp_path / "two") as hosts:
        while not any(tmp_path.glob("two/.work/samples/[!.]*")):
            assert [host.poll() for host in hosts] == [None, None]
            time.sleep(0.05)
    assert not (tmp_path / "two/summary.json").exists()
    with two_hosts(*options, tmp_path / "two") as hosts:
        assert [host.wait(timeout=600) for host in hosts] == [0, 0]
    for path in sorted((sample / "masks").iterdir()):
        np.testing.assert_array_equal(*(Image.open(tmp_path / run / "masks" / path.name) for run in ("one", "two")))


def test_every_kernel_lowers_for_cuda(recover, sample, tmp_path, cuda_programs):
    assert recover(sample, tmp_path).status == 0
    own = {"paper": {"texton_maps", "_solve_batch"}, "semantic": {"patch_features", "fit_moments", "margin_maps"}}
    assert {"_cluster", "_gist_and_lab", *own[recover.method]} <= set(cuda_programs)


def test_photos_of_new_sizes_compile_nothing(recover, sample, tmp_path):
    def write(folder, shapes):
        for seed, shape in enumerate(shapes):
            photo, _, lazy = generate_scene(seed, shape)
            write_png(folder / f"images/{seed}.png", photo)
            write_mask(folder / f"lazy_masks/{seed}.png", lazy)
        (folder / "masks").mkdir()
        return folder

    def count(event, seconds, **details):
        compiled.extend([details] * event.endswith("backend_compile_duration"))

    compiled = []
    assert recover(write(tmp_path / "first", [(96, 128), (128, 96)] * 2), tmp_path / "one").status == 0
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        others = write(tmp_path / "second", [(111, 200), (301, 90), (77, 77), (250, 333)])
        assert recover(others, tmp_path / "two").status == 0
        assert not compiled
        jax.jit(lambda x: x + 1)(1)
        assert len(compiled) == 1
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
