"""Finds observations by time-line, camera, id, time and what they hold, opening only the blocks that it must."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.memory.storage import block_rows
from vividnet_ros.memory.storage.database import MAX_INTEGER, Database
from vividnet_ros.scene.columns import ColumnTable, ObservationColumns
from vividnet_ros.scene.model import MAIN_TIMELINE, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.renames import Renames

ANY = (-MAX_INTEGER, MAX_INTEGER)
# A rank that no frame in a table comes before, and the way to get that table.
Piece: TypeAlias = tuple[int, Callable[[], ColumnTable]]


class Order(NamedTuple):
    """By the column `id` or `stamp_ns`. A frame's rank is that times the `sign`."""

    column: str = "id"
    sign: int = 1


OLDEST_FIRST, NEWEST_FIRST = Order("id", 1), Order("id", -1)


@dataclass(frozen=True)
class MemoryRange:
    """A part of memory. Ranges include both ends, and None is any time-line.

    With `keys`, frames that hold none of these symbols and tracks may be left out.
    """

    timeline: int | None = MAIN_TIMELINE
    source: str = ""
    ids: tuple[int, int] = ANY
    episodes: tuple[int, int] = ANY
    stamps_ns: tuple[int, int] = ANY
    keys: tuple[str | int, ...] = ()

    def frames(self, table: ColumnTable) -> Array:
        """Which of a piece's frames lie within it."""
        within = np.ones(len(table), bool)
        for name, (low, high) in (("id", self.ids), ("stamp_ns", self.stamps_ns)):
            if (low, high) != ANY:
                within &= (low <= table[name]) & (table[name] <= high)
        return within


def between(bounds: tuple[int, int], low: float = -math.inf, high: float = math.inf) -> tuple[int, int]:
    """The part of a range that lies within these limits."""
    return math.ceil(min(max(bounds[0], low), MAX_INTEGER)), math.floor(max(min(bounds[1], high), -MAX_INTEGER))


class Reader:
    """What it reads has the names that `glossary` gives it. It is used within one of the database's transactions.

    `decoded` keeps the tail's frames by id from one reader to the next, since they are slow to decode.
    """

    def __init__(self, database: Database, renames: Renames, decoded: dict[int, Observation]) -> None:
        self._database, self._renames, self._decoded = database, renames, decoded

    def pieces(self, reach: MemoryRange, order: Order = OLDEST_FIRST) -> Iterator[Piece]:
        """By their least ranks. Their frames' ranks may interleave."""
        keys: list[Any] = [*self._renames.stored_as(k for k in reach.keys if isinstance(k, str))]
        keys += [key for key in reach.keys if isinstance(key, int)]
        tail = self._tail(reach, order, keys) if reach.timeline in (None, MAIN_TIMELINE) else ()
        for piece in heapq.merge(tail, self._blocks(reach, order, keys), key=itemgetter(0)):
            deadline.left()
            yield piece

    def frames(self, reach: MemoryRange, order: Order = OLDEST_FIRST) -> Iterator[tuple[ColumnTable, int]]:
        """Each frame, strictly in order, as a table and a place in that."""
        waiting: list[tuple[int, int, ColumnTable, int]] = []
        for least, load in self.pieces(reach, order):
            while waiting and waiting[0][0] <= least:
                yield heapq.heappop(waiting)[2:]
            table = load()
            chosen = np.flatnonzero(reach.frames(table))
            ranks, ids = ((order.sign * table[name][chosen]).tolist() for name in (order.column, "id"))
            waiting += zip(ranks, ids, [table] * len(ids), chosen.tolist(), strict=True)
            heapq.heapify(waiting)
        while waiting:
            yield heapq.heappop(waiting)[2:]

    def _tail(self, reach: MemoryRange, order: Order, keys: list[Any]) -> Iterator[Piece]:
        tests = ["id BETWEEN ? AND ?", "episode BETWEEN ? AND ?", "stamp_ns BETWEEN ? AND ?", "? IN ('', source)"]
        tests += [f"EXISTS (SELECT 1 FROM json_each(keys) WHERE value IN ({_marks(keys)}))"] * bool(keys)
        rows = self._database.cursor(
            f"SELECT {order.column}, id, scene FROM tail WHERE {' AND '.join(tests)} "
            f"ORDER BY {_way(order.column, order)}",
            *(*reach.ids, *reach.episodes, *reach.stamps_ns, reach.source, *keys),
        )
        # Most searches end at the first frame, and the others are quicker on larger tables.
        count = 1
        while batch := rows.fetchmany(count):
            yield order.sign * batch[0][0], partial(self._scenes, batch[:: order.sign])
            count *= 4

    def _scenes(self, rows: list[tuple[int, int, bytes]]) -> ColumnTable:
        database, decoded = self._database, self._decoded
        frames = {key: decoded.get(key) or block_rows.from_tail(database, key, scene) for _, key, scene in rows}
        if not all(own in decoded for own in frames):
            decoded.update(frames)
            for sealed in set(decoded).difference(own for (own,) in database.run("SELECT id FROM tail")):
                decoded.pop(sealed, None)
        return ObservationColumns(list(map(self._renames.current, frames.values())))

    def _blocks(self, reach: MemoryRange, order: Order, keys: list[Any]) -> Iterator[Piece]:
        edge = ("first_" if order.sign > 0 else "last_") + ("id" if order.column == "id" else "ns")
        tests: dict[str, tuple[Any, ...]] = {"? IN ('', source)": (reach.source,)}
        tests["episode BETWEEN ? AND ?"] = reach.episodes
        if reach.timeline is not None:
            tests["timeline = ?"] = (reach.timeline,)
        if reach.ids != ANY:
            tests["last_id >= ? AND +first_id <= ?"] = reach.ids
        # A unary plus keeps SQLite from walking all of an index only to save itself a small sort.
        source, sorted_by = "blocks", f"+{edge}" if reach.ids[0] > 0 and edge != "last_id" else edge
        if reach.stamps_ns != ANY:
            low, high = reach.stamps_ns
            end = min(high + block_rows.MAX_BLOCK_NS, MAX_INTEGER) if reach.timeline == MAIN_TIMELINE else MAX_INTEGER
            tests["last_ns BETWEEN ? AND ? AND +first_ns <= ?"] = (low, end, high)
            sorted_by = edge if edge == "last_ns" or low == -MAX_INTEGER else f"+{edge}"
        if len(keys) == 1 and sorted_by == "last_id":
            source, sorted_by = "holds CROSS JOIN blocks ON last_id = block", "block"
            tests["key = ?"] = (keys[0],)
        elif keys:
            tests[f"EXISTS (SELECT 1 FROM holds WHERE block = last_id AND key IN ({_marks(keys)}))"] = tuple(keys)
        statement = (
            f"SELECT {edge}, last_id FROM {source} WHERE {' AND '.join(tests)} ORDER BY {_way(sorted_by, order)}"
        )
        for least, number in self._database.cursor(statement, *(own for values in tests.values() for own in values)):
            yield order.sign * least, partial(block_rows.load, self._database, number, self._renames)


def _marks(values: list[Any]) -> str:
    return ", ".join("?" * len(values))


def _way(column: str, order: Order) -> str:
    return column if order.sign > 0 else f"{column} DESC"
