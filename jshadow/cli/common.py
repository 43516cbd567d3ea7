"""Options, messages and progress that the commands share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import platformdirs
import rich.progress
import typer
from rich.console import Console

from jshadow.errors import UserError
from jshadow.parallel import Item

Dataset = Annotated[
    str | None,
    typer.Argument(
        help="A folder with images/ + masks/, ShadowImages/ + ShadowMasks/ or *_A/ + *_B/; or tfds:NAME:SPLIT.",
        show_default=False,
    ),
]
Images = Annotated[Path | None, typer.Option(help="A folder of photos, in place of DATASET's.")]
Masks = Annotated[Path | None, typer.Option(help="A folder of masks, in place of DATASET's.")]
ShadowValue = Annotated[
    str | None,
    typer.Option(help="The grey level, palette index or colour (#800000) of shadow in masks of several classes."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The seed of every random choice.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Coordinator = Annotated[str | None, typer.Option(help="HOST:PORT of host 0.", rich_help_panel="Several hosts")]
Hosts = Annotated[int, typer.Option(min=1, help="How many take part.", rich_help_panel="Several hosts")]
Host = Annotated[int, typer.Option(min=0, help="This one's number.", rich_help_panel="Several hosts")]


def join_hosts(coordinator: str | None, hosts: int, host: int) -> None:
    """Call this before anything runs on a device."""
    if host >= hosts or (hosts > 1) != bool(coordinator):
        raise UserError("Several hosts need --coordinator HOST:PORT, --hosts N and a --host from 0 to N − 1.")
    if coordinator:
        import jax

        # The others wait at their exit while host 0 writes the outputs.
        jax.distributed.initialize(coordinator, hosts, host, shutdown_timeout_seconds=86_400)


def tell(message: str) -> None:
    """Messages go to stderr, as plain text: file names must not be read as markup."""
    print(message, file=sys.stderr)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return rich.progress.track(items, f"{description:<22}", total, console=Console(stderr=True))


def enable_compilation_cache() -> None:
    """Keep compiled programs between runs, in JAX_COMPILATION_CACHE_DIR or the user's cache folder."""
    import jax

    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("jshadow") / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
