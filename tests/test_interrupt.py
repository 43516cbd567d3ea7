import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

STUCK_ON_THE_DEVICE = """
import signal
import jax
from jshadow import cli
from jshadow.parallel import thread_map

signal.signal(signal.SIGINT, signal.default_int_handler)  # As in a terminal: a shell's background jobs ignore it.
endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: x + 1, x)).lower(1.0).compile()

def work(start):
    print("working", flush=True)
    return endless(start).block_until_ready()

cli.app.command("stuck")(lambda: list(thread_map(work, [1.0])))
cli.main("stuck")
"""


def test_ctrl_c_ends_a_command_that_waits_for_the_device():
    with subprocess.Popen([sys.executable, "-c", STUCK_ON_THE_DEVICE], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().strip() == b"working"
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()
