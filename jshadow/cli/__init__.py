"""The `jshadow` command. Each command imports JAX inside its body, so that `--help` is instant."""

import shlex
import sys
import warnings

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


@app.callback()
def _start() -> None:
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
    run([command, *sys.argv[1:]] if command else sys.argv[1:])


def run(arguments: list[str]) -> None:
    try:
        with telling_notes():
            app(arguments, prog_name="jshadow", obj=shlex.join(["jshadow", *arguments]))
    except Exception as error:
        if (cause := explain(error)) is None:
            raise
        tell(f"Error: {cause}")
        sys.exit(MISTAKE)
