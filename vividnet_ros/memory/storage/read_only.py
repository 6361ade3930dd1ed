"""Opens an SQLite file that cannot be written, since it is read-only or its disk is full, without changing it."""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryFile

# A trial write has this many bytes. It is twice SQLite's index of its log, which even a reader has to write.
_TRIAL_BYTES = 64 << 10
# A private copy stays in RAM up to this many kB, since the folder for temporary files is often on the same full disk.
_COPY_IN_RAM_KB = 512 << 10


def connect(name: str) -> sqlite3.Connection:
    """Connects to the database with this URI, or to a temporary one if it is empty. Transactions are explicit."""
    return sqlite3.connect(name, check_same_thread=False, isolation_level=None, uri=True)


def is_protected(path: Path) -> bool:
    """Returns whether the file or its folder is read-only to this process."""
    return any(place.exists() and not os.access(place, os.W_OK, effective_ids=True) for place in (path, path.parent))


def why_unwritable(folder: Path) -> str:
    """Returns why nothing can be written in the folder, or "". SQLite may only say that there was an I/O error."""
    try:
        with TemporaryFile(dir=folder) as file:
            file.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        return str(error.strerror)
    return ""


def open_read_only(path: Path) -> sqlite3.Connection:
    """Connects to the file for reading, with all that its write-ahead log holds. A missing file reads as empty."""
    if not path.exists():
        return connect("")
    path = path.resolve()
    uri, log = f"{path.as_uri()}?mode=ro", path.with_name(f"{path.name}-wal")
    if not log.exists():
        return connect(f"{uri}&immutable=1")
    # Another process may be recording, so share its index of the log, and its locks.
    with suppress(sqlite3.OperationalError), ExitStack() as unless_opened:
        connection = unless_opened.enter_context(closing(connect(f"{uri}&readonly_shm=1")))
        connection.execute("PRAGMA user_version")
        unless_opened.pop_all()
        return connection
    # The log has no index. SQLite builds one in RAM for an exclusive reader, which this VFS lets do without a lock.
    connection = connect(f"{uri}&vfs=unix-none")
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def private_copy(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Closes the connection, and returns one to a copy of its database, which lasts until that is closed."""
    copy = connect("")
    copy.executescript(f"PRAGMA cache_size = -{_COPY_IN_RAM_KB}; PRAGMA foreign_keys = ON;")
    connection.backup(copy)
    copy.execute("PRAGMA journal_mode = MEMORY")
    connection.close()
    return copy
