"""Finds observations by time-line, camera, id, time, symbol and track, and opens only the blocks that may match."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.memory.storage import block_rows, episodes
from vividnet_ros.memory.storage.database import MAX_INTEGER, Database
from vividnet_ros.scene.columns import ColumnTable, ObservationColumns
from vividnet_ros.scene.handles import HANDLE_COUNT, remainder_of
from vividnet_ros.scene.model import FIRST_RANDOM_NUMBER, MAIN_TIMELINE, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.vocabulary import Vocabulary

# The bounds that admit every integer.
ANY = (-MAX_INTEGER, MAX_INTEGER)
# A block or a batch of tail frames that is not yet loaded: a lower bound on its frames' ranks (see `Order`), and a
# function that loads it.
Piece: TypeAlias = tuple[int, Callable[[], ColumnTable]]


class Order(NamedTuple):
    """A sort order for frames, by the column `id` or `stamp_ns`. A frame's rank is that column times `sign`."""

    column: str = "id"
    sign: int = 1


# The order in which frames were stored, and its reverse.
OLDEST_FIRST, NEWEST_FIRST = Order("id", 1), Order("id", -1)


@dataclass(frozen=True)
class MemoryRange:
    """Selects a part of memory. Bounds include both ends, and a `timeline` of None means any.

    `keys` are symbols and tracks. They are a hint: frames that hold none of them may be left out.
    """

    timeline: int | None = MAIN_TIMELINE
    source: str = ""
    ids: tuple[int, int] = ANY
    episodes: tuple[int, int] = ANY
    stamps_ns: tuple[int, int] = ANY
    keys: tuple[str | int, ...] = ()

    def frame_mask(self, table: ColumnTable) -> Array:
        """Returns a mask of the table's frames whose ids and stamps lie within the bounds."""
        within = np.ones(len(table), bool)
        for name, (low, high) in (("id", self.ids), ("stamp_ns", self.stamps_ns)):
            if (low, high) != ANY:
                within &= (low <= table[name]) & (table[name] <= high)
        return within


class Unindexed(NamedTuple):
    """The frames up to `last_id`, which may hold a symbol although they are not listed under it.

    `may_hold` says whether a block does, by its last id, or a frame of the tail, by minus its id.
    """

    last_id: int
    may_hold: Callable[[int], bool]


def between(bounds: tuple[int, int], low: float = -math.inf, high: float = math.inf) -> tuple[int, int]:
    """Returns the integer `bounds` narrowed to lie between `low` and `high`."""
    return math.ceil(min(max(bounds[0], low), MAX_INTEGER)), math.floor(max(min(bounds[1], high), -MAX_INTEGER))


