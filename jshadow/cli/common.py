"""Options, messages and progress that the commands share."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import platformdirs
import rich.progress
import typer
from rich.console import Console

from jshadow.errors import LOGGER, UserError, is_out_of_memory
from jshadow.parallel import Item

Dataset = Annotated[
    str | None,
    typer.Argument(
        help="A folder: images/ + masks/ or labels/, ShadowImages/ + ShadowMasks/, *_A/ + *_B/; or tfds:NAME:SPLIT.",
        show_default=False,
    ),
]
Images = Annotated[Path | None, typer.Option(help="A folder of photos, in place of DATASET's.")]
Masks = Annotated[
    Path | None, typer.Option(help="A folder of masks or an annotation tool's export, in place of DATASET's.")
]
ShadowValue = Annotated[
    str | None,
    typer.Option(help="The grey level, palette index or colour (#800000) of shadow, where the masks leave it open."),
]
IgnoreValue = Annotated[str | None, typer.Option(help="The mask value of unlabelled pixels.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace edited and foreign files too. They move to .jshadow/replaced/.")
]
Coco = Annotated[bool, typer.Option("--coco", help="Also write the masks to OUT/annotations.json, as COCO JSON.")]
Export = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FORMAT", help="Also write the masks as coco-polygons, yolo, geojson or colmap. It may be repeated."
    ),
]
White = Annotated[
    float | None,
    typer.Option(metavar="LEVEL", help="The white of 16-bit and float photos.", show_default="each photo's own"),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The seed of every random choice.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

MISTAKE = 2  # The exit status after an error that the user can put right.
_ARGUMENT = re.compile(r"`([a-z_]+)=([^`]*)`")
_OPTIONS = {"drawn_on": "boxes_on"}  # Where an option is not named as its argument is.


def explain(error: BaseException) -> str | None:
    """The message for a mistake that the user can put right, and None for any other error."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Put that right, and run the command again."
    if is_out_of_memory(error):
        return "out of memory. Free some, or use smaller photos or a smaller --batch, and run the command again."
    return None


def tell(message: str) -> None:
    """Messages go to stderr, as plain text: file names must not be read as markup."""
    print(_ARGUMENT.sub(_as_option, message), file=sys.stderr)


def _as_option(argument: re.Match[str]) -> str:
    return f"--{_OPTIONS.get(argument[1], argument[1]).replace('_', '-')} {argument[2]}".rstrip()


@contextmanager
def telling_notes() -> Iterator[None]:
    """Print the library's notes, each once: a file may be read several times."""
    told: set[str] = set()

    class Teller(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage()) not in told:
                told.add(message)
                tell(message)

    LOGGER.addHandler(teller := Teller())
    LOGGER.propagate = False  # Orbax gives the root logger a handler, which would print them again.
    try:
        yield
    finally:
        LOGGER.removeHandler(teller)
        LOGGER.propagate = True


def prepare_device() -> None:
    """What every command does before it computes. Naming the device shows up a GPU that JAX has not found."""
    from jshadow.devices import describe_devices

    enable_compilation_cache()
    tell(f"Device: {describe_devices()}.")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Show a progress bar on standard error while the items are used up."""
    return rich.progress.track(items, f"{description:<22}", total, console=Console(stderr=True))


def enable_compilation_cache() -> None:
    """Keep compiled programs between runs, in JAX_COMPILATION_CACHE_DIR or the user's cache folder."""
    import jax

    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("jshadow") / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
