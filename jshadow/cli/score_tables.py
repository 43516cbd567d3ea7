"""The tables that `evaluate` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

COLUMNS = {
    "ber": "BER",
    "shadow_error": "shadow",
    "non_shadow_error": "non-shadow",
    "accuracy": "accuracy",
    "iou": "IoU",
    "f1": "F1",
}


def score_table(summaries: Sequence[Mapping[str, Any]]) -> str:
    """The scores as aligned text, with a row for each test set."""
    rows = [["test set", "images", "left out", *(f"{heading} %" for heading in COLUMNS.values())]]
    for summary in summaries:
        rates = (_number(summary[key]) for key in COLUMNS)
        rows.append([summary["dataset"], str(summary["images"]), str(summary["left_out"]), *rates])
    return _aligned(rows)


def comparison_table(comparison: Mapping[str, Any], name: str) -> str:
    """Two models' scores as aligned text, with their differences and intervals."""
    rows = [[f"on {comparison['images']} images", name, comparison["against"], "difference", "95% interval"]]
    for key, heading in COLUMNS.items():
        found = comparison[key]
        interval = "-" if found["low"] is None else f"{found['low']:+.2f} to {found['high']:+.2f}"
        scores = (_number(found["first"]), _number(found["second"]), _number(found["difference"], "+"))
        rows.append([f"{heading} %", *scores, interval])
    return _aligned(rows)


def _number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.2f}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
