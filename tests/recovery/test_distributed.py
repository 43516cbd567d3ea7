import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

SCRIPT = Path(__file__).parents[2] / "recover.py"


def test_two_hosts_with_two_devices_give_the_masks_that_one_gives(run_cli, sample, tmp_path):
    options = [sample, "--masks", sample / "lazy_masks", "--method", "paper", "--out"]
    assert run_cli("recover", *options, tmp_path / "one").status == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, SCRIPT, *options, tmp_path / "two", "--coordinator", address, "--hosts", "2", "--host"]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    hosts = [subprocess.Popen([*command, host], env=environment) for host in "01"]
    try:
        assert [host.wait(timeout=600) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    for path in sorted((sample / "masks").iterdir()):
        np.testing.assert_array_equal(*(Image.open(tmp_path / run / "masks" / path.name) for run in ("one", "two")))
