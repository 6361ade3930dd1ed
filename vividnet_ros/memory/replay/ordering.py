"""Top-k selection over a stream of rows, for ORDER BY and LIMIT."""

from collections.abc import Iterator

import numpy as np

from vividnet_ros.expressions.rows import Rows, Values
from vividnet_ros.scene.planar.polygons import Array


def ranks(values: Values, descending: bool) -> Array:
    """Returns numbers whose ascending order is the order wanted for the values. Null is last either way."""
    null, data = values.null, values.data
    if values.kind is str:
        data = np.unique(np.where(null, "", data), return_inverse=True)[1]
    return np.where(null, np.inf, -data if descending else data)


class TopRows:
    """Keeps the first `wanted` rows in sorted order, out of all the batches that are added.

    Ties are broken by observation id. A row that ranks after `worst` can no longer be among the first.
    """

    def __init__(self, wanted: int, descending: bool) -> None:
        self._wanted, self._descending, self.worst = wanted, descending, np.inf
        self._batches: list[tuple[Rows, Values, Array]] = []
        self._unsorted = 0

    def add(self, rows: Rows, values: Values) -> None:
        """Adds a batch of rows, with the values to sort them by."""
        if values.kind is not str and self.worst < np.inf:
            chosen = ranks(values, self._descending) <= self.worst
            rows, values = rows.take(chosen), values.take(chosen)
        if len(rows):
            self._batches.append((rows, values, rows.table["id"][rows.frames]))
            self._unsorted += len(rows)
        if self._unsorted >= self._wanted:
            self._sort()
        # Each batch keeps its table alive, so free the unpacked columns once there are several.
        if len(self._batches) > 2:
            rows.table.shrink()

    def runs(self, skip: int) -> Iterator[tuple[Rows, Array]]:
        """Yields the rows after the first `skip`, one table at a time, with their positions in the sorted order."""
        batch_of, rows = self._sort()
        for batch in np.unique(batch_of[skip:]).tolist():
            places = np.flatnonzero(batch_of[skip:] == batch)
            yield self._batches[batch][0].take(rows[skip:][places]), places

    def _sort(self) -> tuple[Array, Array]:
        """Drops all but the first `wanted` rows. Returns their batch indices and row indices, in sorted order."""
        if not self._batches:
            return np.zeros(0, int), np.zeros(0, int)
        _, values, ids = zip(*self._batches, strict=True)
        all_ranks = ranks(Values(np.concatenate([batch.data for batch in values]), values[0].kind), self._descending)
        best = np.lexsort((np.concatenate(ids), all_ranks))[: self._wanted]
        if len(best) == self._wanted and values[0].kind is not str:
            self.worst = all_ranks[best[-1]]
        kept, ends = np.sort(best), np.cumsum([0, *map(len, ids)])
        chosen = np.split(kept, np.searchsorted(kept, ends[1:-1]))
        self._batches = [
            (rows, values, ids)
            if len(indices) == len(ids)
            else (rows.take(indices - start), values.take(indices - start), ids[indices - start])
            for (rows, values, ids), indices, start in zip(self._batches, chosen, ends, strict=False)
            if len(indices)
        ]
        self._unsorted, ends = 0, np.cumsum([0, *(len(ids) for *_, ids in self._batches)])
        places = np.searchsorted(kept, best)
        batch_of = np.searchsorted(ends, places, "right") - 1
        return batch_of, places - ends[batch_of]