class Reader:
    """Reads ranges of memory within one transaction, with symbols and attributes under their current names.

    `decoded` caches the tail's frames by id from one reader to the next, since they are slow to decode.
    """

    def __init__(self, database: Database, vocabulary: Vocabulary, decoded: dict[int, Observation]) -> None:
        self._database, self._vocabulary, self._decoded = database, vocabulary, decoded

    def episodes(self) -> list[episodes.Episode]:
        return episodes.listed(self._database)

    def tracks_with_handle(self, reference: int) -> list[int]:
        """Returns every track in memory that has the handle."""
        of_tail = "SELECT value FROM tail, json_each(CASE WHEN json_valid(keys) THEN keys ELSE '[]' END)"
        found = self._database.run(
            f"SELECT DISTINCT key FROM (SELECT key FROM holds UNION ALL {of_tail}) "
            "WHERE typeof(key) = 'integer' AND key >= ? AND key % ? = ?",
            *(FIRST_RANDOM_NUMBER, HANDLE_COUNT, remainder_of(reference)),
        )
        return sorted(track for (track,) in found)

    def pieces(
        self, memory_range: MemoryRange, order: Order = OLDEST_FIRST, unindexed: Unindexed | None = None
    ) -> Iterator[Piece]:
        """Yields the pieces that may hold frames of the range, by lowest rank. Their frames' ranks may interleave."""
        keys: list[Any] = [*self._vocabulary.stored_as(k for k in memory_range.keys if isinstance(k, str))]
        keys += [key for key in memory_range.keys if isinstance(key, int)]
        unindexed = unindexed if keys else None
        is_perceived = memory_range.timeline in (None, MAIN_TIMELINE)
        tail = self._tail(memory_range, order, keys, unindexed) if is_perceived else ()
        for piece in heapq.merge(tail, self._blocks(memory_range, order, keys, unindexed), key=itemgetter(0)):
            deadline.left()
            yield piece

    def frames(self, memory_range: MemoryRange, order: Order = OLDEST_FIRST) -> Iterator[tuple[ColumnTable, int]]:
        """Yields each frame of the range, strictly in order, as a table and the frame's index in it."""
        waiting: list[tuple[int, int, ColumnTable, int]] = []
        for min_rank, load in self.pieces(memory_range, order):
            # A frame waits in the heap until no later piece can hold a frame that comes before it.
            while waiting and waiting[0][0] <= min_rank:
                yield heapq.heappop(waiting)[2:]
            table = load()
            chosen = np.flatnonzero(memory_range.frame_mask(table))
            ranks, ids = ((order.sign * table[name][chosen]).tolist() for name in (order.column, "id"))
            waiting += zip(ranks, ids, [table] * len(ids), chosen.tolist(), strict=True)
            heapq.heapify(waiting)
        while waiting:
            yield heapq.heappop(waiting)[2:]

    def _tail(
        self, memory_range: MemoryRange, order: Order, keys: list[Any], unindexed: Unindexed | None
    ) -> Iterator[Piece]:
        """Yields the matching frames of the tail, in batches that grow."""
        tests = ["id BETWEEN ? AND ?", "episode BETWEEN ? AND ?", "stamp_ns BETWEEN ? AND ?", "? IN ('', source)"]
        # `keys` only saves decoding, so a row in which it is damaged is decoded anyway.
        holds_key = f"EXISTS (SELECT 1 FROM json_each(keys) WHERE value IN ({_placeholders(keys)}))"
        holds = f"CASE WHEN json_valid(keys) THEN {holds_key} ELSE 1 END" if keys else "1"
        cursor = self._database.cursor(
            f"SELECT {order.column}, id, CAST(scene AS BLOB), {holds} AS held FROM tail "
            f"WHERE {' AND '.join(tests)} AND (held OR id <= ?) ORDER BY {_order_by(order.column, order)}",
            *(*keys, *memory_range.ids, *memory_range.episodes, *memory_range.stamps_ns, memory_range.source),
            unindexed.last_id if unindexed else 0,
        )
        rows = (row[:3] for row in cursor if row[3] or (unindexed and unindexed.may_hold(-row[1])))
        # Most searches end at the first frame, so the first batch is small. Longer ones are quicker in large batches.
        count = 1
        while batch := list(islice(rows, count)):
            yield order.sign * batch[0][0], partial(self._load_tail, batch[:: order.sign])
            count *= 4

    def _load_tail(self, rows: list[tuple[int, int, bytes]]) -> ColumnTable:
        """Decodes rows of the tail through the cache, and drops cached frames that have since gone into a block."""
        database, decoded = self._database, self._decoded
        frames = {key: decoded.get(key) or block_rows.from_tail(database, key, scene) for _, key, scene in rows}
        if not all(key in decoded for key in frames):
            decoded.update(frames)
            for sealed in set(decoded).difference(key for (key,) in database.run("SELECT id FROM tail")):
                decoded.pop(sealed, None)
        return ObservationColumns(list(map(self._vocabulary.current, frames.values())))

    def _blocks(
        self, memory_range: MemoryRange, order: Order, keys: list[Any], unindexed: Unindexed | None
    ) -> Iterator[Piece]:
        """Yields the matching blocks, with a statement that is shaped so that SQLite uses the best index."""
        edge = ("first_" if order.sign > 0 else "last_") + ("id" if order.column == "id" else "ns")
        tests: dict[str, tuple[Any, ...]] = {"? IN ('', source)": (memory_range.source,)}
        tests["episode BETWEEN ? AND ?"] = memory_range.episodes
        if memory_range.timeline is not None:
            tests["timeline = ?"] = (memory_range.timeline,)
        if memory_range.ids != ANY:
            tests["last_id >= ? AND +first_id <= ?"] = memory_range.ids
        # A unary plus keeps SQLite from walking all of an index only to save itself a small sort.
        source, sorted_by = "blocks", f"+{edge}" if memory_range.ids[0] > 0 and edge != "last_id" else edge
        if memory_range.stamps_ns != ANY:
            low, high = memory_range.stamps_ns
            end = (
                min(high + block_rows.MAX_BLOCK_NS, MAX_INTEGER)
                if memory_range.timeline == MAIN_TIMELINE
                else MAX_INTEGER
            )
            tests["last_ns BETWEEN ? AND ? AND +first_ns <= ?"] = (low, end, high)
            sorted_by = edge if edge == "last_ns" or low == -MAX_INTEGER else f"+{edge}"
        holds, held = f"EXISTS (SELECT 1 FROM holds WHERE block = last_id AND key IN ({_placeholders(keys)}))", "1"
        if unindexed:
            held, tests["(held OR +first_id <= ?)"] = holds, (unindexed.last_id,)
        elif len(keys) == 1 and sorted_by == "last_id":
            source, sorted_by = "holds CROSS JOIN blocks ON last_id = block", "block"
            tests["key = ?"] = (keys[0],)
        elif keys:
            tests[holds] = tuple(keys)
        statement = (
            f"SELECT {edge}, last_id, {held} AS held FROM {source} WHERE {' AND '.join(tests)} "
            f"ORDER BY {_order_by(sorted_by, order)}"
        )
        values = [*keys * bool(unindexed), *(value for each in tests.values() for value in each)]
        for edge_value, last_id, is_held in self._database.cursor(statement, *values):
            if is_held or (unindexed and unindexed.may_hold(last_id)):
                yield order.sign * edge_value, partial(block_rows.load, self._database, last_id, self._vocabulary)


def _placeholders(values: list[Any]) -> str:
    return ", ".join("?" * len(values))


def _order_by(column: str, order: Order) -> str:
    return column if order.sign > 0 else f"{column} DESC"
