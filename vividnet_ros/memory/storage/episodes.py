"""Relates the stamps of different episodes, each of which may count from 0, to one another and to the calendar."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vividnet_ros.memory.storage.database import Database
from vividnet_ros.scene.clock import FIRST_CALENDAR_STAMP_NS
from vividnet_ros.scene.model import Observation

# An episode ends at least this many nanoseconds before the next one begins.
_LEAST_GAP_NS = 1_000_000


class Episode(NamedTuple):
    """The span of a perceived episode. `clock_offset_ns` is as in an `Observation`."""

    number: int
    first_id: int
    last_id: int
    first_ns: int
    last_ns: int
    clock_offset_ns: int

    @property
    def has_clock(self) -> bool:
        return bool(self.clock_offset_ns) or self.first_ns >= FIRST_CALENDAR_STAMP_NS


def begin(database: Database, frame: Observation) -> None:
    """Lists the episode that begins with this stored frame."""
    span = (frame.id, frame.id, frame.stamp_ns, frame.stamp_ns)
    database.run("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?)", frame.episode, *span, frame.clock_offset_ns)


def extend(database: Database, frame: Observation) -> None:
    """Makes an episode's span reach this frame, which is leaving the tail."""
    statement = "UPDATE episodes SET last_id = max(last_id, ?), last_ns = max(last_ns, ?) WHERE id = ?"
    database.run(statement, frame.id, frame.stamp_ns, frame.episode)


def listed(database: Database) -> list[Episode]:
    """Returns all perceived episodes, in the order in which they began."""
    rows = database.run(
        "SELECT id, first_id, max(last_id, coalesce(tail_id, 0)), first_ns, max(last_ns, coalesce(tail_ns, last_ns)), "
        "clock_offset_ns FROM episodes LEFT JOIN "
        "(SELECT episode, max(id) AS tail_id, max(stamp_ns) AS tail_ns FROM tail GROUP BY episode) ON episode = id "
        "ORDER BY first_id"
    )
    return [Episode(*row) for row in rows]


def present_in(episodes: Sequence[Episode], newest: Observation) -> dict[int, int]:
    """Returns the time of the `newest` observation as each episode's stamps would give it. Ages count from that.

    Episodes that ran side by side share their stamps. An earlier one is as old as the calendar says, but at least as
    old as all that was watched since, because a file may be watched faster than it plays.
    """
    runs, last_id = list[list[Episode]](), 0
    for episode in (episode for episode in episodes if episode.first_id <= (newest.id or 0)):
        if episode.first_id <= last_id:
            runs[-1].append(episode)
        else:
            runs.append([episode])
        last_id = max(last_id, episode.last_id)
    present, watched_ns = dict[int, int](), 0
    for run in reversed(runs):
        end_ns = now_ns = max(episode.last_ns for episode in run) if present else newest.stamp_ns
        if present:
            by_clock = newest.stamp_ns + newest.clock_offset_ns - run[0].clock_offset_ns
            now_ns = max(end_ns + watched_ns, by_clock if run[0].has_clock and newest.clock else end_ns)
        watched_ns += end_ns - min(episode.first_ns for episode in run) + _LEAST_GAP_NS
        present |= dict.fromkeys((episode.number for episode in run), now_ns)
    return present


def within(
    episodes: Sequence[Episode], zeros_ns: Mapping[int, int], low_ns: float, high_ns: float
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Returns bounds on the episodes and on the stamps of the frames that lie in a span of some other time.

    `zeros_ns` has the stamp at which that time is 0, for each episode that has such a time.
    """
    spans = [
        (episode.number, max(episode.first_ns, low_ns + zero), min(episode.last_ns, high_ns + zero))
        for episode in episodes
        if (zero := zeros_ns.get(episode.number)) is not None
    ]
    numbers, firsts, lasts = list(zip(*(span for span in spans if span[1] <= span[2]), strict=True)) or [(), (), ()]
    return (min(numbers, default=math.inf), max(numbers, default=0)), (min(firsts, default=0), max(lasts, default=0))
