"""One history of actions for the whole review, and the detector's pre-labels. They are kept in SQLite."""

import json
import os
import sqlite3
import threading
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from jshadow.annotation.strokes import Stroke
from jshadow.errors import UserError
from jshadow.review.actions import Action
from jshadow.workspace import Verdict
from jshadow.workspace.folder import Snapshot
from jshadow.workspace.migration import earlier_key

FORMAT = 2
_TABLES = """
    CREATE TABLE actions (
        number INTEGER PRIMARY KEY, key TEXT, kind TEXT, stroke TEXT, is_undone INTEGER,
        verdict TEXT, origin TEXT, file BLOB
    );
    CREATE INDEX actions_by_key ON actions (key);
    CREATE INDEX actions_undone ON actions (is_undone);
    CREATE TABLE IF NOT EXISTS guesses (name BLOB PRIMARY KEY, stamp TEXT, doubt REAL, file BLOB);
"""
# Format 1 listed each photo's states, and an action is the step from one of them to the next.
_FROM_FORMAT_1 = """
    INSERT INTO actions SELECT * FROM (
        SELECT number, earlier_key(name), iif(stroke IS NULL, 'verdict', 'stroke'), stroke, 0,
            lag(verdict) OVER photo AS before, 'review', lag(file) OVER photo
        FROM steps WINDOW photo AS (PARTITION BY name ORDER BY number)
    ) WHERE before IS NOT NULL;
    DROP TABLE steps;
"""
_FRESH_STARTS = ("reject", "reset", "clear")  # Strokes from before these no longer hold a later stroke back.


class Step(NamedTuple):
    """An action, with the state that its photo had on the other side of it: before it, or after it if it is undone."""

    number: int
    key: str
    kind: str
    other: Snapshot


class History:
    """Threads may share it. Each change is on the disk when its call returns."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database, self._lock = path, database, threading.Lock()

    @classmethod
    def open(cls, path: Path) -> "History":
        """Open a history, or begin one."""
        try:
            database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise UserError(f"{path}: has format {version}, and this jshadow reads {FORMAT}. Upgrade.")
            if version < FORMAT:
                database.create_function("earlier_key", 1, lambda name: earlier_key(os.fsdecode(name)))
                upgrade = _FROM_FORMAT_1 if version else ""
                database.executescript(f"BEGIN; {_TABLES} {upgrade} PRAGMA user_version = {FORMAT}; COMMIT;")
        except sqlite3.Error as error:
            raise UserError(f"{path}: cannot be used ({error}). Deleting it loses only the undo history.") from error
        return cls(path, database)

    def close(self) -> None:
        """Close the database, once no other thread is using it."""
        with self._lock:
            self._database.close()

    def push(self, key: str, action: Action, before: Snapshot) -> None:
        """Add an action. Those that were undone can no longer be redone."""
        stroke = json.dumps(action.stroke) if action.stroke and action.kind != "area" else None
        self._run("DELETE FROM actions WHERE is_undone = 1")
        self._run("INSERT INTO actions VALUES (NULL, ?, ?, ?, 0, ?, ?, ?)", key, action.kind, stroke, *before)

    def next_step(self, keys: Collection[str], is_redo: bool) -> Step | None:
        """The step to undo or redo, among those of the photos with these keys."""
        steps = self._run("SELECT number, key, kind FROM actions WHERE is_undone = ? ORDER BY number", is_redo)
        for number, key, kind in steps if is_redo else reversed(steps):
            if key in keys:
                ((verdict, *rest),) = self._run("SELECT verdict, origin, file FROM actions WHERE number = ?", number)
                return Step(number, key, kind, Snapshot(Verdict(verdict), *rest))
        return None

    def cross(self, step: Step, left: Snapshot) -> None:
        """Note that the step was undone or redone. The state that was `left` is kept, whoever had made it."""
        statement = "UPDATE actions SET is_undone = NOT is_undone, verdict = ?, origin = ?, file = ? WHERE number = ?"
        self._run(statement, *left, step.number)

    def strokes(self, key: str) -> list[Stroke]:
        """The strokes that have made that photo's mask."""
        steps = self._run("SELECT kind, stroke FROM actions WHERE key = ? AND NOT is_undone ORDER BY number DESC", key)
        recent = takewhile(lambda step: step[0] not in _FRESH_STARTS, steps)
        return [Stroke(*json.loads(stroke)) for _, stroke in recent if stroke]

    def prelabel(self, name: str, stamp: str) -> tuple[float, bytes] | None:
        """The expected error and the PNG of a pre-label, if it is of the photo and model that `stamp` stands for."""
        found = self._run("SELECT doubt, file FROM guesses WHERE name = ? AND stamp = ?", os.fsencode(name), stamp)
        return next(iter(found), None)

    def keep_prelabel(self, name: str, stamp: str, error: float, file: bytes) -> None:
        """Store the detector's mask. A file's name need not be valid Unicode, so it is stored as bytes."""
        self._run("INSERT OR REPLACE INTO guesses VALUES (?, ?, ?, ?)", os.fsencode(name), stamp, error, file)

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise UserError(f"{self._path}: cannot be used ({error}).") from error
