"""The rows that an expression is evaluated for, all at once, and the values that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.expressions import names
from vividnet_ros.expressions.tree import Node, Reference, Value
from vividnet_ros.scene.columns import ATTRIBUTE, FRAME_COLUMNS, ITEM_COLUMNS, ColumnTable, ObservationColumns, seconds
from vividnet_ros.scene.model import METRES, NANOSECONDS, Instance, Observation
from vividnet_ros.scene.planar.polygons import Array

ABSENT = -1


class Values(NamedTuple):
    """One for each row. Text is an array of objects, with None for null. All else is floats, with NaN."""

    data: Array
    kind: type

    @classmethod
    def of(cls, column: Array) -> "Values":
        kind = {"O": str, "f": float, "b": bool}.get(column.dtype.kind, int)
        return cls(column if kind is str else column.astype(float, copy=False), kind)

    @classmethod
    def nulls(cls, count: int, kind: type) -> "Values":
        return cls(np.full(count, None, object) if kind is str else np.full(count, np.nan), kind)

    @property
    def null(self) -> Array:
        return np.equal(self.data, np.array(None)) if self.kind is str else np.isnan(self.data)

    def take(self, index: Array) -> "Values":
        return Values(self.data[index], self.kind)

    def listed(self) -> list[Value]:
        if self.kind is str:
            return list(self.data)
        return [self.kind(value) if value == value else None for value in self.data.tolist()]


@dataclass(frozen=True)
class Rows:
    """Each is a frame of the table, and with `items` an instance in it. `given` are maps and aggregates."""

    table: ColumnTable
    frames: Array
    items: Array | None = None
    given: Mapping[Node, Values] = field(default_factory=dict)

    @classmethod
    def of(cls, scene: Observation, item: Instance | None = None) -> "Rows":
        """The one row of a scene, or of an instance in it."""
        places = [place for place, own in enumerate(scene.walk()) if own is item] if item else None
        return cls(ObservationColumns([scene]), np.zeros(1, int), np.array(places[:1]) if places else None)

    @classmethod
    def none(cls, of_instances: bool) -> "Rows":
        """Evaluating for these finds every mistake that does not depend on the data."""
        return cls(ObservationColumns([]), np.zeros(0, int), np.zeros(0, int) if of_instances else None)

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, index: Array) -> "Rows":
        given = {node: values.take(index) for node, values in self.given.items()}
        return Rows(self.table, self.frames[index], None if self.items is None else self.items[index], given)

    def including(self, node: Node, values: Values) -> "Rows":
        return replace(self, given={**self.given, node: values})

    def of_observation(self, name: str, now_ns: int) -> Values:
        if name in FRAME_COLUMNS:
            return Values.of(self.table[name][self.frames])
        stamps = self.table["stamp_ns"][self.frames]
        return Values(seconds(stamps) if name == "time" else (now_ns - stamps) / NANOSECONDS, float)

    def of_instance(self, name: str, items: Array) -> Values:
        """A field or an attribute, which is null for an `ABSENT` item."""
        table, there = self.table, items != ABSENT
        if not there.all():
            found = self.of_instance(name, items[there])
            values = Values.nulls(len(items), found.kind)
            values.data[there] = found.data
            return values
        if name == "speed":
            return Values(np.hypot(table["vx"][items], table["vy"][items]), float)
        if name in ("world_x", "world_y"):
            x, y, angle = (table[f"camera_{axis}"][table.frame_of[items]] for axis in ("x", "y", "angle"))
            own = table["x"][items] + 1j * table["y"][items]
            places = np.where(
                table["unit"][table.frame_of[items]] == METRES, own, x + 1j * y + np.exp(1j * angle) * own
            )
            return Values(places.real if name == "world_x" else places.imag, float)
        return Values.of(
            table[name if name in ITEM_COLUMNS and name in names.INSTANCE_NAMES else ATTRIBUTE + name][items]
        )

    def find(self, reference: Reference) -> Array:
        """For each row, the item with this track, label or symbol, or `ABSENT`. It chooses as `names.find` does."""
        table, found = self.table, np.full(len(self), ABSENT)
        if isinstance(reference, int):
            choices = [table["track"] == reference]
        else:
            named = table["symbol"] == reference
            choices = [table["label"] == reference, named & (table["parent"] < 0), named]
        for items in (np.flatnonzero(chosen) for chosen in choices if chosen.any()):
            owners = table.frame_of[items]
            first, end = (np.searchsorted(owners, self.frames, side) for side in ("left", "right"))
            counts = (end - first) * (found == ABSENT)
            if isinstance(reference, str) and (counts > 1).any():
                row = counts.argmax()
                raise names.ambiguous(reference, table["track"][items[first[row] : end[row]]].tolist())
            found[counts > 0] = items[first[counts > 0]]
        return found
