"""`jshadow review`: label and review masks in a browser."""

import logging
import signal
from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import prepare_device
from jshadow.cli.detect import Backbone
from jshadow.errors import UserError


def review(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[OUT]", help="The output of `recover`, or of an earlier review.")
    ] = None,
    images: Annotated[Path | None, typer.Option(help="A folder of photos to label, or where OUT's now are.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the labels of --images.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="Whose masks labelling starts from: 'shipped', a run, or 'none'.",
            show_default="as last time, or shipped",
        ),
    ] = None,
    backbone: Backbone = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On this machine.", show_default="any free one")] = 0,
    allow_host: Annotated[
        str | None, typer.Option(help="The host of a proxy, such as JupyterHub, through which the page is opened.")
    ] = None,
) -> None:
    """Serve a page on which to accept, reject and correct masks. Every action is saved at once."""
    target = folder or out
    if target is None or (folder and out):
        raise UserError("Give the output folder of `recover`, or else --images and --out.")
    from jshadow.review import serve_review

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It would warn whenever a request has to wait.
    serve_review(
        target,
        _announce,
        images=images,
        model=model,
        backbone=backbone,
        port=port,
        allow_host=allow_host,
        before_detecting=prepare_device,
    )


def _announce(address: str) -> None:
    """From here on, Ctrl-C or `kill` ends the review in good order, which brings its report and exports up to date."""
    signal.set_wakeup_fd(-1)  # That may take longer than the moment which other commands get.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(address, flush=True)
