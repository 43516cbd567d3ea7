"""A run's metrics log and its learning curves."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from jshadow.data.outputs import atomic_path, write_text
from jshadow.errors import UserError
from jshadow.training.loop import Row

METRICS, CURVES = "metrics.jsonl", "curves.png"


def read_history(folder: Path) -> list[Row]:
    path = folder / METRICS
    try:
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    except ValueError as error:
        raise UserError(f"{path}: damaged. Delete it to go on without the earlier rows.") from error


def write_history(folder: Path, rows: list[Row]) -> None:
    write_text(folder / METRICS, "".join(json.dumps(row) + "\n" for row in rows))


def record(folder: Path, stage: str, row: Row) -> None:
    """Add a row, in place of any that a killed run logged after its last checkpoint."""
    rows = [old for old in read_history(folder) if old["stage"] != stage or old["step"] < row["step"]]
    write_history(folder, [*rows, {"stage": stage, **row}])


def draw_curves(folder: Path) -> None:
    rows = read_history(folder)
    stages = list(dict.fromkeys(row["stage"] for row in rows))
    figure = Figure(figsize=(10, 3.5 * len(stages)))
    for stage, (losses, errors) in zip(stages, figure.subplots(len(stages), 2, squeeze=False), strict=True):
        for axes, name, style in (
            (losses, "loss", "C0-"),
            (losses, "validation_loss", "C1o-"),
            (errors, "validation_ber", "C1o-"),
        ):
            logged = {row["step"]: row[name] for row in rows if row["stage"] == stage and name in row}
            axes.plot(list(logged), list(logged.values()), style, label=name.replace("_", " "))
        losses.set(title=stage, xlabel="step", ylabel="loss", ylim=0)
        errors.set(title=stage, xlabel="step", ylabel="validation BER (%)", ylim=0)
        losses.legend()
    figure.subplots_adjust(0.08, 0.14 / len(stages), 0.98, 1 - 0.1 / len(stages), 0.22, 0.4)
    with atomic_path(folder / CURVES) as partial:
        figure.savefig(partial)


def remove(folder: Path) -> None:
    for name in (METRICS, CURVES):
        (folder / name).unlink(missing_ok=True)
