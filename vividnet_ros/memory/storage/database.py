"""The store's SQLite file: its tables, and a connection whose errors say what is wrong."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

from vividnet_ros.errors import Status, VividNetError

FORMAT = 3
APPLICATION_ID = int.from_bytes(b"VivN", "big")
LARGEST = 2**63 - 1


class RetentionClass(IntEnum):
    """What a block holds, as far as the size budget is concerned."""

    FULL_RATE = 0
    THINNED = 1
    EXPIRING = 2
    KEPT = 3


_TABLES = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
INSERT OR IGNORE INTO counters VALUES ('ids', 0), ('episodes', 0), ('tracks', 0);
CREATE TABLE IF NOT EXISTS timelines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    parent INTEGER, forked_from INTEGER,  -- a time-line and its observation; NULL for what starts from nothing
    expires_ns INTEGER,                   -- wall-clock time; NULL for never
    merged_into INTEGER, diverged_at INTEGER  -- the perceived observation that agreed, or did not
);
CREATE INDEX IF NOT EXISTS timelines_by_expiry ON timelines (expires_ns);
INSERT OR IGNORE INTO timelines (id, kind) VALUES (1, 'perceived');

-- The newest perceived frames, one to a row, until there are enough for a block.
CREATE TABLE IF NOT EXISTS tail (
    id INTEGER PRIMARY KEY, episode INTEGER NOT NULL, source TEXT NOT NULL, stamp_ns INTEGER NOT NULL,
    keys TEXT NOT NULL,  -- JSON: its symbols and tracks
    scene BLOB NOT NULL  -- zlib-compressed shorthand
);
-- A stretch of one episode, or a whole imagined time-line. The ids of two cameras' blocks interleave.
CREATE TABLE IF NOT EXISTS blocks (
    last_id INTEGER PRIMARY KEY, first_id INTEGER NOT NULL,
    timeline INTEGER NOT NULL REFERENCES timelines ON DELETE CASCADE,
    episode INTEGER NOT NULL, source TEXT NOT NULL, first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,
    grade INTEGER NOT NULL, bytes INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS blocks_by_last_id ON blocks (timeline);
CREATE INDEX IF NOT EXISTS blocks_by_first_id ON blocks (timeline, first_id);
CREATE INDEX IF NOT EXISTS blocks_by_first_ns ON blocks (timeline, first_ns);
CREATE INDEX IF NOT EXISTS blocks_by_last_ns ON blocks (timeline, last_ns);
CREATE INDEX IF NOT EXISTS blocks_by_grade ON blocks (grade);
CREATE TABLE IF NOT EXISTS contents (
    block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
    data BLOB NOT NULL  -- see packing.py
);
CREATE TABLE IF NOT EXISTS holds (
    key NOT NULL,  -- a symbol or a track
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    PRIMARY KEY (key, block)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS holds_by_block ON holds (block);

CREATE TABLE IF NOT EXISTS usage (grade INTEGER PRIMARY KEY, bytes INTEGER NOT NULL);
INSERT OR IGNORE INTO usage VALUES (0, 0), (1, 0), (2, 0), (3, 0);
CREATE TRIGGER IF NOT EXISTS block_added AFTER INSERT ON blocks BEGIN
    UPDATE usage SET bytes = bytes + new.bytes WHERE grade = new.grade;
END;
CREATE TRIGGER IF NOT EXISTS block_removed AFTER DELETE ON blocks BEGIN
    UPDATE usage SET bytes = bytes - old.bytes WHERE grade = old.grade;
END;
CREATE TRIGGER IF NOT EXISTS block_regraded AFTER UPDATE OF grade ON blocks BEGIN
    UPDATE usage SET bytes = bytes - old.bytes WHERE grade = old.grade;
    UPDATE usage SET bytes = bytes + new.bytes WHERE grade = new.grade;
END;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_SETTINGS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4194304;
"""


class Database:
    """One connection, which belongs to one thread at a time. All use of it lies within `reading` or `writing`."""

    def __init__(self, path: Path) -> None:
        self.path, self._cursors = path, ExitStack()
        with self._explained(), ExitStack() as unless_opened:
            self._connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            unless_opened.callback(self.close)
            application, version, tables = self.row(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            )
            if tables and application != APPLICATION_ID:
                raise VividNetError(f"{path} is another program's database")
            if tables and version != FORMAT:
                raise VividNetError(f"{path} has memory format {version}, and this version reads format {FORMAT}")
            self._connection.executescript(_SETTINGS if tables else _TABLES + _SETTINGS)
            unless_opened.pop_all()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All that is read within it is of one instant."""
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All that is written within it is kept, or none."""
        with self._transaction("BEGIN IMMEDIATE"):
            yield

    def run(self, statement: str, *values: Any) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def run_each(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)

    def row(self, statement: str, *values: Any) -> Any:
        return next(iter(self.run(statement, *values)), None)

    def cursor(self, statement: str, *values: Any) -> sqlite3.Cursor:
        """Rows as they are asked for, until the transaction ends."""
        return self._cursors.enter_context(closing(self._connection.execute(statement, values)))

    def count(self, counter: str, more: int) -> int:
        """Takes so many of a counter's numbers, and returns the first."""
        self.run("UPDATE counters SET value = value + ? WHERE name = ?", more, counter)
        return int(self.row("SELECT value FROM counters WHERE name = ?", counter)[0]) - more + 1

    @contextmanager
    def _transaction(self, beginning: str) -> Iterator[None]:
        with self._explained():
            nested = self._connection.in_transaction
        if nested:
            yield
            return
        with self._explained(), self._connection, self._cursors:
            self._connection.execute(beginning)
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise VividNetError(f"{self.path}: {error}. What it holds is left as it is", Status.FAILED) from error
