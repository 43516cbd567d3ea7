"""A recovery's result in a few sentences, for the command and the review. This file imports nothing heavy."""

from collections.abc import Mapping
from typing import Any


def describe_result(summary: Mapping[str, Any]) -> str:
    """What has changed, and how many wrong pixels are thought to remain. Silence must not read as "clean"."""
    added, removed = (100 * summary[name] / summary["pixels"] for name in ("added_pixels", "removed_pixels"))
    changed = (
        f"Changed {summary['changed_images']} of {summary['images']} masks: {added:.2f}% of all pixels added, "
        f"{removed:.2f}% removed."
    )
    if summary["abstention"]:
        yours = f" By your own verdicts: {changed}" if summary["changed_images"] else ""
        return f"This set was not judged, so its masks may still be wrong. {summary['abstention']}{yours}"
    if summary["error_before"] is None or summary["error_after"] is None:
        return changed
    return (
        f"{changed} An estimated {summary['error_before']:.2%} of a mask's pixels were wrong, "
        f"and {summary['error_after']:.2%} still are."
    )
