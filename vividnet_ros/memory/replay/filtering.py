"""Selects the rows that match a replay's subjects, LAST and WHERE, one table at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.solid_fields import has_shape
from vividnet_ros.expressions.tree import Reference
from vividnet_ros.memory.replay.request import EVERY_OBJECT, ReplayPlan
from vividnet_ros.memory.storage.reader import NEWEST_FIRST, OLDEST_FIRST, MemoryRange, Order, Piece
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.model import Sighting
from vividnet_ros.scene.solid import SOLID_SHAPES
from vividnet_ros.scene.solid_columns import shape_key

# The shape that each of these subjects stands for.
_SHAPES: dict[Reference, str] = {shape_key(shape): shape for shape in SOLID_SHAPES}


class RowFilter:
    """Reads memory and yields the rows that match a replay.

    `pieces` reads a range of memory in a given order, as `Reader.pieces` does. `exhausted` becomes True once a search
    has run to its end without being stopped early.
    """

    def __init__(
        self, plan: ReplayPlan, evaluator: Evaluator, pieces: Callable[[MemoryRange, Order], Iterator[Piece]]
    ) -> None:
        self._plan, self._evaluator, self._pieces = plan, evaluator, pieces
        self.exhausted = False

    def __call__(
        self, memory_range: MemoryRange, order: Order = OLDEST_FIRST, enough: Callable[[int], bool] = lambda rank: False
    ) -> Iterator[Rows]:
        """Yields batches of matching rows. Stops at the first piece whose lowest rank satisfies `enough`."""
        request = self._plan.request
        if request.last:
            each = [[subject] for subject in dict.fromkeys(request.subjects)] or [[]]
            yield from filter(None, (self._last(memory_range, subjects) for subjects in each))
        else:
            for min_rank, load in self._pieces(memory_range, order):
                if enough(min_rank):
                    return
                if rows := self.passing(_candidates(load(), memory_range, request.subjects)):
                    yield rows
        self.exhausted = True

    def passing(self, rows: Rows) -> Rows:
        """Returns the rows that pass WHERE."""
        if not (where := self._plan.request.where):
            return rows
        # MAP is normally evaluated later, on fewer rows. It runs first only if WHERE uses its names.
        if self._plan.reads_maps(where.tree):
            rows = self._plan.mapped(rows, self._evaluator)
        return rows.take(self._evaluator.holds(where.tree, rows))

    def _last(self, memory_range: MemoryRange, subjects: Sequence[Reference]) -> Rows | None:
        """Returns the rows of the newest observation in which the subject passes WHERE.

        Coasted and filled instances do not count, since they were inferred and not seen.
        """
        if memory_range.keys == self._plan.request.subjects:
            memory_range = replace(memory_range, keys=tuple(subjects))
        best, best_id = None, 0
        for min_rank, load in self._pieces(memory_range, NEWEST_FIRST):
            if -min_rank <= best_id:
                break
            rows = _candidates(load(), memory_range, subjects)
            if rows.items is not None:
                sightings = rows.table["sighting"][rows.items]
                rows = rows.take((sightings != Sighting.COASTED.value) & (sightings != Sighting.FILLED.value))
            if (rows := self.passing(rows)) and (last_id := rows.table["id"][rows.frames[-1]]) > best_id:
                best, best_id = rows.take(rows.frames == rows.frames[-1]), last_id
        return best


def _candidates(table: ColumnTable, memory_range: MemoryRange, subjects: Sequence[Reference]) -> Rows:
    """Returns a row for each instance of the subjects within the range, or without subjects for each frame."""
    within = memory_range.frame_mask(table)
    if not subjects:
        return Rows(table, np.flatnonzero(within))
    chosen = np.zeros(table.starts[-1], bool)
    for subject in subjects:
        if subject == EVERY_OBJECT:
            chosen |= table["parent"] < 0
        elif subject in _SHAPES:
            chosen |= has_shape(table, _SHAPES[subject])
        else:
            chosen |= table["track" if isinstance(subject, int) else "symbol"] == subject
    items = np.flatnonzero(chosen if within.all() else chosen & within[table.frame_of])
    return Rows(table, table.frame_of[items], items)
