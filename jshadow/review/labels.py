"""The masks and the verdicts in a review's folder. They are what `recover` and `train` read."""

from pathlib import Path

from jshadow.data.decisions import read_decisions
from jshadow.data.recovered import mask_path
from jshadow.errors import UserError
from jshadow.io.output_folder import OutputFolder, State
from jshadow.io.outputs import atomic_path
from jshadow.review.actions import Verdict
from jshadow.review.history import Step
from jshadow.review.queue import Entry, Queue


class Labels:
    """The caller holds the folder's lock, and makes one call at a time."""

    def __init__(self, queue: Queue) -> None:
        self._folder = queue.folder
        self._outputs = OutputFolder(queue.folder, "recover")
        self._decisions = read_decisions(queue.folder)

    def path(self, entry: Entry) -> Path:
        """Where that photo's mask is written."""
        return mask_path(self._folder, entry.name)

    def verdict(self, entry: Entry) -> Verdict:
        """A mask that was made or changed with another program counts as corrected."""
        state = self._outputs.state(self.path(entry))
        if state not in (State.FREE, State.OWN):
            return Verdict.CORRECTED
        if state is State.OWN and entry.name in self._decisions.reviewed:
            return Verdict.ACCEPTED
        return Verdict.REJECTED if entry.name in self._decisions.rejected else Verdict.OPEN

    def read(self, entry: Entry) -> Step:
        """The photo's verdict and mask as they are on disk now."""
        path = self.path(entry)
        return Step(self.verdict(entry), (path.read_bytes() or None) if path.is_file() else None)

    def write(self, entry: Entry, step: Step) -> None:
        """Make the folder hold that verdict and that mask."""
        path = self.path(entry)
        if self._outputs.state(path) is State.SPECIAL:
            raise UserError(f"{path}: is a folder, a link or a device, not a plain file. Replace it with a copy.")
        if step.file is None:
            path.unlink(missing_ok=True)
        else:
            with atomic_path(path) as partial:
                partial.write_bytes(step.file)
            # A correction stays out of the record, so that even without the verdict no command would replace it.
            if step.verdict is not Verdict.CORRECTED:
                self._outputs.adopt(path, entry.photo)

        def listed(names: frozenset[str], is_listed: bool) -> frozenset[str]:
            return names | {entry.name} if is_listed else names - {entry.name}

        decisions = self._decisions._replace(
            rejected=listed(self._decisions.rejected, step.verdict is Verdict.REJECTED),
            reviewed=listed(self._decisions.reviewed, step.verdict.is_trusted),
        )
        if decisions != self._decisions:
            decisions.save(self._folder)
            self._decisions = decisions
