"""Bring all that a recovery has written about its masks up to date, after a person has changed some of them."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jshadow.datasets.api import dataset_folders, open_dataset
from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.formats.annotation import Labelled
from jshadow.formats.exports import Exports
from jshadow.formats.masks import MaskValues
from jshadow.labels import LabelMap
from jshadow.recovery.listings import recount, write_listings
from jshadow.workspace import Workspace
from jshadow.workspace.mask_files import read_mask


def describe_source(
    out: Path, dataset: str | Path | None, masks: Path | None, values: MaskValues, unlabelled: str | None
) -> dict[str, Any]:
    """What `publish` needs to open the given masks again. Exports keep their ids, classes and formats."""
    place = Workspace.relative_to(out, masks or dataset_folders(str(dataset))[1])
    return {"masks": place, "shadow_value": values.shadow, "ignore_value": values.ignore, "unlabelled": unlabelled}


def publish(workspace: Workspace) -> dict[str, Any]:
    """Write the pictures, the listings and the exports of a locked workspace. Returns its summary."""
    recount(workspace)
    summary = write_listings(workspace)
    if workspace.layout.outdated.exists():
        try:
            write_exports(workspace, _open_source(workspace), workspace.exports())
        except UserError as error:
            note(f"The exports are out of date, and wait in {workspace.layout.outdated}: {error}")
    return summary


def labelled(workspace: Workspace, examples: Sequence[Example]) -> list[Labelled]:
    """The workspace's masks as an export takes them. None is read yet."""

    def read(name: str) -> LabelMap:
        assessment = workspace.entries[name].assessment
        assert assessment
        return read_mask(workspace.layout.mask(name), workspace.encoding, assessment.shape)

    return [example.labelled(partial(read, example.name)) for example in examples]


def write_exports(workspace: Workspace, examples: Sequence[Example], exports: Exports) -> None:
    """Of the photos that have a mask which can be read."""
    tallies = {name: entry.tally for name, entry in workspace.entries.items() if entry.tally and entry.tally.digest}
    if exports.names and (unreadable := [name for name, tally in tallies.items() if not tally.is_readable]):
        note(f"The exports leave out {len(unreadable)} mask(s) that cannot be read, such as {unreadable[0]}.")
    exports.write(labelled(workspace, [e for e in examples if e.name in tallies and tallies[e.name].is_readable]))
    shutil.rmtree(workspace.layout.outdated, ignore_errors=True)


def _open_source(workspace: Workspace) -> list[Example]:
    run, advice = workspace.manifest.run, "Run `jshadow recover` again."
    if run is None or (source := run.source) is None:
        raise UserError(f"this folder does not say where the given masks are. {advice}")
    values, masks = MaskValues(source["shadow_value"], source["ignore_value"]), workspace.folder / source["masks"]
    examples = open_dataset(
        None, workspace.photos, masks, values, None, False, source["unlabelled"], workspace.manifest.white
    )
    if [example.name for example in examples] != list(workspace.entries):
        raise UserError(f"the set has gained or lost photos. {advice}")
    return examples
