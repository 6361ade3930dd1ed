"""Validates instances and other records that come from a query, a message or a file, and not from perception."""

import math
from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np

from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.shapes import BLOB, SHAPES, TRIANGLE, Blob, shape_of
from vividnet_ros.scene.properties import MAX_VALUE, MIN_VALUE, PROPERTIES
from vividnet_ros.scene.solid import CYLINDER, HULL, MAX_VERTICES, SOLID_SHAPES, SPHERE, Solid, Vector
from vividnet_ros.scene.solid_columns import VECTOR_COLUMNS

# The thinnest rim allowed, as a share of the instance's size. It is far below any real rim, and only keeps the inner
# and outer outlines from coinciding through rounding.
_MIN_STROKE_SHARE = 1e-6
# The limits of a value that has no entry in `_RANGES`.
_DEFAULT_RANGE = (-MAX_VALUE, MAX_VALUE)
# The limits of each field, attribute or property that has narrower ones.
_RANGES = {
    **dict.fromkeys(("width", "height", "size", "size_x", "size_y", "size_z"), (MIN_VALUE, MAX_VALUE)),
    **dict.fromkeys(COLOURS, (0.0, 1.0)),
    **dict.fromkeys(("stroke", "depth", "pose_sigma", "twist_sigma", "size_sigma"), (0.0, MAX_VALUE)),
    "skew": (-TRIANGLE.MAX_SKEW, TRIANGLE.MAX_SKEW),
    **PROPERTIES,
}
# The share by which a quaternion's length, a round solid's sides and a hull's extent may be off. It allows for numbers
# that were typed with three decimals.
_SOLID_TOLERANCE = 2e-3
# A hull whose vertices, at a size of 1, spread less than this from some plane is flat, and has no faces to find.
_MIN_HULL_SPREAD = 1e-6
# For each declared type of a field, the types that JSON may supply for it.
_ACCEPTED_TYPES: dict[Any, Any] = {str: str, int: int, bool: bool, float: int | float, float | None: int | float | None}


def check_types(record: Any) -> None:
    """Refuses a dataclass, read from JSON, if a text, number or boolean field has the wrong type or is too large."""
    for field in fields(record):
        value = getattr(record, field.name)
        if field.type in _ACCEPTED_TYPES and not (
            isinstance(value, _ACCEPTED_TYPES[field.type]) and _is_in_range(value)
        ):
            raise VividNetError(f"{field.name} cannot be {value!r:.40}")


def _is_in_range(value: str | float | None) -> bool:
    """Returns False for NaN, and for a number too large for a 64-bit integer."""
    return value is None or isinstance(value, str) or abs(value) < 2**63


def check_value(symbol: str, name: str, value: float) -> None:
    """Refuses a field's, attribute's or property's value that is NaN or outside its limits."""
    low, high = _RANGES.get(name, _DEFAULT_RANGE)
    if not low <= value <= high:
        raise NamedError(f"{name} of {symbol} is {value:g}, outside the limits of {low:g} and {high:g}", name)


def check_instance(item: Instance) -> None:
    """Refuses an instance that cannot be drawn or moved. Its parts are not checked."""
    numbers = {name: getattr(item, name) for name in ("x", "y", "angle", "width", "height", "vx", "vy", "spin")}
    for name, value in (numbers | dict(item.attributes)).items():
        check_value(item.symbol, name, value)
    if item.solid:
        check_solid(item.solid, item.symbol if item.parts else item.solid.shape)
    if 0 < item.stroke < _MIN_STROKE_SHARE * item.size:
        raise VividNetError(
            f"stroke of {item.symbol} is {item.stroke:g}, under the limit of {_MIN_STROKE_SHARE:g} of its size"
        )
    if not (item.parts or item.contour or item.symbol in SHAPES):
        raise VividNetError(f"{item.symbol!r} has no parts, so it must be a primitive: {', '.join(SHAPES)}")
    outlined = not item.parts and isinstance(shape_of(item), Blob)
    if outlined and not (len(item.contour) > 2 and polygons.area(BLOB.outline(item)) > 0):
        advice = "In a query, COPY one that was seen"
        raise VividNetError(f"a {item.symbol} needs an outline that runs from +x towards +y. {advice}")


def check_solid(solid: Solid, name: str) -> None:
    """Refuses a solid that cannot be drawn or measured. `name` says in an error whose it is."""
    if solid.shape not in SOLID_SHAPES:
        raise VividNetError(f"a solid's shape is {solid.shape!r:.40}, but must be one of {', '.join(SOLID_SHAPES)}")
    for field, columns in VECTOR_COLUMNS.items():
        if len(values := getattr(solid, field)) != len(columns):
            raise VividNetError(f"{field} of {name} has {len(values)} numbers, but needs {len(columns)}")
        for value in values:
            check_value(name, field, value)
    if abs((length := math.hypot(*solid.orientation)) - 1) > _SOLID_TOLERANCE:
        raise VividNetError(f"orientation of {name} must be a quaternion of length 1, but its length is {length:g}")
    equal = solid.size[: {CYLINDER: 2, SPHERE: 3}.get(solid.shape, 1)]
    if max(equal) > min(equal) * (1 + _SOLID_TOLERANCE):
        sides = " x ".join(f"{side:g}" for side in equal)
        raise VividNetError(f"a {solid.shape} is round, so the sides {sides} of {name} must be equal")
    if solid.shape != HULL and solid.vertices:
        raise VividNetError(f"only a hull has vertices, and not a {solid.shape}")
    if solid.shape == HULL and (problem := _hull_problem(solid.vertices)):
        raise VividNetError(f"the vertices of {name} {problem}")


@lru_cache(maxsize=256)
def _hull_problem(vertices: tuple[Vector, ...]) -> str:
    """Returns what is wrong with a hull's vertices, or "". A tracked hull has the same ones in every frame."""
    if not 4 <= len(vertices) <= MAX_VERTICES:
        return f"must be from 4 to {MAX_VERTICES} in number, but are {len(vertices)}"
    if any(len(vertex) != 3 for vertex in vertices):
        return "must each have an x, a y and a z"
    points = np.array(vertices, float)
    if not np.abs(points).max() <= 0.5 + _SOLID_TOLERANCE:
        return "must lie between -0.5 and 0.5, since they are shares of its size"
    if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[-1] < _MIN_HULL_SPREAD:
        return "lie in one plane, but must enclose a volume"
    return ""
