"""Presents stored frames with some of their objects grouped under a name that was taught later."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.columns import ATTRIBUTE_PREFIX, FRAME_COLUMNS, ColumnTable, ObservationColumns
from vividnet_ros.scene.flattening import flatten
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Parts still make the object while each is within this share of its size of its place in it.
_MAX_SHIFT = 0.3
# A part's own heading counts in the object's as much as an arm of this share of its size.
_HEADING_ARM = 0.1
# The columns that an object has from its recognition, even if it is only one part.
_OWN_COLUMNS = ("symbol", "symbol_id", "p", "route", "contour", "look", "label", "runner_up", "runner_up_p")
# The columns that an object of several parts takes from the first of them.
_LEADING_COLUMNS = ("track", "sighting", "last_seen_ns", "spin", "position_sigma", "velocity_sigma")


class Placed(NamedTuple):
    """Where a composite lies in a table. For each such frame, `rows` has its parts' rows, and `turns` its turn."""

    whole: Instance
    rows: Array
    centres: Array
    turns: Array


def placed_in(table: ColumnTable, whole: Instance, free: Array) -> Placed:
    """Finds the frames in which the tracks of a composite's parts are `free` rows, and lie as they do in it."""
    rows = np.full((len(table), len(whole.parts)), -1)
    for slot, part in enumerate(whole.parts):
        found = np.flatnonzero(free & (table["track"] == part.track))
        rows[table.frame_of[found], slot] = found
    rows = rows[(rows >= 0).all(axis=1)]
    taught, seen = np.array([part.centre for part in whole.parts]), table["x"][rows] + 1j * table["y"][rows]
    arms, seen_arms, first = taught - taught.mean(), seen - seen.mean(axis=1, keepdims=True), whole.parts[0]
    heading = (_HEADING_ARM * first.size) ** 2 * np.exp(1j * (table["angle"][rows[:, 0]] - first.angle))
    turns = polygons.unit(seen_arms @ arms.conj() + heading)
    kept = (np.abs(turns[:, None] * arms - seen_arms) < [_MAX_SHIFT * part.size for part in whole.parts]).all(axis=1)
    centres = seen.mean(axis=1) + turns * (whole.centre - taught.mean())
    return Placed(whole, rows[kept], centres[kept], np.angle(turns[kept]))


def roots_of(table: ColumnTable) -> Array:
    """Returns the row of the top-level object that each row belongs to."""
    return np.maximum.accumulate(np.where(table["parent"] < 0, np.arange(table.starts[-1]), 0))


class NamedTable(ColumnTable):
    """A `base` table with a further row for each placed composite, above its parts. It has its first part's track."""

    def __init__(self, base: ColumnTable, placed: Sequence[Placed]) -> None:
        super().__init__()
        self._base, self._placed = base, placed

    @cached_property
    def has_solids(self) -> bool:
        return self._base.has_solids

    def observation(self, frame: int) -> Observation:
        scene = self._base.observation(frame)
        roots = dict(zip(np.flatnonzero(self._base["parent"][self._rows_of(frame)] < 0), scene.objects, strict=True))
        for whole, rows, centres, turns in self._placed:
            for index in np.flatnonzero(self._base.frame_of[rows[:, 0]] == frame).tolist():
                places = (rows[index] - self._base.starts[frame]).tolist()
                first, parts = roots[places[0]], tuple(roots.pop(place) for place in sorted(places))
                if len(parts) == 1:
                    named = {name: getattr(whole, name) for name in _OWN_COLUMNS}
                    item = replace(first, **named, attributes={**whole.attributes, **first.attributes})
                else:
                    velocity = sum(part.velocity for part in parts) / len(parts)
                    item = replace(whole, parts=()).moved(complex(centres[index]), float(turns[index]))
                    item = replace(
                        item.moving(velocity, first.spin), visible=sum(part.visible for part in parts) / len(parts),
                        **{name: getattr(first, name) for name in _LEADING_COLUMNS},
                    )  # fmt: skip
                roots[places[0]] = replace(item, parts=parts)
        return replace(scene, objects=tuple(roots[place] for place in sorted(roots)))

    def instance(self, item: int) -> Instance:
        frame = int(self.frame_of[item])
        return flatten(self.observation(frame).objects)[item - self.starts[frame]][1]

    def _rows_of(self, frame: int) -> slice:
        return slice(self._base.starts[frame], self._base.starts[frame + 1])

    @cached_property
    def _order(self) -> Array:
        """The order of the base's rows and then the composites', which puts each composite just before its parts."""
        count, firsts = self._base.starts[-1], [each.rows[:, 0] for each in self._placed]
        leaders = np.arange(count)
        for each in self._placed:
            leaders[each.rows] = each.rows[:, :1]
        groups = np.concatenate((leaders[roots_of(self._base)], *firsts))
        return np.lexsort((np.append(np.arange(count), np.full(len(groups) - count, -1)), groups))

    def _column(self, name: str) -> Array:
        base = self._base
        if name == "count":
            frames = np.concatenate([base.frame_of[each.rows[:, 0]] for each in self._placed])
            return base[name] + np.bincount(frames, minlength=len(base))
        if name in FRAME_COLUMNS:
            return base[name]
        if name != "parent":
            return np.concatenate([base[name], *(self._values(each, name) for each in self._placed)])[self._order]
        parents = np.full(len(self._order), -1)
        parents[: (first := base.starts[-1])] = np.where(
            base[name] < 0, -1, base[name] + np.array(base.starts)[base.frame_of]
        )
        for each in self._placed:
            parents[each.rows], first = first + np.arange(len(each.rows))[:, None], first + len(each.rows)
        parents = parents[self._order]
        return np.where(parents < 0, -1, np.argsort(self._order)[parents] - np.array(self.starts)[self.frame_of])

    def _values(self, placed: Placed, name: str) -> Array:
        """Returns a column's values for one composite, in each of its frames."""
        whole, rows, centres, turns = placed
        own = np.repeat(ObservationColumns([Observation((replace(whole, parts=()),))])[name], len(rows))
        first = self._base[name][rows[:, 0]]
        if name in _OWN_COLUMNS:
            return own
        if len(whole.parts) == 1:
            return np.where(np.isnan(first), own, first) if name.startswith(ATTRIBUTE_PREFIX) else first
        if name in ("vx", "vy", "visible"):
            return self._base[name][rows].mean(axis=1)
        moved = {"x": centres.real, "y": centres.imag, "angle": whole.angle + turns}
        return first if name in _LEADING_COLUMNS else moved.get(name, own)
