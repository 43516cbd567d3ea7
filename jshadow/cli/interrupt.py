"""Make Ctrl-C prompt."""

import os
import signal
import socket
import threading
import time

from rich.console import Console

_GRACE_SECONDS = 1.0


def exit_soon_after_interrupt() -> None:
    """Give KeyboardInterrupt a moment to tidy up, then end the process, which loses nothing that is finished.

    Python would wait for a compilation or a factorisation to end, and that can take minutes.
    """
    listener, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach())

    def watch() -> None:
        while listener.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE_SECONDS)
        Console(stderr=True).show_cursor()  # A progress bar hides it.
        os._exit(128 + signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
