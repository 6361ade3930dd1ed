"""GROUP BY: accumulates groups, their aggregates and the links between them, one table at a time."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.evaluate import COUNT_DISTINCT, Evaluator, mistake
from vividnet_ros.expressions.rows import Rows, Values
from vividnet_ros.expressions.tree import Call, Node, Value
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of groups in a replay. All groups stay in RAM until the end, so this stops a key such as a raw
# coordinate from making one for every row in the history.
MAX_GROUPS = 200_000
# The same for the different values that `count(DISTINCT x)` meets, in all groups together.
MAX_DISTINCT = 1_000_000
# How each numeric aggregate combines two partial results. `avg` is a sum that is divided at the end.
_UFUNCS: dict[str, np.ufunc] = {"count": np.add, "sum": np.add, "avg": np.add, "min": np.minimum, "max": np.maximum}


class _Accumulator:
    """The running value of one aggregate for every group.

    `_counts_or_ids` counts each group's non-null values. For `first` and `last` it instead holds the id of the
    observation that the value came from. Either way, 0 means that the group has no value yet.
    """

    def __init__(self, call: Call, argument: Values) -> None:
        kind, self._field = argument.kind, "" if call.function == "sum" else argument.field
        if kind is str and call.function not in ("count", "first", "last"):
            raise mistake(call, f"{call.function}() takes numbers, but was given text")
        self._function = call.function
        self._kind = {"count": int, "sum": float, "avg": float}.get(call.function, kind)
        self._values, self._counts_or_ids = Values.nulls(0, self._kind).data, np.zeros(0, np.int64)

    def add(self, groups: Array, values: Values, ids: Array, group_count: int) -> None:
        """Adds a batch of values, which must be sorted by group and then by observation id. Nulls are left out."""
        self._grow(group_count)
        if (null := values.null).any():
            groups, values, ids = groups[~null], values.take(~null), ids[~null]
        if not len(groups):
            return
        edges = np.flatnonzero(np.concatenate(([True], groups[1:] != groups[:-1], [True])))
        starts, present = edges[:-1], groups[edges[:-1]]
        if self._function in ("first", "last"):
            rows, held_ids = starts if self._function == "first" else edges[1:] - 1, self._counts_or_ids[present]
            better = (held_ids == 0) | (ids[rows] < held_ids if self._function == "first" else ids[rows] > held_ids)
            self._values[present[better]], self._counts_or_ids[present[better]] = (
                values.data[rows[better]],
                ids[rows[better]],
            )
            return
        if self._function != "count":
            combine = _UFUNCS[self._function]
            with np.errstate(all="ignore"):
                new = combine.reduceat(values.data, starts)
                self._values[present] = np.where(self._counts_or_ids[present], combine(self._values[present], new), new)
        self._counts_or_ids[present] += np.diff(edges)

    def result(self, group_count: int) -> Values:
        self._grow(group_count)
        values, counts = self._values[:group_count], self._counts_or_ids[:group_count]
        if self._function == "count":
            return Values.of(counts)
        if self._function in ("sum", "avg"):
            values = np.where(counts, values, 0.0) if self._function == "sum" else values / np.maximum(counts, 1)
            values = np.where(np.isfinite(values), values, np.nan)
        return Values(values, self._kind, self._field)

    def _grow(self, group_count: int) -> None:
        if group_count > len(self._counts_or_ids):
            self._values = np.concatenate((self._values, Values.nulls(group_count, self._kind).data))
            self._counts_or_ids = np.concatenate((self._counts_or_ids, np.zeros(group_count, np.int64)))


class _DistinctCounter:
    """Counts each group's different values, nulls aside."""

    def __init__(self) -> None:
        self._seen = set[tuple[int, Value]]()

    def add(self, groups: Array, values: Values, ids: Array, group_count: int) -> None:
        known = np.flatnonzero(~values.null)
        rows = known[np.unique(groups[known] * len(groups) + _codes(values)[known], return_index=True)[1]]
        self._seen.update(zip(groups[rows].tolist(), values.take(rows).listed(), strict=True))
        if len(self._seen) > MAX_DISTINCT:
            raise VividNetError(f"there are more different values than the limit of {MAX_DISTINCT}", Status.OVER_LIMIT)

    def result(self, group_count: int) -> Values:
        return Values.of(np.bincount(np.array([group for group, _ in self._seen], int), minlength=group_count))


