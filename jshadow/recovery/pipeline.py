"""One run of recovery, from checked files to a workspace."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import MappingProxyType
from typing import Any

from jshadow import hosts
from jshadow.datasets.examples import Example
from jshadow.datasets.predictions import open_predictions
from jshadow.errors import UserError, note
from jshadow.io.images import read_photo
from jshadow.io.outputs import file_digest
from jshadow.models.names import names_model
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.recovery import folder
from jshadow.recovery.columns import digest
from jshadow.recovery.driver import Labelled, Photos, map_on_hosts
from jshadow.recovery.listings import recount, write_listings
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.publishing import write_exports
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import FolderStore
from jshadow.workspace import Verdict, Workspace
from jshadow.workspace.layout import WORK
from jshadow.workspace.lists import PhotoList, apply_lists
from jshadow.workspace.manifest import Run, entry_fields, entry_from
from jshadow.workspace.mask_files import read_mask
from jshadow.workspace.regrouping import regroup, remove_strays
from jshadow.workspace.uses import find_uses

_REPORTED_SETTINGS = ("method", "alpha", "beta", "superpixels", "seed", "backbone", "prior")


def recover_dataset(
    examples: Sequence[Example],
    out: Path,
    settings: Settings,
    lists: Mapping[Verdict, PhotoList] = MappingProxyType({}),
    export: Sequence[str] = (),
    overwrite: bool = False,
    track: Tracker = untracked,
    command: str | None = None,
    source: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Write the recovered masks, the report and the summary under `out`, and return the summary.

    Of several hosts, each writes the masks of its own photos, and the first writes the rest. The report names the
    `command` that made it, and `source` lets a review open the given masks again.
    """
    workspace, summary = Workspace.read(out, overwrite), {}
    given = _open_photos(examples, settings.prior)
    if hosts.is_leader():
        folder.check_output(examples, workspace, workspace.exports(export))
    with workspace.locked() if hosts.is_leader() else nullcontext():
        if hosts.is_leader():  # The verdicts are stored before any other work, so that a kill cannot lose them.
            _store_verdicts(workspace, examples, lists)
        _follow_leader(workspace)
        photos, own = _teachers(workspace, examples, given)
        driver = start_driver(photos, settings, FolderStore(out / WORK), track)
        plan = make_plan(driver, settings)

        if hosts.is_leader():
            workspace.begin_run()
            workspace.choose_encoding(folder.ignore_value_of(examples))
            workspace.manifest.white = examples[0].white
            workspace.manifest.photos_folder = Workspace.relative_to(out, examples[0].photos_folder)
            workspace.save()
            remove_strays(workspace)
        _follow_leader(workspace)
        clusters = {index: number for number, members in enumerate(plan.clusters) for index in members.tolist()}

        def write(index: int) -> dict[str, Any]:
            return entry_fields(
                folder.write_photo(workspace, plan, index, examples[index], clusters[index], index in own)
            )

        entries = map(entry_from, driver.finish("Writing masks", write))
        if hosts.is_leader():
            workspace.outputs.reload()  # The other hosts have written too.
            workspace.manifest.entries = {entry.name: entry for entry in entries}
            reported = {name: getattr(settings, name) for name in _REPORTED_SETTINGS}
            workspace.manifest.run = Run(reported, plan.details, plan.abstention, command, source)
            recount(workspace)
            write_exports(workspace, examples, workspace.exports(export))
            _tell(workspace, summary := write_listings(workspace))
    return hosts.gather_records([summary])[0]


def _open_photos(examples: Sequence[Example], prior: str | None) -> Photos:
    """The examples as they were given, with keys that are hashes of their files."""

    def keys(example: Example) -> tuple[str, str]:
        photo = digest(file_digest(example.photo), example.white)
        return photo, digest(photo, example.mask_digest())

    photo_keys, pair_keys = zip(*map_on_hosts(keys, examples), strict=True)
    names = [example.name for example in examples]
    photos = Photos(names, lambda index: examples[index].load(), [False] * len(names), photo_keys, pair_keys)
    if prior is None or names_model(prior):
        return photos
    predictions = open_predictions(Path(prior), examples)
    return photos._replace(predictions=lambda index: predictions[index]())


def _store_verdicts(workspace: Workspace, examples: Sequence[Example], lists: Mapping[Verdict, PhotoList]) -> None:
    (workspace.folder / WORK).mkdir(exist_ok=True)
    regroup(workspace, {example.name: example.photo for example in examples})
    uses = find_uses([(example.photo, example.mask) for example in examples])
    apply_lists(workspace, lists, {each.name for each, use in zip(examples, uses, strict=True) if use.is_trusted})


def _follow_leader(workspace: Workspace) -> None:
    """Each host writes some of the masks, so with folders of their own none would end up with them all."""
    hosts.wait_for_all()
    if not (workspace.folder / WORK).is_dir():
        raise UserError(f"{workspace.folder}: is not the folder that host 0 writes. Choose one that all hosts share.")
    if not hosts.is_leader():
        workspace.reload()


def _teachers(workspace: Workspace, examples: Sequence[Example], given: Photos) -> tuple[Photos, set[int]]:
    """The set, with each accepted or corrected mask in place of the given one; and which those are."""
    verdicts = [workspace.verdict(example.name) for example in examples]

    def read_own(index: int) -> Labelled:
        photo = read_photo(examples[index].photo, examples[index].white)
        return photo, read_mask(workspace.layout.mask(examples[index].name), workspace.encoding, photo.shape)

    def can_teach(index: int) -> bool:
        try:
            read_own(index)
        except UserError as error:
            note(f"{error} It is kept, but cannot teach the other masks.")
            return False
        return True

    finished = [index for index, verdict in enumerate(verdicts) if verdict.has_own_mask and verdict.is_trusted]
    own = {index for index, is_readable in zip(finished, thread_map(can_teach, finished), strict=True) if is_readable}
    return given._replace(
        read=lambda index: read_own(index) if index in own else given.read(index),
        trusted=[index in own or verdict is Verdict.TRUSTED for index, verdict in enumerate(verdicts)],
        pair_keys=[
            digest(given.photo_keys[index], workspace.digest(name), workspace.encoding) if index in own else key
            for index, (name, key) in enumerate(zip(given.names, given.pair_keys, strict=True))
        ],
    ), own


def _tell(workspace: Workspace, summary: dict[str, Any]) -> None:
    workspace.outputs.kept |= set(map(workspace.layout.mask, summary["edited"]))
    if broken := summary["broken"]:
        causes = ", ".join(f"{count} {cause}" for cause, count in Counter(broken.values()).most_common())
        note(f"{len(broken)} mask(s) look wrong as a whole ({causes}), such as {min(broken)}. See changes.csv.")
    if summary["filled"]:
        note(f"Labelled {len(summary['filled'])} photo(s) that had no mask.")
    if unlabelled := summary["unlabelled"]:
        note(
            f"Left {len(unlabelled)} photo(s) without a mask, such as {unlabelled[0]}. To fill them in, label more "
            "photos, or add `prior=shipped`."
        )
    if summary["held_back_pixels"]:
        share = 100 * summary["held_back_pixels"] / summary["pixels"]
        note(
            f"A budget was reached, and held back changes to {share:.2g}% of all pixels. "
            "Look at the report before you lower `alpha=` or `beta=`."
        )
    if workspace.encoding.void_value:
        lit, shadow, void = (value for value, _ in workspace.encoding.classes)
        note(f"In the masks, shadow is {shadow}, the rest is {lit}, and unlabelled pixels are {void}.")
