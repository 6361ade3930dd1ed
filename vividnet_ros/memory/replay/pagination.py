"""Builds one page of a replay: its rows, and the observations that they came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.expressions import names
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.expressions.solid_fields import is_solid
from vividnet_ros.expressions.tree import Name
from vividnet_ros.memory.replay.result import Result, Row
from vividnet_ros.scene.flattening import outermost
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar.polygons import Array

# The maximum number of rows on a page. It bounds the size of one reply, and a smaller value needs more requests.
PAGE_ROWS = 10_000
# A page that lists observations also ends before they hold more than this many instances, since a few rows of crowded
# scenes can make a large reply. The first observation is listed whatever its size.
PAGE_INSTANCES = 20_000
# The fields that a solid adds to its row, unless the replay has a MAP.
_SOLID_ROW = ("shape", "z", "bottom", "top")


class PageBuilder:
    """Turns sorted rows into one page of a `Result`.

    Each of the `runs` holds rows of one table, with their positions in the sorted order. `ids` has the observation id
    of every such row, which may be more than fit on the page. With `with_scenes`, the page lists the observations too.
    """

    def __init__(self, runs: Sequence[tuple[Rows, Array]], with_scenes: bool) -> None:
        self._runs, self._with_scenes = runs, with_scenes
        self.ids, self._stamps, counts = columns = np.zeros((3, sum(len(rows) for rows, _ in runs)), np.int64)
        for rows, places in runs:
            columns[:, places] = [rows.table[name][rows.frames] for name in ("id", "stamp_ns", "count")]
        self._length = min(len(self.ids), PAGE_ROWS)
        if with_scenes and counts.sum() > PAGE_INSTANCES:
            # End the page at the first row whose observation takes the total over the limit.
            firsts = np.sort(np.unique(self.ids, return_index=True)[1])
            self._length = int(firsts[1:][counts[firsts].cumsum()[1:] > PAGE_INSTANCES].min(initial=self._length))

    def result(self, mapped: Callable[[Rows], Rows], groups_of: Callable[[Rows], Array]) -> tuple[Result, list[int]]:
        """Returns the page, and the group number of each of its rows."""
        listed: dict[int, Row] = {}
        scenes: dict[int, Observation] = {}
        items: dict[int, Instance] = {}
        groups, ids = np.zeros(self._length, int), self.ids[: self._length].tolist()
        for run, places in self._runs:
            deadline.left()
            rows, places = mapped(run.take(places < self._length)), places[places < self._length]
            groups[places] = groups_of(rows)
            listed |= zip(places.tolist(), _rows(rows), strict=True)
            if self._with_scenes or not rows.given:
                for place, frame, item in self._by_frame(rows, places):
                    if ids[place] not in scenes:
                        scenes[ids[place]] = rows.table.observation(frame)
                    if item is not None:
                        items[place] = list(scenes[ids[place]].walk())[item]
                        listed[place] |= {} if rows.given else items[place].attributes
            # A page that spans many tables frees the unpacked columns of each in turn.
            if len(self._runs) > 8:
                rows.table.shrink()
        members: dict[int, list[Instance]] = {number: [] for number in ids if self._with_scenes}
        for place in sorted(items) if self._with_scenes else ():
            members[ids[place]].append(items[place])
        return Result(
            [
                replace(scenes[number], objects=outermost(instances)) if instances else scenes[number]
                for number, instances in members.items()
            ],
            [listed[place] for place in range(self._length)],
            origin_id=ids[-1] if ids else None,
            origin_stamp_ns=int(self._stamps[self._length - 1]) if ids else 0,
        ), groups.tolist()

    def _by_frame(self, rows: Rows, places: Array) -> list[tuple[int, int, int | None]]:
        """Returns each row's position on the page, its frame index, and its instance's index within that frame."""
        frames, starts = rows.frames.tolist(), rows.table.starts
        if rows.items is None:
            return [
                (place, frame, None) for place, frame in zip(places.tolist(), frames, strict=True) if self._with_scenes
            ]
        found = zip(places.tolist(), frames, rows.items.tolist(), strict=True)
        return [(place, frame, item - starts[frame]) for place, frame, item in found]


def _rows(rows: Rows) -> list[Row]:
    """Returns the rows as dictionaries. With MAP, a row has only its identifying fields and the mapped values."""
    brief, items = bool(rows.given), rows.items
    field_names = ("id", "time") if brief or items is not None else names.OBSERVATION_FIELDS
    columns = {name: rows.of_observation(name, 0).listed() for name in field_names}
    if items is not None:
        columns |= {name: rows.table[name][items].tolist() for name in names.INSTANCE_FIELDS[: 2 if brief else None]}
    columns |= {name.name: values.listed() for name, values in rows.given.items() if isinstance(name, Name)}
    listed = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    if items is not None and not brief and len(solids := np.flatnonzero(is_solid(rows.table, items))):
        for name in _SOLID_ROW:
            for row, value in zip(solids.tolist(), rows.of_instance(name, items[solids], True).listed(), strict=True):
                listed[row][name] = value
    return listed