class Aggregator:
    """Assigns rows to groups, and accumulates the aggregates of each group.

    `keys` maps each group's key to its number, in order of first appearance. Without GROUP BY there is one group.
    `links` counts the transitions from group to group of each track, or of each episode if the rows are observations.
    `no_rows` is an empty batch, which is used to find the type of each aggregate.
    """

    def __init__(
        self, group_by: Sequence[Node], aggregates: Collection[Call], evaluator: Evaluator, no_rows: Rows
    ) -> None:
        self._group_by, self._evaluator = group_by, evaluator
        self.keys: dict[tuple[Value, ...], int] = {} if group_by else {(): 0}
        self.links = Counter[tuple[int, int]]()
        self._latest_group: dict[tuple[int, ...], int] = {}
        self._accumulators: dict[Call, _Accumulator | _DistinctCounter] = {
            call: _DistinctCounter() if call.function == COUNT_DISTINCT else _Accumulator(call, argument)
            for call in aggregates
            for argument in [self._argument(call, no_rows)]
        }

    def groups_of(self, rows: Rows) -> Array:
        """Returns each row's group number, and registers the keys that are new."""
        columns, codes = [self._evaluator.values(key, rows) for key in self._group_by], np.zeros(len(rows), np.int64)
        if not (columns and len(rows)):
            return codes
        # Combine the key columns into one code for each row.
        for column in columns:
            column_codes = _codes(column)
            codes = (
                column_codes
                if column is columns[0]
                else np.unique(codes * len(rows) + column_codes, return_inverse=True)[1]
            )
        # Only the first row with each code is turned into a Python key and looked up.
        firsts = np.empty(codes.max() + 1, np.int64)
        firsts[codes[::-1]] = np.arange(len(rows))[::-1]
        by_first_row, numbers = np.argsort(firsts), np.empty(len(firsts), np.int64)
        keys = zip(*(column.take(firsts[by_first_row]).listed() for column in columns), strict=True)
        numbers[by_first_row] = [self.keys.setdefault(key, len(self.keys)) for key in keys]
        if len(self.keys) > MAX_GROUPS:
            raise VividNetError(f"there are more groups than the limit of {MAX_GROUPS}", Status.OVER_LIMIT)
        return numbers[codes]

    def add(self, rows: Rows) -> None:
        """Adds a batch of rows to the aggregates and links of their groups."""
        groups = self.groups_of(rows)
        order = _stable_order(groups)
        ids, ordered = rows.table["id"][rows.frames[order]], groups[order]
        for call, accumulator in self._accumulators.items():
            accumulator.add(ordered, self._argument(call, rows).take(order), ids, len(self.keys))
        if self._group_by:
            self._count_links(rows, groups)

    def as_rows(self) -> Rows:
        """Returns a row for each group. These rows hold the aggregates, and have no other fields."""
        count = len(self.keys)
        given = {call: accumulator.result(count) for call, accumulator in self._accumulators.items()}
        return Rows(Rows.none(False).table, np.zeros(count, int), None, dict[Node, Values](given.items()))

    def _argument(self, call: Call, rows: Rows) -> Values:
        return self._evaluator.values(call.arguments[0], rows) if call.arguments else Values(np.ones(len(rows)), int)

    def _count_links(self, rows: Rows, groups: Array) -> None:
        """Counts the transitions between groups within this batch, and from the previous batches into it."""
        table = rows.table
        episodes = table["episode"][rows.frames]
        tracks = episodes if rows.items is None else table["track"][rows.items]
        for episode in dict.fromkeys(table["episode"].tolist()):
            indices = np.flatnonzero(episodes == episode)
            indices = indices[_stable_order(tracks[indices])]
            subjects, path = tracks[indices], groups[indices]
            same = subjects[1:] == subjects[:-1]
            steps = np.flatnonzero(same & (path[1:] != path[:-1]))
            self.links.update(zip(path[steps].tolist(), path[steps + 1].tolist(), strict=True))
            edges = np.flatnonzero(np.concatenate(([True], ~same, [True]))) if len(indices) else np.zeros(1, int)
            ends = (subjects[edges[:-1]], path[edges[:-1]], path[edges[1:] - 1])
            for track, first, last in zip(*(column.tolist() for column in ends), strict=True):
                subject = (int(table["timeline"][0]), episode, track)
                if (before := self._latest_group.get(subject, first)) != first:
                    self.links[before, first] += 1
                self._latest_group[subject] = last


def _codes(values: Values) -> Array:
    """Returns a code from 0 upwards for each value. Equal values get equal codes."""
    if values.kind is str:
        listed = values.data.tolist()
        codes = {value: code for code, value in enumerate(dict.fromkeys(listed))}
        return np.fromiter(map(codes.__getitem__, listed), np.int64, len(listed))
    data = np.where(values.null, np.inf, values.data)
    return np.searchsorted(np.unique(data), data)


def _stable_order(numbers: Array) -> Array:
    """Returns the indices of a stable sort of the integers."""
    # Use the smallest integer type that fits, since NumPy sorts short integers by radix sort, in linear time.
    lowest = numbers.min(initial=2**62)
    return np.argsort(
        (numbers - lowest).astype(np.min_scalar_type(numbers.max(initial=lowest) - lowest)), kind="stable"
    )
