"""Equally long arrays as one table, and the index arithmetic of ragged batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

T = TypeVar("T", bound="ArrayTable")


@dataclass
class ArrayTable:
    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self: T, rows: Array) -> T:
        return type(self)(*[column[rows] for column in vars(self).values()])


def stacked(tables: Sequence[T]) -> T:
    return type(tables[0])(*map(np.concatenate, zip(*(vars(table).values() for table in tables), strict=True)))


def starts(counts: Array) -> Array:
    return counts.cumsum() - counts


def runs(counts: Array) -> tuple[Array, Array]:
    """For runs of these lengths laid end to end: each element's run, and its place within that."""
    run = np.arange(len(counts)).repeat(counts)
    return run, np.arange(len(run)) - starts(counts)[run]


def lowered(bounds: Array, groups: Array, values: Array) -> Array:
    """Each group's bound, or the least of its values where that is lower."""
    bounds = bounds.copy()
    np.minimum.at(bounds, groups, values)
    return bounds
