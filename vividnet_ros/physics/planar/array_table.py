"""Tables as NumPy record arrays, and index arithmetic for groups of unequal size."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# One row of a table. Compiled code reads and writes its fields as attributes.
Row: TypeAlias = Any
# The type of a field that holds a range of another table's rows: the first, and the one after the last.
RANGE = (int, (2,))


def row_type(**fields: Any) -> "np.dtype[Any]":
    """Returns the type of a table's rows, from each field's name and type."""
    return np.dtype(list(fields.items()), align=True)


def table(kind: "np.dtype[Any]", count: int, **columns: Any) -> Array:
    """Returns a table with these columns, and zeros in all others."""
    rows = np.zeros(count, kind)
    for name, column in columns.items():
        rows[name] = column
    return rows


def stacked(tables: Sequence[Array]) -> Array:
    """Concatenates tables of one type. `np.concatenate` would compare and copy them field by field, which is slow."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in tables), tables[0].dtype)


def starts(counts: Array) -> Array:
    """Returns the index at which each run begins, when runs of these lengths are laid end to end."""
    return counts.cumsum() - counts


def ranges(counts: Array) -> Array:
    """Returns the (runs, 2) first and end indices of runs of these lengths that are laid end to end."""
    return np.column_stack((starts(counts), counts.cumsum()))


def runs(counts: Array) -> tuple[Array, Array]:
    """Returns each element's run and its index within that run, when runs of these lengths are laid end to end.

    For example, the counts [2, 1] give the runs [0, 0, 1] and the indices [0, 1, 0].
    """
    run = np.arange(len(counts)).repeat(counts)
    return run, np.arange(len(run)) - starts(counts)[run]


def rows_in(spans: Array) -> tuple[Array, Array]:
    """Lists the rows in these (N, 2) ranges. Returns each row's range, and the row itself."""
    run, place = runs(spans[:, 1] - spans[:, 0])
    return run, spans[run, 0] + place
