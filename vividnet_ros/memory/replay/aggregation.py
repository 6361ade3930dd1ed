"""Groups, their aggregates, and the links between them, gathered table by table."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.evaluate import Evaluator, mistake
from vividnet_ros.expressions.rows import Rows, Values
from vividnet_ros.expressions.tree import Call, Node, Value
from vividnet_ros.scene.planar.polygons import Array

MOST_GROUPS = 200_000
_UFUNCS: dict[str, np.ufunc] = {"count": np.add, "sum": np.add, "avg": np.add, "min": np.minimum, "max": np.maximum}


class _Accumulator:
    """One aggregate's value so far in each group. `marks` counts a group's values, or for `first` and `last` has
    the id that its value came from."""

    def __init__(self, call: Call, kind: type) -> None:
        if kind is str and call.function not in ("count", "first", "last"):
            raise mistake(call, f"{call.function}() takes numbers, but was given text")
        self._function = call.function
        self._kind = {"count": int, "sum": float, "avg": float}.get(call.function, kind)
        self._values, self._marks = Values.nulls(0, self._kind).data, np.zeros(0, np.int64)

    def add(self, groups: Array, values: Values, ids: Array, count: int) -> None:
        """The rows come sorted by group, and in each by id."""
        self._grow(count)
        if (null := values.null).any():
            groups, values, ids = groups[~null], values.take(~null), ids[~null]
        if not len(groups):
            return
        edges = np.flatnonzero(np.concatenate(([True], groups[1:] != groups[:-1], [True])))
        starts, own = edges[:-1], groups[edges[:-1]]
        if self._function in ("first", "last"):
            rows, marks = starts if self._function == "first" else edges[1:] - 1, self._marks[own]
            better = (marks == 0) | (ids[rows] < marks if self._function == "first" else ids[rows] > marks)
            self._values[own[better]], self._marks[own[better]] = values.data[rows[better]], ids[rows[better]]
            return
        if self._function != "count":
            combine = _UFUNCS[self._function]
            with np.errstate(all="ignore"):
                new = combine.reduceat(values.data, starts)
                self._values[own] = np.where(self._marks[own], combine(self._values[own], new), new)
        self._marks[own] += np.diff(edges)

    def result(self, count: int) -> Values:
        self._grow(count)
        values, marks = self._values[:count], self._marks[:count]
        if self._function == "count":
            return Values.of(marks)
        if self._function in ("sum", "avg"):
            values = np.where(marks, values, 0.0) if self._function == "sum" else values / np.maximum(marks, 1)
            values = np.where(np.isfinite(values), values, np.nan)
        return Values(values, self._kind)

    def _grow(self, count: int) -> None:
        if count > len(self._marks):
            self._values = np.concatenate((self._values, Values.nulls(count, self._kind).data))
            self._marks = np.concatenate((self._marks, np.zeros(count, np.int64)))


class Aggregator:
    """`keys` numbers the groups as they were met. With nothing to group by, there is one.

    `links` counts the steps from group to group that one track, or one episode's scenes, took.
    """

    def __init__(
        self, group_by: Sequence[Node], aggregates: Collection[Call], evaluator: Evaluator, none: Rows
    ) -> None:
        self._group_by, self._evaluator = group_by, evaluator
        self.keys: dict[tuple[Value, ...], int] = {} if group_by else {(): 0}
        self.links = Counter[tuple[int, int]]()
        self._latest: dict[tuple[int, ...], int] = {}
        self._accumulators = {call: _Accumulator(call, self._argument(call, none).kind) for call in aggregates}

    def groups_of(self, rows: Rows) -> Array:
        columns, codes = [self._evaluator.values(key, rows) for key in self._group_by], np.zeros(len(rows), np.int64)
        if not (columns and len(rows)):
            return codes
        for column in columns:
            own = _codes(column)
            codes = own if column is columns[0] else np.unique(codes * len(rows) + own, return_inverse=True)[1]
        firsts = np.empty(codes.max() + 1, np.int64)
        firsts[codes[::-1]] = np.arange(len(rows))[::-1]
        met, numbers = np.argsort(firsts), np.empty(len(firsts), np.int64)
        keys = zip(*(column.take(firsts[met]).listed() for column in columns), strict=True)
        numbers[met] = [self.keys.setdefault(key, len(self.keys)) for key in keys]
        if len(self.keys) > MOST_GROUPS:
            raise VividNetError(f"there are more groups than the limit of {MOST_GROUPS}", Status.OVER_LIMIT)
        return numbers[codes]

    def add(self, rows: Rows) -> None:
        groups = self.groups_of(rows)
        order = _stable_order(groups)
        ids, ordered = rows.table["id"][rows.frames[order]], groups[order]
        for call, accumulator in self._accumulators.items():
            accumulator.add(ordered, self._argument(call, rows).take(order), ids, len(self.keys))
        if self._group_by:
            self._link(rows, groups)

    def as_rows(self) -> Rows:
        """A row for each group, which is given its aggregates and knows nothing else."""
        count = len(self.keys)
        given = {call: accumulator.result(count) for call, accumulator in self._accumulators.items()}
        return Rows(Rows.none(False).table, np.zeros(count, int), None, dict[Node, Values](given.items()))

    def _argument(self, call: Call, rows: Rows) -> Values:
        return self._evaluator.values(call.arguments[0], rows) if call.arguments else Values(np.ones(len(rows)), int)

    def _link(self, rows: Rows, groups: Array) -> None:
        table = rows.table
        episodes = table["episode"][rows.frames]
        tracks = episodes if rows.items is None else table["track"][rows.items]
        for episode in dict.fromkeys(table["episode"].tolist()):
            own = np.flatnonzero(episodes == episode)
            own = own[_stable_order(tracks[own])]
            subjects, path = tracks[own], groups[own]
            same = subjects[1:] == subjects[:-1]
            steps = np.flatnonzero(same & (path[1:] != path[:-1]))
            self.links.update(zip(path[steps].tolist(), path[steps + 1].tolist(), strict=True))
            edges = np.flatnonzero(np.concatenate(([True], ~same, [True]))) if len(own) else np.zeros(1, int)
            ends = (subjects[edges[:-1]], path[edges[:-1]], path[edges[1:] - 1])
            for track, first, last in zip(*(column.tolist() for column in ends), strict=True):
                subject = (int(table["timeline"][0]), episode, track)
                if (before := self._latest.get(subject, first)) != first:
                    self.links[before, first] += 1
                self._latest[subject] = last


def _codes(values: Values) -> Array:
    """Numbers from 0 up, which are equal where the values are."""
    if values.kind is str:
        listed = values.data.tolist()
        codes = {value: code for code, value in enumerate(dict.fromkeys(listed))}
        return np.fromiter(map(codes.__getitem__, listed), np.int64, len(listed))
    data = np.where(values.null, np.inf, values.data)
    return np.searchsorted(np.unique(data), data)


def _stable_order(numbers: Array) -> Array:
    # Short integers sort in linear time.
    least = numbers.min(initial=2**62)
    return np.argsort((numbers - least).astype(np.min_scalar_type(numbers.max(initial=least) - least)), kind="stable")
