"""A run's metrics log and its learning curves."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from jshadow.errors import UserError
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import write_text
from jshadow.training.loop import Row

METRICS, CURVES = "metrics.jsonl", "curves.png"


def read_history(folder: Path) -> list[Row]:
    """The rows of losses and errors that a run has logged so far."""
    path = folder / METRICS
    try:
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    except ValueError as error:
        raise UserError(f"{path}: damaged. Delete it to go on without the earlier rows.") from error


def write_history(outputs: OutputFolder, rows: list[Row]) -> None:
    """Write the rows as JSON lines."""
    with outputs.writing(outputs.folder / METRICS) as partial:
        write_text(partial, "".join(json.dumps(row) + "\n" for row in rows))


def record(outputs: OutputFolder, stage: str, row: Row) -> None:
    """Add a row, in place of any that a killed run logged after its last checkpoint."""
    rows = [old for old in read_history(outputs.folder) if old["stage"] != stage or old["step"] < row["step"]]
    write_history(outputs, [*rows, {"stage": stage, **row}])


def draw_curves(outputs: OutputFolder) -> None:
    """Plot the logged losses and errors of each stage."""
    rows = read_history(outputs.folder)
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
    with outputs.writing(outputs.folder / CURVES) as partial:
        figure.savefig(partial)


def remove(outputs: OutputFolder) -> None:
    """Remove the log and its plot."""
    for name in (METRICS, CURVES):
        outputs.remove(outputs.folder / name)
