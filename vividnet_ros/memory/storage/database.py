"""A connection to `memory.sqlite` that migrates the file when it opens, and whose errors say what is wrong."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import locked
from vividnet_ros.formats import NewerFormatError
from vividnet_ros.memory.storage import read_only
from vividnet_ros.memory.storage.schema import APPLICATION_ID, MIGRATIONS

# The largest integer that SQLite holds.
MAX_INTEGER = 2**63 - 1
# With a write-ahead log, queries run beside recording. NORMAL skips the sync after each frame, and still survives a
# power cut. The log is cut back to 4 MB after a burst of writes.
_SETTINGS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4194304;
"""


class Database:
    """One connection, which belongs to one thread at a time. Use it only within `reading` or `writing`.

    A file that cannot be written is read in place. A migration or a transient change then goes to a private copy.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._cursors = path, ExitStack()
        self._why_read_only, self._copied, self._warned = "", False, False
        with self._translating_errors():
            if read_only.is_protected(path):
                self._why_read_only = read_only.why_unwritable(path.parent) or "the file is read-only"
            else:
                try:
                    self._open()
                except sqlite3.OperationalError as error:
                    # A migration may need more room than there is, even if a small file still fits.
                    self._why_read_only = (
                        str(error) if "is full" in str(error) else read_only.why_unwritable(path.parent)
                    )
                    if not self._why_read_only:
                        raise
            if self._why_read_only:
                self._open_read_only()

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
    def writing(self, transient: bool = False) -> Iterator[None]:
        """Opens a write transaction, which commits all its changes or none. Inside another, it joins that one.

        If the file cannot be written, only `transient` changes are allowed, and they end with this connection.
        """
        if self._why_read_only and not self.in_transaction:
            problem = f"{self.path} cannot be written: {self._why_read_only}"
            if not transient:
                raise VividNetError(f"{problem}. It can still be queried and exported", Status.FAILED)
            if not self._warned:
                logging.getLogger("vividnet_ros").warning("%s. What is imagined will not be remembered", problem)
                self._warned = True
            self._work_on_copy()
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

    def _open(self) -> None:
        self._connection = read_only.connect(self.path.absolute().as_uri())
        # Others wait here, however long a migration takes. SQLite's own lock would give up after five seconds,
        # or at once while a new file is switched to its write-ahead log.
        with self._closing_on_error(), locked(self.path.parent):
            self._migrate()
            self._connection.executescript(_SETTINGS)

    def _open_read_only(self) -> None:
        self._connection = read_only.open_read_only(self.path)
        with self._closing_on_error():
            if self._format() < max(MIGRATIONS):
                self._work_on_copy()
                self._migrate()

    def _work_on_copy(self) -> None:
        if not self._copied:
            with self._translating_errors():
                self._connection, self._copied = read_only.private_copy(self._connection), True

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
            with self._transaction("BEGIN IMMEDIATE"):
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
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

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
            detail = read_only.why_unwritable(self.path.parent) if "I/O" in str(error) else ""
            cause = f"{error} ({detail})" if detail else error
            raise VividNetError(f"{self.path}: {cause}. What it holds is left as it is", Status.FAILED) from error
