"""The first so many of a stream of rows, in some order."""

from collections.abc import Iterator

import numpy as np

from vividnet_ros.expressions.rows import Rows, Values
from vividnet_ros.scene.planar.polygons import Array


def ranks(values: Values, descending: bool) -> Array:
    """Numbers that sort as the values should. Null is last either way."""
    null, data = values.null, values.data
    if values.kind is str:
        data = np.unique(np.where(null, "", data), return_inverse=True)[1]
    return np.where(null, np.inf, -data if descending else data)


class TopRows:
    """Rows of equal value keep the order of their observations. `worst` is a rank past which no row is wanted."""

    def __init__(self, wanted: int, descending: bool) -> None:
        self._wanted, self._descending, self.worst = wanted, descending, np.inf
        self._batches: list[tuple[Rows, Values, Array]] = []
        self._unsorted = 0

    def add(self, rows: Rows, values: Values) -> None:
        if values.kind is not str and self.worst < np.inf:
            chosen = ranks(values, self._descending) <= self.worst
            rows, values = rows.take(chosen), values.take(chosen)
        if len(rows):
            self._batches.append((rows, values, rows.table["id"][rows.frames]))
            self._unsorted += len(rows)
        if self._unsorted >= self._wanted:
            self._sort()
        if len(self._batches) > 2:
            rows.table.shrink()

    def runs(self, skip: int) -> Iterator[tuple[Rows, Array]]:
        """The rows after the first so many, table by table, each with its place among them."""
        owners, rows = self._sort()
        for batch in np.unique(owners[skip:]).tolist():
            places = np.flatnonzero(owners[skip:] == batch)
            yield self._batches[batch][0].take(rows[skip:][places]), places

    def _sort(self) -> tuple[Array, Array]:
        """Drops all that is not wanted. Returns the batch and row of the rest, in order."""
        if not self._batches:
            return np.zeros(0, int), np.zeros(0, int)
        _, values, ids = zip(*self._batches, strict=True)
        own = ranks(Values(np.concatenate([batch.data for batch in values]), values[0].kind), self._descending)
        best = np.lexsort((np.concatenate(ids), own))[: self._wanted]
        if len(best) == self._wanted and values[0].kind is not str:
            self.worst = own[best[-1]]
        kept, ends = np.sort(best), np.cumsum([0, *map(len, ids)])
        chosen = np.split(kept, np.searchsorted(kept, ends[1:-1]))
        self._batches = [
            (rows, values, ids)
            if len(own) == len(ids)
            else (rows.take(own - start), values.take(own - start), ids[own - start])
            for (rows, values, ids), own, start in zip(self._batches, chosen, ends, strict=False)
            if len(own)
        ]
        self._unsorted, ends = 0, np.cumsum([0, *(len(ids) for *_, ids in self._batches)])
        places = np.searchsorted(kept, best)
        owners = np.searchsorted(ends, places, "right") - 1
        return owners, places - ends[owners]
