"""Where a workspace keeps its files."""

from pathlib import Path
from typing import NamedTuple

from jshadow.io.outputs import RECORD

MASKS, PROBABILITIES, CHANGES, PREVIEWS, WORK = "masks", "probabilities", "changes", "previews", ".work"
EARLIER = "earlier-masks"  # Of photos that have left the set.
SUMMARY, REPORT, TABLE = LISTINGS = "summary.json", "report.html", "changes.csv"
LABELLING = "labelling.json"  # It takes the summary's place in a folder that was labelled from nothing.


class Layout(NamedTuple):
    """The paths in one workspace. What users see goes by a photo's name, and the rest by its lasting key."""

    folder: Path

    @property
    def manifest(self) -> Path:
        """Each photo's verdict."""
        return self.folder / RECORD / "manifest.jsonl"

    @property
    def history(self) -> Path:
        """The review's steps, for undoing."""
        return self.folder / RECORD / "review.sqlite"

    @property
    def outdated(self) -> Path:
        """The folder in which exports wait, once the masks have changed, until they are written again."""
        return self.folder / RECORD / "outdated"

    def mask(self, name: str) -> Path:
        """The photo's current mask."""
        return self.folder / MASKS / f"{name}.png"

    def probability(self, name: str) -> Path:
        """Recovery's probability of shadow."""
        return self.folder / PROBABILITIES / f"{name}.png"

    def changes(self, name: str) -> Path:
        """The picture of the given and the current mask."""
        return self.folder / CHANGES / f"{name}.png"

    def preview(self, number: int) -> Path:
        """The report's small picture."""
        return self.folder / PREVIEWS / f"{number}.jpg"

    def given(self, key: str) -> Path:
        """The labels as they were given to `recover`."""
        return self.folder / RECORD / "given" / f"{key}.png"

    def proposed(self, key: str) -> Path:
        """The labels that `recover` made of them."""
        return self.folder / RECORD / "proposed" / f"{key}.png"
