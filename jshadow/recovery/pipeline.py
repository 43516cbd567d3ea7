"""One run of recovery, from checked files to an output folder."""

import json
from collections.abc import Sequence, Set
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from jshadow import hosts
from jshadow.data.datasets import Example
from jshadow.data.images import find_images
from jshadow.data.masks import write_mask
from jshadow.data.outputs import Ledger, file_digest, lock_folder, refuse_overwriting, write_csv, write_json
from jshadow.errors import UserError
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.recovery.driver import Driver, Photos
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.plan import Plan
from jshadow.recovery.report import Change, write_preview, write_report
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import FolderStore, digest

SUMMARY_FORMAT = 1
_REPORTED_SETTINGS = ("method", "alpha", "beta", "superpixels", "seed", "backbone")
_WORK = ".work"
_LISTINGS = ("summary.json", "report.html", "changes.csv")
_OUTPUTS = ("masks", "previews", *_LISTINGS)


def recover_dataset(
    examples: Sequence[Example],
    out: Path,
    settings: Settings,
    trusted: Set[str] = frozenset(),
    rejected: Set[str] = frozenset(),
    track: Tracker = untracked,
) -> dict[str, Any]:
    """Write the recovered masks, the report and the summary under `out`, and return the summary.

    Masks named in `trusted` teach but never change. Those in `rejected` are written as they came.
    Of several hosts, each writes the masks of its own photos, and the first writes the rest.
    """
    if hosts.is_leader():
        check_output(examples, out)
    with lock_folder(out) if hosts.is_leader() else nullcontext():
        _check_every_host_sees(out / _WORK)
        store = FolderStore(out / _WORK)
        driver = start_driver(open_photos(examples, trusted), settings, store, track)
        plan = make_plan(driver, settings)
        wanted = hosts.gather_records([sorted(store.wanted)])

        if hosts.is_leader():
            # The summary is written last, so its presence says that the masks beside it are one whole run's.
            for name in _LISTINGS:
                (out / name).unlink(missing_ok=True)
            _set_aside_other_masks(out, examples)
        hosts.wait_for_all()
        changes = _write_masks(driver, plan, rejected, out)
        summary = _summarise(changes, plan, settings)
        if hosts.is_leader():
            store.prune(name for names in wanted for name in names)
            ranked = sorted(changes, key=lambda change: -change.changed_percent)
            write_csv(out / "changes.csv", [change.row() for change in ranked])
            write_report(out, ranked, summary)
            write_json(out / "summary.json", summary)
    return summary


def open_photos(examples: Sequence[Example], trusted: Set[str] = frozenset()) -> Photos:
    """The examples, with keys that are hashes of their files."""

    def keys(example: Example) -> tuple[str, str]:
        photo = file_digest(example.photo)
        return photo, digest(photo, file_digest(example.mask), example.shadow_value, example.ignore_value)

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


def check_output(examples: Sequence[Example], out: Path) -> None:
    """Refuse a folder in which the run would replace, or later read as input, files that are not its own."""
    inputs = [path for example in examples for path in (example.photo, example.mask)]
    refuse_overwriting([out / name for name in (*_OUTPUTS, _WORK)], inputs)
    folders = {example.photo.parents[example.name.count("/")] for example in examples}
    for folder in folders | {example.mask.parent for example in examples}:
        if out.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{out}: lies in the input folder {folder}. Choose an output outside it.")
    taken = [out / name for name in _OUTPUTS if (out / name).exists()]
    if taken and not (out / _WORK).is_dir() and not _is_summary(out / "summary.json"):
        raise UserError(f"{taken[0]}: exists and is not from an earlier recovery. Choose another output.")


def _is_summary(path: Path) -> bool:
    try:
        return "recovery_format" in json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def _set_aside_other_masks(out: Path, examples: Sequence[Example]) -> None:
    """Masks that a person has edited, and those of other photos, must neither be lost nor pass for this run's."""
    current = {out / "masks" / f"{example.name}.png" for example in examples}
    for path in find_images(out / "masks") if (out / "masks").is_dir() else []:
        if path not in current or not _ledger(out).is_untouched(path):
            target = out / "earlier-masks" / path.relative_to(out / "masks")
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target.with_stem(f"{path.stem}.{file_digest(path)[:8]}") if target.exists() else target)


def _ledger(out: Path) -> Ledger:
    return Ledger(out / _WORK / "written")


def _write_masks(driver: Driver, plan: Plan, rejected: Set[str], out: Path) -> list[Change]:
    """Write the masks and previews of this host's photos. Returns the changes to all hosts' photos."""
    clusters = {index: number for number, members in enumerate(plan.clusters) for index in members.tolist()}

    def write(index: int) -> Change:
        name = driver.photos.names[index]
        before, after, held_back = plan.revise(index)
        status = "trusted" if driver.photos.trusted[index] else "rejected" if name in rejected else "applied"
        with _ledger(out).recording(out / "masks" / f"{name}.png") as partial:
            write_mask(partial, after if status == "applied" else before)
        write_preview(out, index, plan.placed(index), before, after)
        counts = (np.count_nonzero(pixels) for pixels in (before, after & ~before, before & ~after, held_back))
        return Change(name, index, clusters[index], status, before.size, *map(int, counts))

    return [Change(*fields) for fields in hosts.gather_records(driver.each("Writing masks", write, driver.own))]


def _summarise(changes: Sequence[Change], plan: Plan, settings: Settings) -> dict[str, Any]:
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
        **{status: [c.name for c in changes if c.status == status] for status in ("trusted", "rejected")},
        "clusters": [
            {**details, "photos": [changes[index].name for index in members]}
            for members, details in zip(plan.clusters, plan.details, strict=True)
        ],
    }
