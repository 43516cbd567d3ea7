"""The `jshadow` command. Each command imports JAX inside its body, so that `--help` is instant."""

import shlex
import sys
import warnings
from importlib import metadata
from typing import Annotated

import typer

from jshadow.cli.annotate import annotate
from jshadow.cli.benchmark import benchmark
from jshadow.cli.common import MISTAKE, explain, tell, telling_notes
from jshadow.cli.detect import detect
from jshadow.cli.evaluate import evaluate
from jshadow.cli.interrupt import exit_soon_after_interrupt
from jshadow.cli.intrinsic import intrinsic
from jshadow.cli.objects import objects
from jshadow.cli.recover import recover
from jshadow.cli.review import review
from jshadow.cli.train import train

app = typer.Typer(
    help="Shadow detection and noisy shadow label recovery.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"jshadow {metadata.version('jshadow')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    # Pillow's limit is below ours, which the reader enforces.
    warnings.filterwarnings("ignore", "Image size")


app.command()(detect)
app.command()(train)
app.command()(recover)
app.command()(review)
app.command()(annotate)
app.command()(evaluate)
app.command()(benchmark)
app.command()(intrinsic)
app.add_typer(objects, name="objects")


def main(command: str | None = None) -> None:
    """The program; the scripts at the root pass their own `command`."""
    exit_soon_after_interrupt()
    if command and sys.argv[1:] != ["--version"]:
        sys.argv.insert(1, command)
    run()


def run(arguments: list[str] | None = None) -> None:
    """By default with the program's own arguments, whose wildcards Typer then expands on Windows."""
    words = ["jshadow", *(sys.argv[1:] if arguments is None else arguments)]
    try:
        with telling_notes():
            app(arguments, prog_name="jshadow", obj=shlex.join(words))
    except Exception as error:
        if (cause := explain(error)) is None:
            raise
        tell(f"Error: {cause}")
        sys.exit(MISTAKE)
