"""One run of recovery, from checked files to an output folder."""

from collections.abc import Sequence, Set
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from jshadow import hosts
from jshadow.data.datasets import Example
from jshadow.data.masks.convention import IGNORED, write_mask, written_values
from jshadow.data.masks.deciding import parse_values
from jshadow.data.output_folder import OutputFolder
from jshadow.data.outputs import file_digest, refuse_overwriting, write_csv, write_json, write_text
from jshadow.errors import UserError, note
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.recovery.decisions import NO_LISTS, Decisions, Lists, read_decisions, revise_decisions
from jshadow.recovery.driver import Driver, Photos
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.plan import Plan
from jshadow.recovery.report import Change, render_report, write_preview
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import FolderStore, digest

SUMMARY_FORMAT = 1
_REPORTED_SETTINGS = ("method", "alpha", "beta", "superpixels", "seed", "backbone")
_WORK = ".work"
_LISTINGS = ("summary.json", "report.html", "changes.csv")


def recover_dataset(
    examples: Sequence[Example],
    out: Path,
    settings: Settings,
    lists: Lists = NO_LISTS,
    ignore_value: str | None = None,
    overwrite: bool = False,
    track: Tracker = untracked,
) -> dict[str, Any]:
    """Write the recovered masks, the report and the summary under `out`, and return the summary.

    Unlabelled pixels are written as `ignore_value`. Of several hosts, each writes the masks of its own photos, and
    the first writes the rest.
    """
    outputs = OutputFolder(out, "recover", overwrite)
    if hosts.is_leader():
        check_output(examples, outputs)
    has_ignored = any(example.convention.has_ignored for example in examples)
    ignore_value = parse_values(ignore_value)[0] if ignore_value and has_ignored else None
    with outputs.locked() if hosts.is_leader() else nullcontext():
        decisions = _decide(examples, out, lists)
        _check_every_host_sees(out / _WORK)
        store = FolderStore(out / _WORK)
        driver = start_driver(open_photos(examples, decisions.trusted), settings, store, track)
        plan = make_plan(driver, settings)
        wanted = hosts.gather_records([sorted(store.wanted)])

        if hosts.is_leader():
            _clear_the_way(outputs, examples)
        hosts.wait_for_all()
        if not hosts.is_leader():
            outputs.reload()
        changes = _write_masks(driver, plan, examples, decisions, ignore_value, outputs)
        summary = _summarise(changes, plan, settings, decisions, ignore_value)
        if hosts.is_leader():
            store.prune(name for names in wanted for name in names)
            outputs.kept |= {_mask_path(out, name) for name in summary["edited"]}  # Other hosts' too.
            _write_listings(outputs, changes, summary)
    if ignore_value:
        lit, shadow, ignored = written_values(ignore_value)
        note(f"In the masks, shadow is {shadow} and the rest {lit}. Read them with --ignore-value {ignored}.")
    return summary


def _decide(examples: Sequence[Example], out: Path, lists: Lists) -> Decisions:
    """Host 0 stores the decisions before any other work, so that a kill cannot lose them."""
    if hosts.is_leader():
        revise_decisions(read_decisions(out), lists, {example.name for example in examples}).save(out)
    hosts.wait_for_all()
    return read_decisions(out)


def open_photos(examples: Sequence[Example], trusted: Set[str] = frozenset()) -> Photos:
    """The examples, with keys that are hashes of their files."""

    def keys(example: Example) -> tuple[str, str]:
        photo = file_digest(example.photo)
        return photo, digest(photo, file_digest(example.mask), example.convention)

    photo_keys, pair_keys = zip(*hosts.gather_records(list(thread_map(keys, hosts.share(examples)))), strict=True)
    names = [example.name for example in examples]
    return Photos(names, lambda i: examples[i].read_all(), [name in trusted for name in names], photo_keys, pair_keys)


def _check_every_host_sees(work: Path) -> None:
    """Each host writes some of the masks, so with folders of their own none would end up with them all."""
    if hosts.is_leader():
        work.mkdir(exist_ok=True)
    hosts.wait_for_all()
    if not work.is_dir():
        raise UserError(f"{work.parent}: is not the folder that host 0 writes. Choose one that all hosts share.")


