"""What the page says of the whole set: the queue's rows, the meaning of their order, and what to do next."""

import shlex
from typing import Any

from jshadow.recovery.plan import Cause
from jshadow.review.prelabels import Prelabels
from jshadow.workspace import Workspace


def rank(workspace: Workspace, name: str, prelabels: Prelabels | None) -> dict[str, Any]:
    """A photo's place in the queue. Its `amount` is None until the detector has seen it."""
    if (assessment := workspace.entries[name].assessment) is None:
        return {"amount": prelabels.errors.get(name) if prelabels else 0, "isFirst": False, "cause": ""}
    height, width = assessment.shape
    in_question = assessment.changed + assessment.held_back_pixels / (height * width)
    return {
        "amount": in_question if assessment.error_after is None else assessment.error_after,
        "isEstimate": assessment.error_after is not None,
        "isChanged": assessment.changed > 0,
        "isFirst": assessment.cause == Cause.ANOTHER_PHOTOS,
        "cause": assessment.cause,
    }


def describe_order(workspace: Workspace, prelabels: Prelabels | None) -> str:
    """What the amount beside each photo means."""
    assessments, run = (
        [entry.assessment for entry in workspace.entries.values() if entry.assessment],
        workspace.manifest.run,
    )
    if prelabels:
        return "First come the photos on which the detector expects most wrong pixels."
    if run is None or run.abstention:
        return "The photos go by name."
    first = "the masks that look like another photo's, then " * any(
        f.cause == Cause.ANOTHER_PHOTOS for f in assessments
    )
    if any(assessment.error_after is not None for assessment in assessments):
        return f"First come {first}the masks with the largest estimated share of pixels that are still wrong."
    return f"First come {first}the masks with the largest share of pixels changed or held back."


def next_commands(workspace: Workspace) -> list[tuple[str, str]]:
    """What each does, and the command."""
    folder, run = shlex.quote(str(workspace.folder.resolve())), workspace.manifest.run
    if run is None:
        return [
            ("Train a detector on the finished masks", f"jshadow train {folder} --init shipped --out runs/mine"),
            ("Or label the other photos from them", f"jshadow recover {folder} --unlabelled fill --out filled"),
        ]
    again = [("Or recover again, so that your masks teach the others", run.command)] if run.command else []
    return [("Train a detector on the masks", f"jshadow train {folder} --out runs/mine"), *again]
