"""The batch of rows that an expression is evaluated for, and the column of values that results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.expressions import names
from vividnet_ros.expressions.solid_fields import has_shape, solid_field
from vividnet_ros.expressions.tree import Node, Reference, Value
from vividnet_ros.scene.columns import (
    ATTRIBUTE_PREFIX,
    FRAME_COLUMNS,
    ITEM_COLUMNS,
    ColumnTable,
    ObservationColumns,
    seconds,
)
from vividnet_ros.scene.handles import is_handle, matches
from vividnet_ros.scene.model import METRES, NANOSECONDS, Instance, Observation
from vividnet_ros.scene.planar.polygons import Array

# The item index of an object that is not in a frame.
ABSENT = -1


class Values(NamedTuple):
    """A column with one value for each row. `kind` is its type in the query: str, float, int or bool.

    `data` holds text as objects, with None for null. It holds every other type as floats, with NaN for null. `field`
    names the field that the values were read from, if they are unchanged.
    """

    data: Array
    kind: type
    field: str = ""

    @classmethod
    def of(cls, column: Array, field: str = "") -> "Values":
        """Wraps a table's column, and takes the kind from its dtype."""
        kind = {"O": str, "f": float, "b": bool}.get(column.dtype.kind, int)
        return cls(column if kind is str else column.astype(float, copy=False), kind, field)

    @classmethod
    def nulls(cls, count: int, kind: type) -> "Values":
        return cls(np.full(count, None, object) if kind is str else np.full(count, np.nan), kind)

    @property
    def null(self) -> Array:
        return np.equal(self.data, np.array(None)) if self.kind is str else np.isnan(self.data)

    def take(self, index: Array) -> "Values":
        return Values(self.data[index], self.kind, self.field)

    def listed(self) -> list[Value]:
        """Returns the values as Python objects, with None for null."""
        if self.kind is str:
            return list(self.data)
        return [self.kind(value) if value == value else None for value in self.data.tolist()]


@dataclass(frozen=True)
class Rows:
    """A batch of rows, each of which is an observation, or an instance in an observation.

    `frames` has each row's frame index in `table`. `items` has its instance's index, or is None if the rows are whole
    observations. `given` holds the columns that are already computed: MAP values and aggregates.
    """

    table: ColumnTable
    frames: Array
    items: Array | None = None
    given: Mapping[Node, Values] = field(default_factory=dict)

    @classmethod
    def of(cls, scene: Observation, item: Instance | None = None) -> "Rows":
        """Returns a single row, for the scene or for one instance in it."""
        indices = [index for index, other in enumerate(scene.walk()) if other is item] if item else None
        return cls(ObservationColumns([scene]), np.zeros(1, int), np.array(indices[:1]) if indices else None)

    @classmethod
    def none(cls, of_instances: bool) -> "Rows":
        """Returns an empty batch. Evaluating on it finds every mistake that does not depend on the data."""
        return cls(ObservationColumns([]), np.zeros(0, int), np.zeros(0, int) if of_instances else None)

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, index: Array) -> "Rows":
        given = {node: values.take(index) for node, values in self.given.items()}
        return Rows(self.table, self.frames[index], None if self.items is None else self.items[index], given)

    def including(self, node: Node, values: Values) -> "Rows":
        """Returns the rows with one more computed column."""
        return replace(self, given={**self.given, node: values})

    def of_observation(self, name: str, now_ns: int | Mapping[int, int]) -> Values:
        """Returns a field of each row's observation. `age` is in seconds before `now_ns`, which may be by episode."""
        if name in FRAME_COLUMNS:
            return Values.of(self.table[name][self.frames], name)
        stamps = self.table["stamp_ns"][self.frames]
        if name == "time" or isinstance(now_ns, int):
            return Values(seconds(stamps) if name == "time" else (now_ns - stamps) / NANOSECONDS, float)
        episodes, index = np.unique(self.table["episode"][self.frames], return_inverse=True)
        nows = np.array([now_ns.get(episode, -1) for episode in episodes.tolist()], np.int64)[index]
        return Values(np.where(nows < 0, np.nan, (nows - stamps) / NANOSECONDS), float)

    def of_instance(self, name: str, items: Array, of_solid: bool = False) -> Values:
        """Returns a field or attribute of each of the `items`, with null for an `ABSENT` item.

        With `of_solid`, the name is one of the `SOLID_FIELDS`, and otherwise it may be an attribute of the same name.
        """
        table, present = self.table, items != ABSENT
        if not present.all():
            found = self.of_instance(name, items[present], of_solid)
            values = Values.nulls(len(items), found.kind)
            values.data[present] = found.data
            return values._replace(field=name)
        if of_solid:
            return Values.of(solid_field(table, name, items), name)
        if name == "speed":
            return Values(np.hypot(table["vx"][items], table["vy"][items]), float)
        if name in ("world_x", "world_y"):
            # Metres are in the world frame already. Pixels are transformed by the pose of the camera.
            x, y, angle = (table[f"camera_{axis}"][table.frame_of[items]] for axis in ("x", "y", "angle"))
            positions = table["x"][items] + 1j * table["y"][items]
            in_world = np.where(
                table["unit"][table.frame_of[items]] == METRES, positions, x + 1j * y + np.exp(1j * angle) * positions
            )
            return Values(in_world.real if name == "world_x" else in_world.imag, float)
        column = name if name in ITEM_COLUMNS and name in names.INSTANCE_NAMES else ATTRIBUTE_PREFIX + name
        return Values.of(table[column][items], name)

    def find(self, reference: Reference, symbol: str, is_shape: bool = False) -> Array:
        """Returns, for each row, the item in its frame that has this track, label or symbol, or else `ABSENT`.

        This is the vectorised form of `names.find`, with the same precedence. `symbol` is the one that a name spells,
        and with `is_shape` it is a solid's shape.
        """
        table, found = self.table, np.full(len(self), ABSENT)
        if isinstance(reference, int):
            masks = [matches(table["track"], reference)]
        else:
            named = has_shape(table, symbol) if is_shape else table["symbol"] == symbol
            label = names.label_among(reference, set(table["label"].tolist()) - {""})
            masks = [table["label"] == label, named & (table["parent"] < 0), named]
        for items in (np.flatnonzero(mask) for mask in masks if mask.any()):
            item_frames = table.frame_of[items]
            first, end = (np.searchsorted(item_frames, self.frames, side) for side in ("left", "right"))
            counts = (end - first) * (found == ABSENT)
            if (isinstance(reference, str) or is_handle(reference)) and (counts > 1).any():
                row = counts.argmax()
                raise names.ambiguous(reference, table["track"][items[first[row] : end[row]]].tolist())
            found[counts > 0] = items[first[counts > 0]]
        return found
