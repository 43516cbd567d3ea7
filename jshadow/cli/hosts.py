"""Several hosts that run one command: how they meet, and how a failure on one ends them all."""

import json
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer
from rich.console import Console

from jshadow.cli.common import MISTAKE, explain, tell, track
from jshadow.errors import UserError
from jshadow.parallel import Item, on_threads

Coordinator = Annotated[str | None, typer.Option(help="HOST:PORT of host 0.", rich_help_panel="Several hosts")]
Hosts = Annotated[int, typer.Option(min=1, help="How many take part.", rich_help_panel="Several hosts")]
Host = Annotated[int, typer.Option(min=0, help="This one's number.", rich_help_panel="Several hosts")]

_FAILURE = "jshadow/failure"  # The key under which the first host to fail leaves its status and message.
_SILENCE_SECONDS = 20  # A host that sends no heartbeat for this long was killed, and JAX ends the others.
_POLL_SECONDS = 0.25
_FAREWELL_MS = 5000  # How long a failing run waits for all hosts to have read the message.
_INTERRUPTED, _CRASHED = 130, 1


@contextmanager
def together(coordinator: str | None, count: int, host: int) -> Iterator[None]:
    """Run the block as one of `count` hosts. Enter it before anything runs on a device."""
    if (
        host >= count
        or (count > 1) != bool(coordinator)
        or (coordinator and not coordinator.split(":")[-1].isdecimal())
    ):
        raise UserError("Several hosts need --coordinator HOST:PORT, --hosts N and a --host from 0 to N − 1.")
    if not coordinator:
        yield
        return
    from jshadow import hosts

    _join(coordinator, count, host)
    client, finished = hosts.coordination(), threading.Event()
    watcher = threading.Thread(target=_exit_on_failure, args=(client, host, finished), daemon=True)
    watcher.start()
    try:
        yield
        hosts.wait_for_all()
    except (Exception, KeyboardInterrupt) as error:
        _announce(client, host, error)
        watcher.join()  # It ends the process.
        raise
    finished.set()
    watcher.join()


def spread(function: Callable[[Item], Any], items: Sequence[Item], description: str) -> list[Any]:
    """Each host does its share of the items, and all get every result."""
    from jshadow import hosts

    return hosts.gather_records(on_threads(track)(function, hosts.share(items), description))


def _join(coordinator: str, count: int, host: int) -> None:
    import jax

    # By default the hosts divide a program's autotuning between them. One that finds the program in its compilation
    # cache never does its part, and the others wait for it for ever.
    os.environ["XLA_FLAGS"] = f"--xla_gpu_shard_autotuning=false {os.environ.get('XLA_FLAGS', '')}"
    jax.config.update("jax_enable_preemption_service", False)  # It would catch SIGTERM, and carry on.
    jax.distributed.initialize(
        coordinator,
        count,
        host,
        cluster_detection_method="deactivate",  # Under Slurm or MPI, JAX would give each process a single GPU.
        heartbeat_timeout_seconds=_SILENCE_SECONDS,
    )


def _announce(client: Any, host: int, error: BaseException) -> None:
    import jax

    if isinstance(error, KeyboardInterrupt):
        status, message = _INTERRUPTED, "interrupted."
    elif cause := explain(error):
        status, message = MISTAKE, cause
    else:
        status, message = _CRASHED, "".join(traceback.format_exception(error))
    with suppress(jax.errors.JaxRuntimeError):  # Another host has failed first, or the coordinator is gone.
        client.key_value_set(_FAILURE, json.dumps([status, f"Error on host {host}: {message}"]))


def _exit_on_failure(client: Any, host: int, finished: threading.Event) -> None:
    """The main thread may be inside a collective that will never end, so this one ends the process."""
    import jax

    while not finished.wait(_POLL_SECONDS):
        try:
            status, message = json.loads(client.key_value_try_get(_FAILURE))
        except jax.errors.JaxRuntimeError:  # No host has failed.
            continue
        Console(stderr=True).show_cursor()  # A progress bar hides it.
        tell(message)
        with suppress(jax.errors.JaxRuntimeError):
            client.wait_at_barrier(f"{_FAILURE}/read", _FAREWELL_MS)
        if host == 0:
            time.sleep(1)  # It goes last, since JAX aborts any host that outlives the coordinator.
        os._exit(status)
