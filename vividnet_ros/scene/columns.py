"""Observations as columns: the form in which they are filtered, and in which they are packed."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from vividnet_ros.scene.flattening import flatten
from vividnet_ros.scene.model import NANOSECONDS, SCALAR_FIELDS, Instance, Observation, Pose
from vividnet_ros.scene.planar.polygons import Array

CAMERA_COLUMNS = tuple(f"camera_{name}" for name in Pose.__slots__)
# The type of each column that has a row for each frame. `count` is the number of the frame's instances.
FRAME_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("id", "timeline", "episode", "stamp_ns", "sequence", "knowledge_revision"), int),
    **dict.fromkeys(("truncated", "count"), int),
    **dict.fromkeys((*CAMERA_COLUMNS, "resolution"), float),
    **dict.fromkeys(("kind", "source", "frame_id", "unit", "view", "ended"), object),
}
# The type of each column that has a row for each instance. `parent` is an index within the frame, or -1.
ITEM_COLUMNS: dict[str, type] = {
    **{name: object if kind is str else kind for name, kind in SCALAR_FIELDS.items()},
    "parent": int,
    "sighting": object,
    "contour": object,
}
# An attribute's column has its name after this mark, and is NaN where an instance lacks it.
ATTRIBUTE = "."
_PATHS = {"kind": "kind.value", "sighting": "sighting.value"} | {own: own.replace("_", ".") for own in CAMERA_COLUMNS}


def objects(values: Sequence[Any]) -> Array:
    """An array with one entry for each value, also where those are tuples."""
    column = np.empty(len(values), object)
    for index, value in enumerate(values):
        column[index] = value
    return column


def seconds(stamps_ns: Array) -> Array:
    """The very numbers that `Observation.time` gives, so that a test for one of those finds its frame."""
    whole, rest = np.divmod(stamps_ns, NANOSECONDS)
    return np.where(np.abs(stamps_ns) < 2**53, stamps_ns / NANOSECONDS, whole + rest / NANOSECONDS)


class ColumnTable(ABC):
    """Its items are the frames' instances in turn, parents first. A column is made when it is first asked for."""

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
        """Each item's frame."""
        return np.repeat(np.arange(len(self)), self["count"])

    @cached_property
    def starts(self) -> list[int]:
        """Each frame's first item, and then the number of all."""
        return [0, *self["count"].cumsum().tolist()]

    def shrink(self) -> None:
        """Lets go of the columns made so far."""
        self._columns = {}

    @abstractmethod
    def observation(self, frame: int) -> Observation: ...

    @abstractmethod
    def instance(self, item: int) -> Instance: ...

    @abstractmethod
    def _column(self, name: str) -> Array: ...


class ObservationColumns(ColumnTable):
    def __init__(self, observations: Sequence[Observation]) -> None:
        super().__init__()
        self._observations, self._listed = observations, [flatten(own.objects) for own in observations]
        self._items = [item for listed in self._listed for _, item in listed]

    @property
    def attributes(self) -> list[str]:
        """The names of the attributes' columns."""
        return [ATTRIBUTE + name for name in dict.fromkeys(name for item in self._items for name in item.attributes)]

    def observation(self, frame: int) -> Observation:
        return self._observations[frame]

    def instance(self, item: int) -> Instance:
        return self._items[item]

    def _column(self, name: str) -> Array:
        values: list[Any]
        if name.startswith(ATTRIBUTE):
            name = name.removeprefix(ATTRIBUTE)
            return np.array([item.attributes.get(name, np.nan) for item in self._items], float)
        if name == "count":
            values = list(map(len, self._listed))
        elif name == "parent":
            values = [parent for listed in self._listed for parent, _ in listed]
        elif name == "ended":
            values = [json.dumps(own.ended) if own.ended else "" for own in self._observations]
        elif name in ("id", "timeline", "episode"):
            values = [getattr(own, name) or 0 for own in self._observations]
        else:
            owners = self._observations if name in FRAME_COLUMNS else self._items
            values = list(map(attrgetter(_PATHS.get(name, name)), owners))
        kind = FRAME_COLUMNS.get(name) or ITEM_COLUMNS[name]
        return objects(values) if kind is object else np.array(values, np.int64 if kind is int else float)
