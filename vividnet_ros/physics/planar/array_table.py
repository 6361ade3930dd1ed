"""Tables whose columns are arrays of equal length, and index arithmetic for groups of unequal size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# Any type of table.
T = TypeVar("T", bound="ArrayTable")


@dataclass
class ArrayTable:
    """Base of dataclasses whose fields are the columns of a table: arrays with one entry for each row."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self: T, rows: Array) -> T:
        """Returns a table of the rows that an index array or a boolean mask selects."""
        return type(self)(*[column[rows] for column in vars(self).values()])


def stacked(tables: Sequence[T]) -> T:
    """Concatenates the rows of several tables of one type."""
    return type(tables[0])(*map(np.concatenate, zip(*(vars(table).values() for table in tables), strict=True)))


def starts(counts: Array) -> Array:
    """Returns the index at which each run begins, when runs of these lengths are laid end to end."""
    return counts.cumsum() - counts


def runs(counts: Array) -> tuple[Array, Array]:
    """Returns each element's run and its index within that run, when runs of these lengths are laid end to end.

    For example, the counts [2, 1] give the runs [0, 0, 1] and the indices [0, 1, 0].
    """
    run = np.arange(len(counts)).repeat(counts)
    return run, np.arange(len(run)) - starts(counts)[run]


def group_minimum(bounds: Array, groups: Array, values: Array) -> Array:
    """Returns for each group the minimum of its bound and its values. `groups` gives each value's group."""
    bounds = bounds.copy()
    np.minimum.at(bounds, groups, values)
    return bounds
