"""The rows of memory that a replay is about, table by table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.tree import Reference
from vividnet_ros.memory.replay.request import EVERY_OBJECT, ReplayPlan
from vividnet_ros.memory.storage.reader import NEWEST_FIRST, OLDEST_FIRST, MemoryRange, Order, Piece
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.model import Sighting


class RowFilter:
    """`pieces` reads a part of memory in some order."""

    def __init__(
        self, plan: ReplayPlan, evaluator: Evaluator, pieces: Callable[[MemoryRange, Order], Iterator[Piece]]
    ) -> None:
        self._plan, self._evaluator, self._pieces = plan, evaluator, pieces
        self.exhausted = False

    def __call__(
        self, reach: MemoryRange, order: Order = OLDEST_FIRST, enough: Callable[[int], bool] = lambda rank: False
    ) -> Iterator[Rows]:
        """It stops before a piece whose least rank is `enough`."""
        request = self._plan.request
        if request.last:
            yield from filter(
                None, (self._last(reach, [own] if own else []) for own in dict.fromkeys(request.subjects or [""]))
            )
        else:
            for least, load in self._pieces(reach, order):
                if enough(least):
                    return
                if rows := self.passing(_candidates(load(), reach, request.subjects)):
                    yield rows
        self.exhausted = True

    def passing(self, rows: Rows) -> Rows:
        if not (where := self._plan.request.where):
            return rows
        # A row that the test leaves out is not mapped, unless the test needs that.
        if self._plan.reads_maps(where.tree):
            rows = self._plan.mapped(rows, self._evaluator)
        return rows.take(self._evaluator.holds(where.tree, rows))

    def _last(self, reach: MemoryRange, subjects: Sequence[Reference]) -> Rows | None:
        """The rows of the newest observation in which the subject passes, and is not merely supposed to be there."""
        if reach.keys == self._plan.request.subjects:
            reach = replace(reach, keys=tuple(subjects))
        best, newest = None, 0
        for least, load in self._pieces(reach, NEWEST_FIRST):
            if -least <= newest:
                break
            rows = _candidates(load(), reach, subjects)
            if rows.items is not None:
                sightings = rows.table["sighting"][rows.items]
                rows = rows.take((sightings != Sighting.COASTED.value) & (sightings != Sighting.FILLED.value))
            if (rows := self.passing(rows)) and (own := rows.table["id"][rows.frames[-1]]) > newest:
                best, newest = rows.take(rows.frames == rows.frames[-1]), own
        return best


def _candidates(table: ColumnTable, reach: MemoryRange, subjects: Sequence[Reference]) -> Rows:
    within = reach.frames(table)
    if not subjects:
        return Rows(table, np.flatnonzero(within))
    chosen = np.zeros(table.starts[-1], bool)
    for subject in subjects:
        if subject == EVERY_OBJECT:
            chosen |= table["parent"] < 0
        else:
            chosen |= table["track" if isinstance(subject, int) else "symbol"] == subject
    items = np.flatnonzero(chosen if within.all() else chosen & within[table.frame_of])
    return Rows(table, table.frame_of[items], items)
