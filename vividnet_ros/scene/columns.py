"""Presents observations as NumPy columns, which queries filter and memory packs into blocks."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.scene.flattening import flatten
from vividnet_ros.scene.model import NANOSECONDS, SCALAR_FIELDS, Instance, Observation, Pose
from vividnet_ros.scene.near_miss import near_misses_to_json
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid_columns import NO_SOLID, NUMBER_COLUMNS, SHAPE_COLUMN, VERTICES_COLUMN, numbers_of

# A column for each field of the camera's pose.
CAMERA_COLUMNS = tuple(f"camera_{name}" for name in Pose.__slots__)
# The type of each column that has a row for each frame. `count` is the number of the frame's instances.
# `ended`, `lens` and `near_misses` are JSON, or "" for none.
FRAME_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("id", "timeline", "episode", "stamp_ns", "sequence", "knowledge_revision"), int),
    **dict.fromkeys(("truncated", "count", "clock_offset_ns"), int),
    **dict.fromkeys((*CAMERA_COLUMNS, "resolution"), float),
    **dict.fromkeys(("kind", "source", "frame_id", "unit", "view", "ended", "lens", "near_misses"), object),
}
# The type of each column that has a row for each instance. `parent` is an index within the frame, or -1.
# The columns of its solid are in `solid_columns`.
ITEM_COLUMNS: dict[str, type] = {
    **{name: object if kind is str else kind for name, kind in SCALAR_FIELDS.items()},
    "parent": int,
    "sighting": object,
    "contour": object,
}
# The prefix of an attribute's column, as in ".red". Such a column is NaN where an instance lacks the attribute.
ATTRIBUTE_PREFIX = "."
# The `attrgetter` path of each column that is not read from a field of the same name.
_PATHS = {"kind": "kind.value", "sighting": "sighting.value"} | {
    name: name.replace("_", ".") for name in CAMERA_COLUMNS
}


def objects(values: Sequence[Any]) -> Array:
    """Returns a one-dimensional object array of the values. `np.array` would turn tuples into a second axis."""
    column = np.empty(len(values), object)
    for index, value in enumerate(values):
        column[index] = value
    return column


def seconds(stamps_ns: Array) -> Array:
    """Converts stamps to seconds exactly as `Observation.time` does, so that a test for equality finds its frame."""
    whole, rest = np.divmod(stamps_ns, NANOSECONDS)
    return np.where(np.abs(stamps_ns) < 2**53, stamps_ns / NANOSECONDS, whole + rest / NANOSECONDS)


class ColumnTable(ABC):
    """A run of observations as named columns, each of which is built when it is first asked for.

    A column has a row for each frame or for each item. The items are the frames' instances in turn, parents first.
    """

    def __init__(self) -> None:
        self._columns: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = self._column(name)
        return self._columns[name]

    def __len__(self) -> int:
        return len(self["count"])

    @cached_property
    def frame_of(self) -> Array:
        """The index of each item's frame."""
        return np.repeat(np.arange(len(self)), self["count"])

    @cached_property
    def starts(self) -> list[int]:
        """The index of each frame's first item, followed by the total number of items."""
        return [0, *self["count"].cumsum().tolist()]

    @cached_property
    def has_solids(self) -> bool:
        """Whether any item has a solid."""
        return bool((self[SHAPE_COLUMN] != "").any())

    def shrink(self) -> None:
        """Frees the cached columns. They are built again if needed."""
        self._columns = {}

    def gaps(self, a: Array, b: Array, seconds: Array) -> Array:
        """Returns the gap between the surfaces of each pair of items, after its seconds at constant velocity."""
        return self.measured(geometry.gap, a, b, seconds)

    def measured(self, measure: Callable[[Instance, Instance], float], a: Array, b: Array, seconds: Array) -> Array:
        """Returns what `measure` gives for each pair of items, after its seconds at constant velocity in the plane."""

        def ahead(index: int, seconds: float) -> Instance:
            deadline.left()
            item = self.instance(index)
            return item.moved(item.centre + seconds * item.velocity, seconds * item.spin) if seconds else item

        pairs = zip(a.tolist(), b.tolist(), seconds.tolist(), strict=True)
        return np.array([measure(ahead(one, time), ahead(other, time)) for one, other, time in pairs])

    @abstractmethod
    def observation(self, frame: int) -> Observation: ...

    @abstractmethod
    def instance(self, item: int) -> Instance: ...

    @abstractmethod
    def _column(self, name: str) -> Array: ...


class ObservationColumns(ColumnTable):
    """A `ColumnTable` over `Observation` objects."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        super().__init__()
        self._observations, self._flattened = observations, [flatten(frame.objects) for frame in observations]
        self._items = [item for flat in self._flattened for _, item in flat]

    @property
    def attributes(self) -> list[str]:
        """The names of the attributes' columns."""
        return [
            ATTRIBUTE_PREFIX + name for name in dict.fromkeys(name for item in self._items for name in item.attributes)
        ]

    @cached_property
    def has_solids(self) -> bool:
        return any(item.solid for item in self._items)

    def observation(self, frame: int) -> Observation:
        return self._observations[frame]

    def instance(self, item: int) -> Instance:
        return self._items[item]

    @cached_property
    def _solid_numbers(self) -> Array:
        """The (items, `NUMBER_COLUMNS`) values of the solids."""
        rows = [numbers_of(item.solid or NO_SOLID) for item in self._items]
        return np.array(rows, float).reshape(len(rows), len(NUMBER_COLUMNS))

    def _column(self, name: str) -> Array:
        values: list[Any]
        if name.startswith(ATTRIBUTE_PREFIX):
            name = name.removeprefix(ATTRIBUTE_PREFIX)
            return np.array([item.attributes.get(name, np.nan) for item in self._items], float)
        if name in NUMBER_COLUMNS:
            return self._solid_numbers[:, NUMBER_COLUMNS.index(name)].copy()
        if name in (SHAPE_COLUMN, VERTICES_COLUMN):
            return objects([getattr(item.solid or NO_SOLID, name.removeprefix("solid_")) for item in self._items])
        if name == "count":
            values = list(map(len, self._flattened))
        elif name == "parent":
            values = [parent for flat in self._flattened for parent, _ in flat]
        elif name == "ended":
            values = [json.dumps(frame.ended) if frame.ended else "" for frame in self._observations]
        elif name == "lens":
            values = [json.dumps(frame.lens) if frame.lens else "" for frame in self._observations]
        elif name == "near_misses":
            found = (near_misses_to_json(frame.near_misses) for frame in self._observations)
            values = [json.dumps(each) if each else "" for each in found]
        elif name in ("id", "timeline", "episode"):
            values = [getattr(frame, name) or 0 for frame in self._observations]
        else:
            owners = self._observations if name in FRAME_COLUMNS else self._items
            values = list(map(attrgetter(_PATHS.get(name, name)), owners))
        kind = FRAME_COLUMNS.get(name) or ITEM_COLUMNS[name]
        return objects(values) if kind is object else np.array(values, np.int64 if kind is int else float)
