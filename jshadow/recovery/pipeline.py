"""One run of recovery, from checked files to an output folder."""

import os
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from jshadow import hosts
from jshadow.data.decisions import NO_LISTS, Decisions, Lists, read_decisions, revise_decisions
from jshadow.data.recovered import mask_path
from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.formats.exports import Exports
from jshadow.formats.masks import output_encoding, read_labels
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import file_digest
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.recovery import folder
from jshadow.recovery.driver import Photos
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.plan import Cause, Plan
from jshadow.recovery.report import Change
from jshadow.recovery.reviewed import find_reviewed, reviewed_at_source
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import FolderStore, digest

SUMMARY_FORMAT = 1
DISPUTED, UNLABELLED = "disputed", Cause.UNLABELLED
_REPORTED_SETTINGS = ("method", "alpha", "beta", "superpixels", "seed", "backbone", "prior")


def recover_dataset(
    examples: Sequence[Example],
    out: Path,
    settings: Settings,
    lists: Lists = NO_LISTS,
    export: Sequence[str] = (),
    overwrite: bool = False,
    track: Tracker = untracked,
    command: str | None = None,
) -> dict[str, Any]:
    """Write the recovered masks, the report and the summary under `out`, and return the summary.

    Of several hosts, each writes the masks of its own photos, and the first writes the rest. The report
    names the `command` that made it.
    """
    outputs, ignore_value = OutputFolder(out, "recover", overwrite), folder.ignore_value_of(examples)
    exports, encoding = Exports(outputs, export), output_encoding(ignore_value)
    items = {e.name: e.labelled(partial(read_labels, mask_path(out, e.name), encoding)) for e in examples}
    if hosts.is_leader():
        folder.check_output(examples, outputs)
        exports.check(list(items.values()), [path for example in examples for path in example.files])
    with outputs.locked() if hosts.is_leader() else nullcontext():
        decisions = _decide(examples, out, lists)
        _check_every_host_sees(out / folder.WORK)
        store = FolderStore(out / folder.WORK)
        reviewed = find_reviewed(examples, outputs, decisions.reviewed, ignore_value)
        decisions = Decisions(
            decisions.trusted | reviewed_at_source(examples), decisions.rejected, decisions.reviewed.union(reviewed)
        )
        teachers = [reviewed.get(example.name, example) for example in examples]
        driver = start_driver(open_photos(teachers, decisions.trusted.union(reviewed)), settings, store, track)
        plan = make_plan(driver, settings)
        wanted = hosts.gather_records([sorted(store.wanted)])

        if hosts.is_leader():
            folder.clear_the_way(outputs, examples)
        hosts.wait_for_all()
        if not hosts.is_leader():
            outputs.reload()
        clusters = {index: number for number, members in enumerate(plan.clusters) for index in members.tolist()}

        def write(index: int) -> Change:
            return folder.write_photo(outputs, plan, index, examples[index], clusters[index], decisions, ignore_value)

        changes = [Change(*fields) for fields in hosts.gather_records(driver.each("Writing masks", write, driver.own))]
        summary = _summarise(changes, plan, settings, decisions, ignore_value)
        summary["photos_folder"] = os.path.relpath(folder.photos_folder(examples[0]).resolve(), out.resolve())
        if hosts.is_leader():
            store.prune(name for names in wanted for name in names)
            outputs.kept |= {mask_path(out, name) for name in summary["edited"]}  # Other hosts' too.
            exports.write([item for name, item in items.items() if mask_path(out, name).exists()])
            folder.write_listings(outputs, examples, changes, summary, command)
            _tell(summary, changes, ignore_value)
    return summary


def _decide(examples: Sequence[Example], out: Path, lists: Lists) -> Decisions:
    """Host 0 stores the decisions before any other work, so that a kill cannot lose them."""
    if hosts.is_leader():
        revised = revise_decisions(read_decisions(out), lists, {example.name for example in examples})
        # To delete a reviewed mask is to take the verdict back.
        reviewed = frozenset(name for name in revised.reviewed if mask_path(out, name).exists())
        revised._replace(reviewed=reviewed).save(out)
    hosts.wait_for_all()
    return read_decisions(out)


def open_photos(examples: Sequence[Example], trusted: Set[str] = frozenset()) -> Photos:
    """The examples, with keys that are hashes of their files."""

    def keys(example: Example) -> tuple[str, str]:
        photo = file_digest(example.photo) + (f"-{example.white:g}" if example.white else "")
        return photo, digest(photo, example.mask_digest())

    photo_keys, pair_keys = zip(*hosts.gather_records(list(thread_map(keys, hosts.share(examples)))), strict=True)
    names = [example.name for example in examples]
    return Photos(
        names,
        lambda i: examples[i].read_all(),
        [name in trusted for name in names],
        [example.mask is not None for example in examples],
        photo_keys,
        pair_keys,
    )


def _check_every_host_sees(work: Path) -> None:
    """Each host writes some of the masks, so with folders of their own none would end up with them all."""
    if hosts.is_leader():
        work.mkdir(exist_ok=True)
    hosts.wait_for_all()
    if not work.is_dir():
        raise UserError(f"{work.parent}: is not the folder that host 0 writes. Choose one that all hosts share.")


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
        "trusted": [change.name for change in changes if change.name in decisions.trusted],
        "rejected": [change.name for change in changes if change.name in decisions.rejected],
        "edited": [change.name for change in changes if change.status == "edited"],
        "broken": {change.name: change.cause for change in changes if change.cause not in ("", DISPUTED, UNLABELLED)},
        "filled": [change.name for change in applied if change.cause == UNLABELLED],
        "disputed": [change.name for change in applied if change.cause == DISPUTED],
        "ignore_value": output_encoding(ignore_value).void_value,
        "clusters": [
            {**details, "photos": [changes[index].name for index in members]}
            for members, details in zip(plan.clusters, plan.details, strict=True)
        ],
    }


def _tell(summary: dict[str, Any], changes: Sequence[Change], ignore_value: str | None) -> None:
    if broken := summary["broken"]:
        causes = ", ".join(f"{count} {cause}" for cause, count in Counter(broken.values()).most_common())
        note(f"{len(broken)} mask(s) look wrong as a whole ({causes}), such as {min(broken)}. See changes.csv.")
    if disputed := summary["disputed"]:
        note(f"{len(disputed)} mask(s) differ much from the evidence and are left as they are, such as {disputed[0]}.")
    if summary["filled"]:
        note(f"Labelled {len(summary['filled'])} photo(s) that had no mask.")
    if unlabelled := [change.name for change in changes if change.status == "unlabelled"]:
        note(
            f"Left {len(unlabelled)} photo(s) without a mask, such as {unlabelled[0]}: the labelled ones are too few, "
            "or predict each other too poorly. Label more, or add --prior shipped."
        )
    if summary["held_back_pixels"]:
        share = 100 * summary["held_back_pixels"] / summary["pixels"]
        note(
            f"A budget was reached, and held back changes to {share:.2g}% of all pixels. "
            "Look at the report before you lower --alpha or --beta."
        )
    if ignore_value:
        lit, shadow, ignored = (value for value, _ in output_encoding(ignore_value).classes)
        note(f"In the masks, shadow is {shadow}, the rest is {lit}, and unlabelled pixels are {ignored}.")
