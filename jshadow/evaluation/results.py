"""Scored test sets, and the summaries, tables and comparisons that are made of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jshadow.datasets.examples import Example
from jshadow.errors import UserError
from jshadow.io.images import Mask
from jshadow.metrics import Counts, compare, pool


class Scored(NamedTuple):
    """The counts of one image, whether a file or a model gave its prediction."""

    name: str
    counts: Counts
    example: Example | None  # Unknown where only masks were given.
    predict: Callable[[], Mask]  # Gives the prediction again, upright.


class TestSet(NamedTuple):
    """The scored images of one dataset."""

    name: str
    scored: list[Scored]
    left_out: int  # Photos that the model was trained on.
    inputs: list[Path]


def summarise(sets: Sequence[TestSet]) -> dict[str, Any]:
    """The scores of all sets pooled, with each set's own under `sets`."""

    def pooled(some: Sequence[TestSet]) -> dict[str, Any]:
        counts = [image.counts for test_set in some for image in test_set.scored]
        scores = pool(counts).scores() if counts else dict.fromkeys(Counts(1, 0, 1, 0).scores())
        return {**scores, "images": len(counts), "left_out": sum(test_set.left_out for test_set in some)}

    return {**pooled(sets), "sets": [{"dataset": test_set.name, **pooled([test_set])} for test_set in sets]}


def csv_row(image: Scored, dataset: str) -> dict[str, Any]:
    """One image's scores and counts, as a row of the table."""
    scores = image.counts.scores()
    overlap = {name: scores.pop(name) for name in ("iou", "f1")}
    return {"name": image.name, **scores, **image.counts._asdict(), "dataset": dataset, **overlap}


def compare_sets(first: Sequence[TestSet], second: Sequence[TestSet], against: str) -> dict[str, Any]:
    """On the images that both have scored, which are those that neither model was trained on."""

    def by_image(sets: Sequence[TestSet]) -> dict[tuple[int, str], Counts]:
        return {
            (number, str(image.example.photo) if image.example else image.name): image.counts
            for number, each in enumerate(sets)
            for image in each.scored
        }

    ours, theirs = by_image(first), by_image(second)
    shared = [key for key in ours if key in theirs]
    if not shared:
        raise UserError(f"{against}: shares no unseen photo with the first model. Use others, or `include_seen=`.")
    found = compare([ours[key] for key in shared], [theirs[key] for key in shared])
    return {"against": against, "images": len(shared), **{name: each._asdict() for name, each in found.items()}}
