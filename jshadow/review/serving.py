"""All that `jshadow review` does."""

from collections.abc import Callable
from pathlib import Path

from jshadow.errors import UserError, note
from jshadow.review.queue import open_queue
from jshadow.review.server import serve
from jshadow.review.session import open_desk


def serve_review(
    folder: Path,
    announce: Callable[[str], None],
    *,
    images: Path | None = None,
    model: str | None = None,
    backbone: Path | None = None,
    port: int = 0,
    before_detecting: Callable[[], None] = lambda: None,
) -> None:
    """Serve the page on which masks are labelled and judged, until the program is interrupted.

    Args:
        folder: the output of a recovery or of an earlier review, or a new folder for the labels of `images`.
        announce: is called with the page's address, once the server listens.
        before_detecting: is called if a detector is about to be loaded. The other arguments are the options of
            `jshadow review`.

    Example:
        >>> from jshadow.review import serve_review
        >>> def stop(address):
        ...     raise RuntimeError(address.rpartition(":")[0])
        >>> serve_review(Path("labels"), stop, images=Path("sample/images"), model="none")
        Traceback (most recent call last):
        RuntimeError: http://127.0.0.1
    """
    queue = open_queue(folder, images)
    if queue.is_recovery and model:
        raise UserError(f"{folder}: is a recovery, and has its masks already. Leave out --model.")
    start = None if queue.is_recovery or model == "none" else model or "shipped"
    if start:
        before_detecting()

    def tell_address(address: str) -> None:
        note(f"Open this address to review {len(queue.entries)} photo(s). Ctrl-C ends the review.")
        announce(address)

    with open_desk(queue, start, backbone) as desk:
        serve(desk, port, tell_address)
