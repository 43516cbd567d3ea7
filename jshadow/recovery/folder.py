"""The files of a recovery's output folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jshadow.data.changes import Changes, encode_changes
from jshadow.data.decisions import Decisions
from jshadow.data.recovered import CHANGES, LABELLING, MASKS, PROBABILITIES, RANKING, SUMMARY, changes_path, mask_path
from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.formats.masks import output_encoding, write_labels
from jshadow.io.images import write_probability
from jshadow.io.output_folder import OutputFolder, State
from jshadow.io.outputs import file_digest, refuse_overwriting, write_csv, write_json, write_text
from jshadow.labels import SHADOW, VOID, label_map
from jshadow.recovery.plan import Plan
from jshadow.recovery.report import Change, render_report, write_preview

WORK = ".work"
_LISTINGS = (SUMMARY, "report.html", RANKING)


def photos_folder(example: Example) -> Path:
    """The folder below which the example has its name."""
    return example.photo.parents[example.name.count("/")]


def ignore_value_of(examples: Sequence[Example]) -> str | None:
    """The value that marks ignored pixels in the dataset's masks, if any does."""
    return next(filter(None, (example.encoding.void_value for example in examples)), None)


def check_output(examples: Sequence[Example], outputs: OutputFolder, exported: Sequence[Path] = ()) -> None:
    """Refuse a folder in which the run would replace, or later read as input, files that are not its own."""
    out = outputs.folder
    inputs = [path for example in examples for path in example.files]
    refuse_overwriting(
        [*(out / name for name in (MASKS, PROBABILITIES, CHANGES, "previews", WORK, *_LISTINGS)), *exported], inputs
    )
    if (out / LABELLING).exists():
        raise UserError(f"{out}: was labelled with `jshadow review`. Choose another output.")
    folders = {photos_folder(example) for example in examples}
    for folder in folders | {example.mask.parent for example in examples if example.mask and not example.annotation}:
        if out.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{out}: lies in the input folder {folder}. Choose an output outside it.")
    maps = {path(out, example.name): example.photo for example in examples for path in (mask_path, _probability_path)}
    others = [*(out / name for name in _LISTINGS), *(_preview_path(out, number) for number in range(len(examples)))]
    others += [changes_path(out, example.name) for example in examples]
    outputs.check({**maps, **dict.fromkeys([*others, *exported])}, inputs=[])


def clear_the_way(outputs: OutputFolder, examples: Sequence[Example]) -> None:
    """The summary is written last, so its presence says that the masks beside it are one whole run's."""
    out = outputs.folder
    previews = set(out.glob("previews/*.jpg")) - {_preview_path(out, number) for number in range(len(examples))}
    probabilities = set(out.glob(f"{PROBABILITIES}/**/*.png")) - {_probability_path(out, e.name) for e in examples}
    changes = set(out.glob(f"{CHANGES}/**/*.png")) - {changes_path(out, example.name) for example in examples}
    for path in [*(out / name for name in _LISTINGS), *previews, *probabilities, *changes]:
        outputs.remove(path)
    # The masks of photos that have left the set must neither be lost nor pass for this run's.
    for path in set(out.glob("masks/**/*.png")) - {mask_path(out, example.name) for example in examples}:
        target = out / "earlier-masks" / path.relative_to(out / "masks")
        if outputs.holds(path):
            while target.exists():
                target = target.with_stem(f"{target.stem}.{file_digest(path)[:8]}")
            outputs.remove(path, to=target)
            if target.exists():
                note(f"The masks of photos that have left the set are now in {out / 'earlier-masks'}.")


def write_photo(
    outputs: OutputFolder,
    plan: Plan,
    index: int,
    example: Example,
    cluster: int,
    decisions: Decisions,
    ignore_value: str | None,
) -> Change:
    """One photo's mask, probabilities, changes and preview."""
    name, out = example.name, outputs.folder
    given, revised, held_back, probability, cause, *_ = plan.revise(index)
    if revised is None:
        revised = np.full(example.read()[1].shape, VOID, np.uint8)
    before, after, ignored = (revised * 0 if given is None else given) == SHADOW, revised == SHADOW, revised == VOID
    held_back = np.zeros_like(after) if held_back is None else held_back
    status = "trusted" if name in decisions.trusted else "rejected" if name in decisions.rejected else "applied"
    if name in decisions.reviewed and outputs.state(mask_path(out, name)) is not State.FREE:
        status = "edited"
        _, before, ignored, _ = example.read_all()  # The plan knows only the person's mask.
    elif example.mask is None and (status != "applied" or probability is None):
        outputs.remove(mask_path(out, name))  # An empty mask would claim that the photo has no shadow.
        status = "unlabelled" if status == "applied" else status
    else:
        with outputs.writing(mask_path(out, name), example.photo) as partial:
            labels = label_map(after if status == "applied" else before, ignored)
            write_labels(partial, labels, output_encoding(ignore_value))
    if mask_path(out, name) in outputs.kept:
        status = "edited"
    if status == "applied" and probability is not None:
        with outputs.writing(_probability_path(out, name), example.photo) as partial:
            write_probability(partial, probability)
    else:
        outputs.remove(_probability_path(out, name))
    with outputs.writing(changes_path(out, name)) as partial:
        partial.write_bytes(encode_changes(Changes(before, after, ignored)))
    with outputs.writing(_preview_path(out, index)) as partial:
        write_preview(partial, lambda shape: plan.preview(index, shape), before, after)
    counts = (np.count_nonzero(pixels) for pixels in (before, after & ~before, before & ~after, held_back))
    return Change(name, index, cluster, status, cause, before.size, *map(int, counts))


def write_listings(
    outputs: OutputFolder,
    examples: Sequence[Example],
    changes: Sequence[Change],
    summary: dict[str, Any],
    command: str | None,
) -> None:
    """Write the files that describe the whole set: its summary, its table and the report."""
    ranked = sorted(changes, key=lambda change: -change.changed_percent)
    with outputs.writing(outputs.folder / RANKING) as partial:
        write_csv(partial, [change.row() for change in ranked])
    with outputs.writing(outputs.folder / "report.html") as partial:
        photos = {example.name: example.photo for example in examples}
        write_text(partial, render_report(ranked, summary, photos, outputs.folder, command))
    with outputs.writing(outputs.folder / SUMMARY) as partial:
        write_json(partial, summary)


def _probability_path(out: Path, name: str) -> Path:
    return out / PROBABILITIES / f"{name}.png"


def _preview_path(out: Path, number: int) -> Path:
    return out / "previews" / f"{number}.jpg"
