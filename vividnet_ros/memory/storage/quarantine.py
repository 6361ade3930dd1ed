"""Sets aside the blocks and tail frames that cannot be read, so that the rest of memory stays usable.

Their bytes are moved unchanged to the `quarantine` table, where neither queries nor the size budget see them. The cause
may be a fault in the reader and not in the data, so they are never deleted to make room, and are restored if they can
be read later. Every function here runs inside the caller's transaction.
"""

import logging
from contextlib import suppress

from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.storage import block_rows
from vividnet_ros.memory.storage.block_codec import Block, BlockLocation, UnreadableError
from vividnet_ros.memory.storage.database import MAX_INTEGER, Database
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.scene.model import MAIN_TIMELINE, Observation
from vividnet_ros.scene.vocabulary import Vocabulary

_log = logging.getLogger("vividnet_ros")


def set_aside(database: Database, error: UnreadableError) -> str:
    """Moves the block or tail frame that the error names to the quarantine. Returns a message for the user."""
    reason, last_id = str(error), error.last_id
    database.run(
        "INSERT INTO quarantine "
        "SELECT last_id, first_id, timeline, episode, grade, ?, CAST(coalesce(data, '') AS BLOB) "
        "FROM blocks LEFT JOIN contents ON block = last_id WHERE last_id = ? "
        "UNION ALL SELECT id, id, ?, episode, NULL, ?, CAST(scene AS BLOB) FROM tail WHERE id = ?",
        *(reason, last_id, MAIN_TIMELINE, reason, last_id),
    )
    database.run("DELETE FROM blocks WHERE last_id = ?", last_id)
    database.run("DELETE FROM tail WHERE id = ?", last_id)
    database.reserve_ids(last_id)
    return f"{reason}. It has been set aside, not deleted, and queries now leave it out"


def set_aside_and_warn(database: Database, error: UnreadableError) -> None:
    """Sets data aside where no caller is waiting for it, so that the report goes to the log."""
    _log.warning(set_aside(database, error))


def readable_tail(database: Database) -> list[Observation]:
    """Returns the frames of the tail in order, and sets aside those that cannot be read."""
    frames = []
    for frame_id, scene in database.run("SELECT id, CAST(scene AS BLOB) FROM tail ORDER BY id"):
        try:
            frames.append(block_rows.from_tail(database, frame_id, scene))
        except UnreadableError as error:
            set_aside_and_warn(database, error)
    return frames


def restore_readable(database: Database) -> None:
    """Moves back whatever can now be read. Only the process that records may call this, since it adds to the tail."""
    for (last_id,) in database.run("SELECT last_id FROM quarantine"):
        *location, grade, data = database.row(
            "SELECT first_id, timeline, episode, grade, data FROM quarantine WHERE last_id = ?", last_id
        )
        with suppress(UnreadableError):
            if grade is None:
                block_rows.append(database, block_rows.from_tail(database, last_id, data))
            else:
                block = Block(data, BlockLocation(*location), Vocabulary(), "a block that was set aside")
                for frame in range(len(block)):
                    block.observation(frame)
                block_rows.insert(database, data, block.location, RetentionClass(grade))
            database.run("DELETE FROM quarantine WHERE last_id = ?", last_id)


def cause_for(database: Database, origin: Origin) -> str:
    """Returns why the observation or imagined time-line that the origin names was set aside, or else ""."""
    tests = {From.OBSERVATION: "? BETWEEN first_id AND last_id", From.TIMELINE: "timeline = ? AND timeline > 1"}
    if origin.kind not in tests:
        return ""
    found = database.row(f"SELECT reason FROM quarantine WHERE {tests[origin.kind]}", min(origin.number, MAX_INTEGER))
    return str(found[0]) if found else ""


def size(database: Database) -> int:
    """Returns the number of bytes in the quarantine."""
    return int(database.row("SELECT total(length(data)) FROM quarantine")[0])


def summary(database: Database) -> str:
    """Returns a warning that says what has been set aside, or "" if nothing has."""
    count, first, last = database.row("SELECT count(*), min(first_id), max(last_id) FROM quarantine")
    if not count:
        return ""
    return (
        f"{database.path} has unreadable data set aside, in {count} {'places' if count > 1 else 'place'} from "
        f"@{first} to @{last}. Queries leave it out. The table `quarantine` has its bytes and the cause"
    )
