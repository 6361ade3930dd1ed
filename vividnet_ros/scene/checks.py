"""Validates instances and other records that come from a query, a message or a file, and not from perception."""

from dataclasses import fields
from typing import Any

from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.shapes import BLOB, SHAPES, TRIANGLE, Blob, shape_of
from vividnet_ros.scene.properties import MAX_VALUE, MIN_VALUE, PROPERTIES

# The thinnest rim allowed, as a share of the instance's size. It is far below any real rim, and only keeps the inner
# and outer outlines from coinciding through rounding.
_MIN_STROKE_SHARE = 1e-6
# The limits of a value that has no entry in `_RANGES`.
_DEFAULT_RANGE = (-MAX_VALUE, MAX_VALUE)
# The limits of each field, attribute or property that has narrower ones.
_RANGES = {
    **dict.fromkeys(("width", "height"), (MIN_VALUE, MAX_VALUE)),
    **dict.fromkeys(COLOURS, (0.0, 1.0)),
    **dict.fromkeys(("stroke", "depth"), (0.0, MAX_VALUE)),
    "skew": (-TRIANGLE.MAX_SKEW, TRIANGLE.MAX_SKEW),
    **PROPERTIES,
}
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
