"""The use that other commands may make of masks that lie in a workspace."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jshadow.errors import note
from jshadow.io.output_folder import State
from jshadow.workspace.folder import Workspace
from jshadow.workspace.layout import MASKS
from jshadow.workspace.manifest import Verdict


class MaskUse(NamedTuple):
    """What one mask is good for."""

    is_label: bool = True  # False for a file that says nothing about its photo.
    is_trusted: bool = False
    soft_labels: Path | None = None  # Probabilities that teach in the mask's place.


def find_uses(pairs: Sequence[tuple[Path, Path | None]]) -> list[MaskUse]:
    """For each photo and its mask. A mask that lies in no workspace is a label, and no more."""
    around, passed_over = cache(Workspace.around), defaultdict(list)

    def find(photo: Path, mask: Path | None) -> MaskUse:
        folders = [folder for folder in mask.parents if folder.name == MASKS] if mask else []
        workspace = next(filter(None, map(around, folders)), None)
        if mask is None or workspace is None or not mask.is_relative_to(workspace.masks):
            return MaskUse()
        name = mask.relative_to(workspace.masks).with_suffix("").as_posix()
        if name not in workspace.entries:
            is_painted = workspace.outputs.state(mask) is not State.OWN
            return MaskUse(is_label=is_painted, is_trusted=is_painted)
        if reason := _why_no_label(workspace, name, photo):
            passed_over[reason].append(mask)
            return MaskUse(is_label=False)
        return MaskUse(True, workspace.verdict(name).is_trusted, workspace.soft_labels(name))

    uses = [find(*pair) for pair in pairs]
    for reason, masks in passed_over.items():
        note(f"Passed over {len(masks)} mask(s) that {reason}, such as {masks[0]}.")
    return uses


def _why_no_label(workspace: Workspace, name: str, photo: Path) -> str | None:
    identity, verdict = workspace.entries[name].identity, workspace.verdict(name)
    # Photos from another folder are the user's choice: they may be edited copies.
    is_own_photo = workspace.photos is not None and photo.parent.resolve().is_relative_to(workspace.photos)
    if identity and is_own_photo and not (identity.is_file(photo) or identity.is_picture(photo)):
        return "were made for another picture of that name"
    if verdict in (Verdict.DRAFT, Verdict.REJECTED) and not workspace.has_given(name):
        return "are drafts, and not yet accepted" if verdict is Verdict.DRAFT else "were rejected"
    return None
