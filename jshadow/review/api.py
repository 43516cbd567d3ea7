"""All that `jshadow review` does."""

from collections.abc import Callable
from pathlib import Path

from jshadow.errors import note
from jshadow.review.opening import open_session
from jshadow.review.server import serve


def serve_review(
    folder: Path,
    announce: Callable[[str], None],
    *,
    images: Path | None = None,
    model: str | None = None,
    backbone: Path | None = None,
    port: int = 0,
    allow_host: str | None = None,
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
    with open_session(folder, images, model, backbone, before_detecting) as session:

        def tell_address(address: str) -> None:
            note(f"Open this address to review {len(session.names)} photo(s). Ctrl-C ends the review.")
            announce(address)

        serve(session, port, tell_address, allow_host)
        note(f"Every action is saved. The masks are in {session.workspace.masks}.")
