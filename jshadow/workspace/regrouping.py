"""Follow the photos of a workspace as they come, go and move. Each verdict stays with its picture."""

import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from jshadow.errors import note
from jshadow.io.output_folder import State
from jshadow.io.outputs import atomic_path, file_digest
from jshadow.workspace.folder import Workspace
from jshadow.workspace.identity import Identity, recognise
from jshadow.workspace.layout import CHANGES, EARLIER, MASKS, PREVIEWS, PROBABILITIES
from jshadow.workspace.manifest import ManifestEntry, Verdict


def locate(workspace: Workspace, photos: Mapping[str, Path]) -> dict[str, Path]:
    """The files, among `photos`, of those entries whose pictures are there. Nothing is changed."""
    entries = list(workspace.entries.values())
    found = recognise([(entry.name, entry.identity) for entry in entries], photos)
    return {entries[index].name: photos[found[index]] for index in sorted(found)}


def regroup(workspace: Workspace, photos: Mapping[str, Path]) -> None:
    """Make `photos` the set. A person's mask waits in `earlier-masks` while its photo is away, or on its way.

    Each mask is copied before the manifest is stored, and deleted only after that, so a kill loses none.
    """
    manifest = workspace.manifest
    verdicts = {name: workspace.verdict(name) for name in workspace.entries}
    present = [e for e in workspace.entries.values() if e.identity or verdicts[e.name] is not Verdict.OPEN]
    known = [*present, *manifest.absent]
    found = recognise([(entry.name, entry.identity) for entry in known], photos)
    staying = {entry.name for index, entry in enumerate(present) if found.get(index) == entry.name}
    if not staying == set(photos) == set(workspace.entries):
        workspace.begin_run()

    for index, entry in enumerate(present):
        if not verdicts[entry.name].has_own_mask:  # Its mask may have been deleted.
            known[index] = entry._replace(verdict=verdicts[entry.name])
        elif entry.name not in staying:
            known[index] = _park(workspace, entry.name)
    away = [index for index, entry in enumerate(known) if index >= len(present) or entry.name not in staying]
    manifest.entries = {entry.name: entry for entry in known[: len(present)] if entry.name in staying}
    manifest.absent = [known[index] for index in away if known[index].verdict is not Verdict.OPEN]
    workspace.save()
    moved = {entry.name for index, entry in enumerate(present) if index in found and entry.name not in staying}
    _clear_masks(workspace, photos, displaced={entry.name for entry in present} - staying, moved=moved)

    arriving = {found[index]: known[index] for index in away if index in found}
    manifest.absent = [known[i] for i in away if i not in found and known[i].verdict is not Verdict.OPEN]
    entries = {**workspace.entries, **{name: _unpark(workspace, entry, name) for name, entry in arriving.items()}}
    manifest.entries = {name: _seen_at(entries.get(name), name, path) for name, path in photos.items()}
    for name, entry in workspace.entries.items():
        if workspace.verdict(name) is not Verdict.OPEN:
            identity = entry.identity.found_at(photos[name]) if entry.identity else Identity.of(photos[name])
            workspace.entries[name] = entry._replace(identity=identity)
    workspace.save()
    for path in (workspace.folder / entry.earlier_mask for entry in arriving.values() if entry.earlier_mask):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(path.parent)
    if manifest.absent:
        note(
            f"{len(manifest.absent)} verdict(s) wait for photos that have left the set or been replaced by another "
            f"picture, such as {manifest.absent[0].name}. Your masks of them are in {workspace.folder / EARLIER}."
        )


def remove_strays(workspace: Workspace) -> None:
    """Delete the pictures and the copies that belong to no photo of the set any more."""
    layout, names = workspace.layout, workspace.entries
    wanted = {path(name) for name in names for path in (layout.probability, layout.changes)}
    wanted |= set(map(layout.preview, range(len(names))))
    for folder in (PROBABILITIES, CHANGES, PREVIEWS):
        for path in set((workspace.folder / folder).rglob("*.*")) - wanted:
            workspace.outputs.remove(path)
    keys = {entry.key for entry in (*names.values(), *workspace.manifest.absent)}
    for copy in (layout.given, layout.proposed):
        for path in set(copy("").parent.glob("*.png")) - set(map(copy, keys)):
            path.unlink()


def _seen_at(entry: ManifestEntry | None, name: str, photo: Path) -> ManifestEntry:
    return entry._replace(suffix=photo.suffix) if entry else ManifestEntry(name, photo.suffix, uuid.uuid4().hex)


def _park(workspace: Workspace, name: str) -> ManifestEntry:
    workspace.take_in(name)
    target = _earlier_path(workspace, path := workspace.layout.mask(name))
    with atomic_path(target) as partial:
        shutil.copyfile(path, partial)
    return workspace.entries[name]._replace(earlier_mask=target.relative_to(workspace.folder).as_posix())


def _unpark(workspace: Workspace, entry: ManifestEntry, name: str) -> ManifestEntry:
    path, earlier = workspace.layout.mask(name), workspace.folder / (entry.earlier_mask or "")
    if entry.verdict.has_own_mask and not earlier.is_file():
        entry = entry._replace(verdict=Verdict.OPEN)
    elif entry.verdict.has_own_mask and workspace.outputs.state(path) in (State.FREE, State.OWN):
        workspace.put_mask(path, earlier.read_bytes())
    elif entry.verdict.has_own_mask:  # A newer mask has been painted there.
        workspace.outputs.copy_aside(earlier)
    return entry._replace(name=name, earlier_mask=None, tally=None)


def _clear_masks(workspace: Workspace, photos: Mapping[str, Path], displaced: set[str], moved: set[str]) -> None:
    """The masks of photos that have left must neither be lost nor pass for those of the set."""
    parked = {entry.name for entry in workspace.manifest.absent if entry.earlier_mask}
    for path in list(workspace.masks.rglob("*.png")):
        name = path.relative_to(workspace.masks).with_suffix("").as_posix()
        if name in workspace.entries or not workspace.outputs.holds(path):
            continue
        if name in moved or name in parked:
            workspace.outputs.remove(path)
        elif name in displaced or name not in photos:
            workspace.outputs.remove(path, to=(target := _earlier_path(workspace, path)))
            if target.exists():
                note(f"The masks of photos that have left the set are now in {workspace.folder / EARLIER}.")


def _earlier_path(workspace: Workspace, mask: Path) -> Path:
    target = workspace.folder / EARLIER / mask.relative_to(workspace.folder / MASKS)
    while target.exists():
        target = target.with_stem(f"{target.stem}.{file_digest(mask)[:8]}")
    return target