def check_output(examples: Sequence[Example], outputs: OutputFolder) -> None:
    """Refuse a folder in which the run would replace, or later read as input, files that are not its own."""
    out = outputs.folder
    inputs = [path for example in examples for path in (example.photo, example.mask)]
    refuse_overwriting([out / name for name in ("masks", "previews", _WORK, *_LISTINGS)], inputs)
    folders = {example.photo.parents[example.name.count("/")] for example in examples}
    for folder in folders | {example.mask.parent for example in examples}:
        if out.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{out}: lies in the input folder {folder}. Choose an output outside it.")
    masks = {_mask_path(out, example.name): example.photo for example in examples}
    others = [*(out / name for name in _LISTINGS), *(_preview_path(out, number) for number in range(len(examples)))]
    outputs.check({**masks, **dict.fromkeys(others)}, inputs=[])


def _mask_path(out: Path, name: str) -> Path:
    return out / "masks" / f"{name}.png"


def _preview_path(out: Path, number: int) -> Path:
    return out / "previews" / f"{number}.jpg"


def _clear_the_way(outputs: OutputFolder, examples: Sequence[Example]) -> None:
    """The summary is written last, so its presence says that the masks beside it are one whole run's."""
    out = outputs.folder
    previews = set(out.glob("previews/*.jpg")) - {_preview_path(out, number) for number in range(len(examples))}
    for path in [*(out / name for name in _LISTINGS), *previews]:
        outputs.remove(path)
    # The masks of photos that have left the set must neither be lost nor pass for this run's.
    for path in set(out.glob("masks/**/*.png")) - {_mask_path(out, example.name) for example in examples}:
        target = out / "earlier-masks" / path.relative_to(out / "masks")
        if outputs.holds(path):
            while target.exists():
                target = target.with_stem(f"{target.stem}.{file_digest(path)[:8]}")
            outputs.remove(path, to=target)
            if target.exists():
                note(f"The masks of photos that have left the set are now in {out / 'earlier-masks'}.")


def _write_masks(
    driver: Driver,
    plan: Plan,
    examples: Sequence[Example],
    decisions: Decisions,
    ignore_value: str | None,
    outputs: OutputFolder,
) -> list[Change]:
    """Write the masks and previews of this host's photos. Returns the changes to all hosts' photos."""
    clusters = {index: number for number, members in enumerate(plan.clusters) for index in members.tolist()}

    def write(index: int) -> Change:
        name, path = examples[index].name, _mask_path(outputs.folder, examples[index].name)
        before, after, held_back, ignored = plan.revise(index)
        status = "trusted" if name in decisions.trusted else "rejected" if name in decisions.rejected else "applied"
        with outputs.writing(path, examples[index].photo) as partial:
            write_mask(partial, after if status == "applied" else before, ignored, ignore_value)
        with outputs.writing(_preview_path(outputs.folder, index)) as partial:
            write_preview(partial, plan.placed(index), before, after)
        counts = (np.count_nonzero(pixels) for pixels in (before, after & ~before, before & ~after, held_back))
        status = "edited" if path in outputs.kept else status
        return Change(name, index, clusters[index], status, before.size, *map(int, counts))

    return [Change(*fields) for fields in hosts.gather_records(driver.each("Writing masks", write, driver.own))]


def _write_listings(outputs: OutputFolder, changes: Sequence[Change], summary: dict[str, Any]) -> None:
    ranked = sorted(changes, key=lambda change: -change.changed_percent)
    with outputs.writing(outputs.folder / "changes.csv") as partial:
        write_csv(partial, [change.row() for change in ranked])
    with outputs.writing(outputs.folder / "report.html") as partial:
        write_text(partial, render_report(ranked, summary))
    with outputs.writing(outputs.folder / "summary.json") as partial:
        write_json(partial, summary)


def _summarise(
    changes: Sequence[Change], plan: Plan, settings: Settings, decisions: Decisions, ignore_value: str | None
) -> dict[str, Any]:
    applied = [change for change in changes if change.status == "applied"]
    return {
        "recovery_format": SUMMARY_FORMAT,
        **{name: getattr(settings, name) for name in _REPORTED_SETTINGS},
        "images": len(changes),
        "changed_images": sum(change.changed_percent > 0 for change in applied),
        "pixels": sum(change.pixels for change in changes),
        "shadow_pixels_before": sum(change.shadow_pixels_before for change in changes),
        **{
            name: sum(getattr(change, name) for change in applied)
            for name in ("added_pixels", "removed_pixels", "held_back_pixels")
        },
        **{kind: [c.name for c in changes if c.name in names] for kind, names in decisions._asdict().items()},
        "edited": [change.name for change in changes if change.status == "edited"],
        "ignore_value": ignore_value and written_values(ignore_value)[IGNORED],
        "clusters": [
            {**details, "photos": [changes[index].name for index in members]}
            for members, details in zip(plan.clusters, plan.details, strict=True)
        ],
    }
