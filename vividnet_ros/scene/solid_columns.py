"""Converts a solid to and from a flat row of values, which is how tables and memory hold it."""

from collections.abc import Sequence
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

from vividnet_ros.scene.solid import Solid, Vector

_AXES_AND_TURNS = ("x", "y", "z", "about_x", "about_y", "about_z")
# The columns of each of a solid's vectors.
VECTOR_COLUMNS = {
    field: tuple(f"solid_{field}_{component}" for component in components)
    for field, components in {
        "position": "xyz",
        "orientation": "xyzw",
        "size": "xyz",
        "velocity": "xyz",
        "angular_velocity": "xyz",
        "pose_sigma": _AXES_AND_TURNS,
        "twist_sigma": _AXES_AND_TURNS,
        "size_sigma": "xyz",
    }.items()
}
# The columns that hold floats. The tail stores them in this order, so never change it.
NUMBER_COLUMNS = tuple(chain(*VECTOR_COLUMNS.values()))
# The columns of the shape, which is "" for an instance without a solid, and of a hull's vertices.
SHAPE_COLUMN, VERTICES_COLUMN = "solid_shape", "solid_vertices"
# The type of every column of a solid, each of which has a row for each instance.
SOLID_COLUMNS: dict[str, type] = {SHAPE_COLUMN: object, VERTICES_COLUMN: object, **dict.fromkeys(NUMBER_COLUMNS, float)}
# What the columns hold for an instance without a solid.
NO_SOLID = Solid("", (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0))

_vectors_of = attrgetter(*VECTOR_COLUMNS)
_ENDS = list(accumulate(map(len, VECTOR_COLUMNS.values())))
_SLICES = dict(zip(VECTOR_COLUMNS, map(slice, [0, *_ENDS], _ENDS), strict=False))


def shape_key(shape: str) -> str:
    """Returns the name by which memory finds the primitives of this shape. A symbol may have the shape's name."""
    return f"solid:{shape}"


def numbers_of(solid: Solid) -> list[float]:
    """Returns the solid's value in each of the `NUMBER_COLUMNS`."""
    return list(chain(*_vectors_of(solid)))


def solid_from(shape: str, vertices: tuple[Vector, ...], numbers: Sequence[float]) -> Solid:
    """Builds a solid from its values in the `SOLID_COLUMNS`."""
    vectors: dict[str, Any] = {field: tuple(numbers[part]) for field, part in _SLICES.items()}
    return Solid(shape, vertices=vertices, **vectors)
