"""`jshadow benchmark`: measure this machine."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.console import Console
from rich.table import Table

from jshadow.cli.common import Json, Overwrite, tell
from jshadow.errors import UserError
from jshadow.throughput.presets import PRESETS

_RESULTS = ("benchmark.json", "benchmark.png")


class Part(StrEnum):
    """The choices of `--only`."""

    LOO = "loo"
    CLUSTERS = "clusters"
    RECOVERY = "recovery"
    NETWORKS = "networks"


def benchmark(
    preset: Annotated[
        Literal["quick", "full", "paper"], typer.Option(help="`paper` is 4,085 photos in 224 clusters.")
    ] = "quick",
    only: Annotated[list[Part] | None, typer.Option(help="Run this part alone. Repeat it for several.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for benchmark.json and benchmark.png.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Time recovery, leave-one-out, training and detection on generated data. Nothing is downloaded."""
    if out and (out / _RESULTS[0]).exists() and not overwrite:  # Unlike a mask, a measurement cannot be made again.
        raise UserError(f"{out / _RESULTS[0]}: exists. Choose another --out.")
    import jax

    from jshadow.devices import describe_devices
    from jshadow.io.output_folder import OutputFile
    from jshadow.io.outputs import write_json
    from jshadow.throughput import suite

    files = [OutputFile.checked(out / name, "benchmark", [], overwrite) for name in _RESULTS] if out else []
    jax.config.update("jax_enable_compilation_cache", False)  # Compile times must be real ones.
    tell(f"Device: {describe_devices()}.")
    summary = suite.run_benchmark(PRESETS[preset], only or suite.PARTS)
    if as_json:
        print(json.dumps(summary))
    else:
        Console(width=150).print(_table(summary))
    if files:
        with files[0].writing() as partial:
            write_json(partial, summary)
        with files[1].writing() as partial:
            suite.plot(summary, partial)


def _table(summary: dict[str, Any]) -> Table:
    def show(value: float | None, pattern: str, unit: float = 1) -> str:
        return "" if value is None else format(value / unit, pattern)

    columns = ("", "size", "run, s", "compile, s", "a second", "of matmul", "peak GiB", "off float64")
    table = Table(*columns, title=f"{summary['devices']} × {summary['device']}, {summary['cores']} cores", box=None)
    for row in summary["measurements"]:
        rates = (
            f"{rate / 1e9:,.0f} GFLOP" if unit == "flop" else f"{rate:,.1f} {unit}"
            for unit, rate in row["per_second"].items()
        )
        table.add_row(
            row["name"],
            show(row["size"], ",.0f"),
            show(row["seconds"], ".3g"),
            show(row["compile_seconds"], ".1f"),
            ", ".join(rates),
            show(row["matmul_share"], ".0%"),
            show(row["peak_bytes"], ".2f", 2**30),
            show(row["error"], ".0e"),
        )
    return table
