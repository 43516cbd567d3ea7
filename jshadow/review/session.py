"""Open a review, and close it again."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from jshadow.io.output_folder import OutputFolder
from jshadow.review.desk import Desk
from jshadow.review.guesses import Guesses
from jshadow.review.history import History
from jshadow.review.queue import Queue


@contextmanager
def open_desk(queue: Queue, model: str | None = None, backbone: Path | None = None) -> Iterator[Desk]:
    """The folder is locked meanwhile. Unlabelled photos start from the masks of `model`, or from nothing."""
    with ExitStack() as stack:
        stack.enter_context(OutputFolder(queue.folder, "recover").locked())
        history, guesses = stack.enter_context(closing(History.open(queue.folder))), None
        if model is not None:
            from jshadow.detection import Detector

            guesses = Guesses(Detector(model, backbone), history)
            worker = threading.Thread(target=guesses.guess_all, args=[queue.entries])
            worker.start()
            stack.callback(worker.join)
            stack.callback(guesses.stop)
        yield Desk(queue, history, guesses)
