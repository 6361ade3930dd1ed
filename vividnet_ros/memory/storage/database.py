"""A connection to `memory.sqlite` that migrates the file when it opens, and whose errors say what is wrong."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import locked
from vividnet_ros.formats import NewerFormatError
from vividnet_ros.memory.storage.schema import APPLICATION_ID, MIGRATIONS

# The largest integer that SQLite holds.
MAX_INTEGER = 2**63 - 1
# With a write-ahead log, queries run beside recording. NORMAL skips the sync after each frame, and still survives a
# power cut. The log is cut back to 4 MB after a burst of writes.
_SETTINGS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4194304;
"""


class Database:
    """One connection, which belongs to one thread at a time. Use it only within `reading` or `writing`."""

    def __init__(self, path: Path) -> None:
        self.path, self._cursors = path, ExitStack()
        with self._translating_errors(), ExitStack() as unless_opened:
            self._connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            unless_opened.callback(self.close)
            # Others wait here, however long a migration takes. SQLite's own lock would give up after five seconds,
            # or at once while a new file is switched to its write-ahead log.
            with locked(path.parent):
                self._migrate()
                self._connection.executescript(_SETTINGS)
            unless_opened.pop_all()

    @property
    def in_transaction(self) -> bool:
        with self._translating_errors():
            return self._connection.in_transaction

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Opens a read transaction, which sees one consistent snapshot. Inside another, it joins that one."""
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Opens a write transaction, which commits all its changes or none. Inside another, it joins that one."""
        with self._transaction("BEGIN IMMEDIATE"):
            yield

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Executes a statement, and returns all its rows."""
        return self._connection.execute(statement, values).fetchall()

    def run_each(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)

    def row(self, statement: str, *values: Any) -> Any:
        """Executes a statement, and returns its first row or None."""
        return next(iter(self.run(statement, *values)), None)

    def cursor(self, statement: str, *values: Any) -> sqlite3.Cursor:
        """Executes a statement, and returns a cursor that fetches rows on demand until the transaction ends."""
        return self._cursors.enter_context(closing(self._connection.execute(statement, values)))

    def count(self, counter: str, more: int) -> int:
        """Reserves the next `more` numbers of a counter, and returns the first."""
        self.run("UPDATE counters SET value = value + ? WHERE name = ?", more, counter)
        return int(self.row("SELECT value FROM counters WHERE name = ?", counter)[0]) - more + 1

    def reserve_ids(self, last_id: int) -> None:
        """Makes sure that no observation id up to this one is given out again."""
        self.run("UPDATE counters SET value = max(value, ?) WHERE name = 'ids'", last_id)

    def _migrate(self) -> None:
        """Brings the file to the newest format, with one transaction for each step.

        A step sets the format number as it commits. So a kill loses only the step under way, which the next
        connection takes again.
        """
        found = self._format()
        if not found:
            # This works only before the first table exists.
            self.run("PRAGMA auto_vacuum = INCREMENTAL")
        for version in (version for version in MIGRATIONS if version > found):
            with self.writing():
                for statement in (*MIGRATIONS[version], f"PRAGMA user_version = {version}"):
                    self.run(statement)

    def _format(self) -> int:
        """Returns the file's format, or 0 for an empty file. Refuses a file that this version cannot use."""
        application, version, tables = self.row(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if not tables:
            return 0
        if application != APPLICATION_ID:
            raise VividNetError(f"{self.path} is another program's database")
        if version > max(MIGRATIONS):
            raise NewerFormatError(str(self.path), version, max(MIGRATIONS))
        if version not in MIGRATIONS:
            raise VividNetError(f"{self.path} has format {version}, which no release wrote")
        return int(version)

    @contextmanager
    def _transaction(self, beginning: str) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        with self._translating_errors(), self._connection, self._cursors:
            self._connection.execute(beginning)
            yield

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns SQLite's errors into a `VividNetError` that names the file."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise VividNetError(f"{self.path}: {error}. What it holds is left as it is", Status.FAILED) from error
