"""Lists, keeps and forgets time-lines, whose forks and merges form a graph (figure 7.1)."""

from dataclasses import dataclass, replace
from enum import Enum

from vividnet_ros.errors import NamedError, Status, VividNetError
from vividnet_ros.memory.storage.database import MAX_INTEGER, Database
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Kind

# The maximum number of time-lines in a listing, which has no pages. It equals the rows in a page of a replay, and
# bounds the size of the reply. The oldest of those that expire are left out first.
MAX_LISTED = 10_000


class TimelineAction(str, Enum):
    """What a request does with a time-line."""

    LIST = "list"
    KEEP = "keep"
    FORGET = "forget"


@dataclass(frozen=True)
class Timeline:
    """A summary of one time-line: its extent, where it forked, and whether it came true.

    It forks from the observation `forked_from` on the time-line `parent`. Both are None if it starts from nothing.
    `merged_into` is the perceived observation that agreed with its end, and `diverged_at` is the first that disagreed
    with it. `expires_in` is in seconds, and is None for a time-line that is kept.
    """

    number: int
    kind: Kind
    parent: int | None = None
    forked_from: int | None = None
    first_id: int | None = None
    last_id: int | None = None
    first_stamp_ns: int | None = None
    last_stamp_ns: int | None = None
    merged_into: int | None = None
    diverged_at: int | None = None
    expires_in: float | None = None


def not_in_memory_error(name: str, word: str, lifetime_s: float) -> VividNetError:
    """Returns the error for an observation or time-line that is not in memory. `word` is its text in the query."""
    cause = f"there is no {name} in memory. Imagined ones expire after {lifetime_s:g} s, unless they are kept"
    return NamedError(cause, word, Status.UNKNOWN_OBJECT)


def list_timelines(database: Database, now_ns: int, number: int = 0) -> list[Timeline]:
    """Returns the imagined time-line with this number. For 0, returns the main time-line and then the others."""
    rows = database.run(
        "SELECT id, kind, parent, forked_from, first_id, last_id, first_ns, last_ns, merged_into, diverged_at, "
        "expires_ns FROM timelines JOIN blocks ON timeline = id WHERE id BETWEEN ? AND ? AND id > 1 "
        "ORDER BY expires_ns IS NULL DESC, id DESC LIMIT ?",
        *((min(number, MAX_INTEGER),) * 2 if number else (0, MAX_INTEGER)),
        MAX_LISTED - 1,
    )
    others = [
        replace(
            Timeline(timeline_id, Kind(kind), *rest),
            expires_in=expires_ns and max(expires_ns - now_ns, 0) / NANOSECONDS,
        )
        for timeline_id, kind, *rest, expires_ns in sorted(rows)
    ]
    return [_main(database), *others] if number <= MAIN_TIMELINE else others


def _main(database: Database) -> Timeline:
    """Describes the main time-line, whose first and last frames may each be in the tail or in a block."""
    ends = {}
    for end, direction, choose in (("first", "ASC", min), ("last", "DESC", max)):
        found = database.run(f"SELECT id, stamp_ns FROM tail ORDER BY id {direction} LIMIT 1") + database.run(
            f"SELECT {end}_id, {end}_ns FROM blocks WHERE timeline = 1 ORDER BY {end}_id {direction} LIMIT 1"
        )
        ends[f"{end}_id"], ends[f"{end}_stamp_ns"] = choose(found, default=(None, None))
    return Timeline(MAIN_TIMELINE, Kind.PERCEIVED, **ends)


def keep_or_forget(database: Database, action: TimelineAction, number: int) -> None:
    """Keeps an imagined time-line for good, or deletes it. Time-lines that fork from it are not affected."""
    if number <= MAIN_TIMELINE:
        raise VividNetError("only an imagined time-line can be kept or forgotten. Their numbers start at 2")
    parent, forked_from = database.row("SELECT parent, forked_from FROM timelines WHERE id = ?", number)
    if action is TimelineAction.FORGET:
        database.run("DELETE FROM timelines WHERE id = ?", number)
        _release_origins(database, parent, forked_from)
    else:
        database.run("DELETE FROM deferred_expiry WHERE timeline = ?", number)
        _set_expiry(database, number, None)
        keep_origins(database, parent)


def keep_origins(database: Database, parent: int | None) -> None:
    """Stops the parent of a kept time-line from expiring, and its parent in turn, until `_release_origins`."""
    expiring = "SELECT expires_ns, parent FROM timelines WHERE id = ? AND expires_ns NOT NULL"
    while parent and (found := database.row(expiring, parent)):
        database.run("INSERT INTO deferred_expiry VALUES (?, ?)", parent, found[0])
        _set_expiry(database, parent, None)
        parent = found[1]


def _release_origins(database: Database, parent: int | None, forked_from: int | None) -> None:
    """Lets the origins of a deleted time-line expire or be thinned again, unless they are kept for another reason."""
    unneeded = (
        "SELECT deferred_expiry.expires_ns, parent, forked_from FROM deferred_expiry JOIN timelines ON id = timeline "
        "WHERE id = ? AND NOT EXISTS (SELECT 1 FROM timelines WHERE parent = ? AND expires_ns IS NULL)"
    )
    while parent and (found := database.row(unneeded, parent, parent)):
        database.run("DELETE FROM deferred_expiry WHERE timeline = ?", parent)
        _set_expiry(database, parent, found[0])
        _, parent, forked_from = found
    # The size budget spares the frame once more if another kept time-line forks from it.
    database.run(
        "UPDATE blocks SET grade = ? WHERE grade = ? AND +timeline = 1 AND ? BETWEEN first_id AND last_id",
        *(int(RetentionClass.THINNED), int(RetentionClass.KEPT), forked_from),
    )


def _set_expiry(database: Database, number: int, expires_ns: int | None) -> None:
    """Sets when an imagined time-line expires. None keeps it."""
    database.run("UPDATE timelines SET expires_ns = ? WHERE id = ?", expires_ns, number)
    grade = int(RetentionClass.KEPT if expires_ns is None else RetentionClass.EXPIRING)
    for table in ("blocks", "quarantine"):
        database.run(f"UPDATE {table} SET grade = ? WHERE timeline = ?", grade, number)
