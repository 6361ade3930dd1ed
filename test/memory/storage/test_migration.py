"""Tests that migrating `memory.sqlite` from the first release's format is complete, atomic and resumable."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from helpers import FIRST_RELEASE

from vividnet_ros import VividNetError
from vividnet_ros.memory.storage.database import Database
from vividnet_ros.memory.storage.schema import MIGRATIONS

NEWEST = max(MIGRATIONS)
# A further step, such as a later release may add. It rewrites every block, so a kill could do real harm.
LATER_STEP = ("ALTER TABLE blocks ADD COLUMN copy BLOB", "UPDATE blocks SET copy = (SELECT max(data) FROM contents)")
# Opens a file with that step added, and kills itself just before its Nth statement.
KILLED = f"""
import itertools, os, pathlib, sqlite3, sys
from vividnet_ros.memory.storage import database, schema
schema.MIGRATIONS[{NEWEST + 1}] = {LATER_STEP!r}
connect, counter = sqlite3.connect, itertools.count()
def traced(*arguments, **named):
    connection = connect(*arguments, **named)
    connection.set_trace_callback(
        lambda text: not text.startswith("--") and next(counter) == int(sys.argv[2]) and os.kill(os.getpid(), 9)
    )
    return connection
sqlite3.connect = traced
database.Database(pathlib.Path(sys.argv[1])).close()
"""


def old_file(folder):
    folder.mkdir(exist_ok=True)
    return shutil.copyfile(FIRST_RELEASE / "state/memory.sqlite", folder / "memory.sqlite")


def rows(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def version(path):
    return rows(path, "PRAGMA user_version")[0][0]


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def layout(path):
    """The tables with their columns, the indexes and the triggers."""
    listed = (
        "SELECT m.type, m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY m.name, cid"
    )
    return rows(path, listed), rows(path, "PRAGMA auto_vacuum"), version(path)


def test_a_migrated_file_keeps_every_row_and_has_the_tables_of_a_new_one(tmp_path):
    path = old_file(tmp_path)
    before = dump(path)
    assert version(path) == 3
    for each in (path, tmp_path / "new.sqlite"):
        Database(each).close()
    assert layout(path) == layout(tmp_path / "new.sqlite")
    assert version(path) == NEWEST
    assert set(before) < set(dump(path))


def test_a_kill_at_any_statement_leaves_one_whole_format_and_the_next_opening_finishes(tmp_path, monkeypatch):
    whole = {3: dump(path := old_file(tmp_path))}
    for step in range(4, NEWEST + 1):
        with monkeypatch.context() as patch:
            for later in range(NEWEST, step, -1):
                patch.delitem(MIGRATIONS, later)
            Database(path).close()
        whole[step] = dump(path)
    monkeypatch.setitem(MIGRATIONS, NEWEST + 1, LATER_STEP)
    Database(path).close()
    whole[NEWEST + 1], left_in = dump(path), set()
    for statement in range(100):
        path = old_file(tmp_path / str(statement))
        status = subprocess.run([sys.executable, "-c", KILLED, path, str(statement)], check=False).returncode
        if status == 0:
            break
        assert status == -9
        left_in.add(version(path))
        assert dump(path) == whole[version(path)]
        Database(path).close()
        assert dump(path) == whole[NEWEST + 1]
    assert left_in == set(whole)


def test_a_step_that_fails_changes_nothing(tmp_path, monkeypatch):
    Database(path := old_file(tmp_path)).close()
    before = dump(path)
    monkeypatch.setitem(MIGRATIONS, NEWEST + 1, (*LATER_STEP, "DELETE FROM nowhere"))
    with pytest.raises(VividNetError, match="left as it is"):
        Database(path)
    assert (version(path), dump(path)) == (NEWEST, before)


@pytest.mark.parametrize("is_new", [False, True])
def test_several_connections_may_open_the_file_at_once(tmp_path, is_new):
    for attempt in range(10):
        path = tmp_path / f"{attempt}.sqlite" if is_new else old_file(tmp_path / str(attempt))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda each: Database(each).close(), [path] * 4))
        assert version(path) == NEWEST
