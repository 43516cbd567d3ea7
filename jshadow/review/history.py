"""Every state that a review has given each mask, for undoing; and the detector's guesses. They are kept in SQLite."""

import json
import os
import sqlite3
import threading
from pathlib import Path
from typing import Any, NamedTuple

from jshadow.annotation.strokes import Stroke
from jshadow.errors import UserError
from jshadow.io.record import RECORD
from jshadow.review.actions import Verdict

FORMAT = 1
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS steps (number INTEGER PRIMARY KEY, name BLOB, verdict TEXT, file BLOB, stroke TEXT);
    CREATE INDEX IF NOT EXISTS steps_by_name ON steps (name);
    CREATE TABLE IF NOT EXISTS guesses (name BLOB PRIMARY KEY, stamp TEXT, doubt REAL, file BLOB);
    PRAGMA user_version = {FORMAT};
"""


class Step(NamedTuple):
    """One state of a photo's label, to which undo can return."""

    verdict: Verdict
    file: bytes | None  # The content of the mask's file, if there is one.
    stroke: Stroke | None = None  # The one that led here.

    def is_like(self, other: "Step") -> bool:
        """A correction that leaves the accepted mask as it was cannot be told from accepting it."""
        are_trusted = self.verdict.is_trusted and other.verdict.is_trusted
        return self.file == other.file and (are_trusted or self.verdict is other.verdict)


class History:
    """Threads may share it. Each change is on the disk when its call returns."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database, self._lock = path, database, threading.Lock()

    @classmethod
    def open(cls, folder: Path) -> "History":
        """Open the folder's history, or begin one."""
        path = folder / RECORD / "review.sqlite"
        path.parent.mkdir(exist_ok=True)
        try:
            database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise UserError(f"{path}: has format {version}, and this jshadow reads {FORMAT}. Upgrade.")
            database.executescript(_TABLES)
        except sqlite3.Error as error:
            raise UserError(f"{path}: cannot be used ({error}). Deleting it loses only the undo history.") from error
        return cls(path, database)

    def close(self) -> None:
        """Close the database, once no other thread is using it."""
        with self._lock:
            self._database.close()

    def depth(self, name: str) -> int:
        """How many steps are stored for that photo."""
        return self._run("SELECT count(*) FROM steps WHERE name = ?", name)[0][0]

    def step(self, name: str, back: int = 0) -> Step | None:
        """The latest step, or the one that lies `back` steps before it, without its stroke."""
        rows = self._run("SELECT verdict, file FROM steps WHERE name = ? ORDER BY number DESC LIMIT ?, 1", name, back)
        return Step(Verdict(rows[0][0]), rows[0][1]) if rows else None

    def strokes(self, name: str) -> list[Stroke]:
        """The strokes of that photo's steps, oldest first."""
        rows = self._run("SELECT stroke FROM steps WHERE name = ? AND stroke IS NOT NULL ORDER BY number", name)
        return [Stroke(*json.loads(stroke)) for (stroke,) in rows]

    def push(self, name: str, step: Step) -> None:
        """Add a step to that photo's history."""
        stroke = step.stroke and json.dumps(step.stroke)
        self._run("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?)", name, step.verdict.value, step.file, stroke)

    def pop(self, name: str) -> None:
        """Forget that photo's latest step."""
        self._run("DELETE FROM steps WHERE number = (SELECT max(number) FROM steps WHERE name = ?)", name)

    def guess(self, name: str, stamp: str) -> tuple[float, bytes] | None:
        """The doubt and the PNG of a guess, if it was made from the photo and the model that `stamp` stands for."""
        return next(iter(self._run("SELECT doubt, file FROM guesses WHERE name = ? AND stamp = ?", name, stamp)), None)

    def keep_guess(self, name: str, stamp: str, doubt: float, file: bytes) -> None:
        """Store the detector's mask. The stamp tells later whether it still applies."""
        self._run("INSERT OR REPLACE INTO guesses VALUES (?, ?, ?, ?)", name, stamp, doubt, file)

    def _run(self, statement: str, name: str, *values: object) -> list[Any]:
        try:
            with self._lock:  # A file's name need not be valid Unicode, so it is stored as bytes.
                return self._database.execute(statement, (os.fsencode(name), *values)).fetchall()
        except sqlite3.Error as error:
            raise UserError(f"{self._path}: cannot be used ({error}).") from error
