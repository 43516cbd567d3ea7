"""A run's side of the workspace: whether it may write there, and what it writes for each photo."""

from collections.abc import Sequence

import numpy as np

from jshadow.datasets.examples import Example
from jshadow.errors import UserError
from jshadow.formats.exports import Exports
from jshadow.io.images import fit_within
from jshadow.io.outputs import refuse_overwriting
from jshadow.labels import LIT
from jshadow.recovery.plan import Cause, Plan
from jshadow.recovery.publishing import labelled
from jshadow.recovery.report import PREVIEW_SIDE, draw_photo
from jshadow.workspace import ManifestEntry, Verdict, Workspace
from jshadow.workspace.identity import Identity
from jshadow.workspace.layout import CHANGES, LISTINGS, MASKS, PREVIEWS, PROBABILITIES, WORK
from jshadow.workspace.manifest import Assessment


def ignore_value_of(examples: Sequence[Example]) -> str | None:
    """The value that marks ignored pixels in the dataset's masks, if any does."""
    return next(filter(None, (example.encoding.void_value for example in examples)), None)


def check_output(examples: Sequence[Example], workspace: Workspace, exports: Exports) -> None:
    """Refuse a folder in which the run would replace, or later read as input, files that are not its own."""
    out, layout = workspace.folder, workspace.layout
    inputs = [path for example in examples for path in example.files]
    refuse_overwriting([*(out / name for name in (MASKS, PROBABILITIES, CHANGES, PREVIEWS, WORK, *LISTINGS))], inputs)
    if workspace.is_labelling:
        raise UserError(f"{out}: was labelled with `jshadow review`. Choose another output.")
    folders = {example.photos_folder for example in examples}
    for folder in folders | {example.mask.parent for example in examples if example.mask and not example.annotation}:
        if out.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{out}: lies in the input folder {folder}. Choose an output outside it.")
    maps = {path(example.name): example.photo for example in examples for path in (layout.mask, layout.probability)}
    others = [*(out / name for name in LISTINGS), *map(layout.preview, range(len(examples)))]
    others += [layout.changes(example.name) for example in examples]
    workspace.outputs.check({**maps, **dict.fromkeys(others)}, inputs=[])
    exports.check(labelled(workspace, examples), inputs)


def write_photo(
    workspace: Workspace, plan: Plan, index: int, example: Example, cluster: int, is_own: bool
) -> ManifestEntry:
    """One photo's files, and its entry. With `is_own`, the method has seen the person's mask, and not the given one."""
    name, revision = example.name, plan.revise(index)
    given, proposed = revision.before, revision.after
    shape = proposed.shape if proposed is not None else example.load()[0].shape[:2]
    if is_trusted := is_own or workspace.entries[name].verdict is Verdict.TRUSTED:
        # Nothing is proposed for such a mask. The earlier proposal stays, so that undoing the verdict leads back to it.
        given, earlier = example.labels() if is_own else given, workspace.proposed(name)
        is_current = earlier is not None and earlier.shape == shape and np.array_equal(workspace.given(name), given)  # type: ignore[arg-type]
        proposed = earlier if is_current else given
    labels = workspace.propose(name, example.photo, given, proposed, revision.probability)
    changed = 0 if proposed is None else int(np.count_nonzero(proposed != (LIT if given is None else given)))
    assessment = Assessment(
        index,
        cluster,
        (shape[0], shape[1]),
        Cause.UNLABELLED if given is None else revision.cause,
        has_given=given is not None,
        has_soft_labels=revision.probability is not None and not (is_trusted or plan.abstention),
        changed=changed / (shape[0] * shape[1]),
        held_back_pixels=0 if revision.held_back is None else int(np.count_nonzero(revision.held_back)),
        error_before=None if revision.error_before is None else float(revision.error_before),
        error_after=None if revision.error_after is None else float(revision.error_after),
    )
    small = plan.preview(index, fit_within(shape, PREVIEW_SIDE))
    entry = workspace.entries[name]._replace(identity=Identity.of(example.photo, small), assessment=assessment)
    return entry._replace(tally=draw_photo(workspace, entry, small, given, labels))
