"""Puts solids and a camera's lens into the released messages, with what has no field of its own in their `extras`."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from diagnostic_msgs.msg import KeyValue

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.checks import check_solid
from vividnet_ros.scene.model import Pinhole
from vividnet_ros.scene.solid import Solid, Vector

# The keys in an instance's `extras` of its solid's shape and a hull's vertices, and in an observation's of its lens.
_SHAPE_KEY, _VERTICES_KEY, _LENS_KEY = "solid_shape", "solid_vertices", "lens"
# The prefix of a key that holds a field of the footprint, as in "footprint_width".
_FOOTPRINT_PREFIX = "footprint_"


def _extra(key: str, *numbers: float) -> KeyValue:
    """Returns an entry that holds the numbers exactly, with spaces between them."""
    return KeyValue(key=key, value=" ".join(map(str, numbers)))


def _text(message: Any, key: str) -> str:
    return next((extra.value for extra in message.extras if extra.key == key), "")


def _numbers(message: Any, key: str, count: int, repeated: bool = False) -> list[float]:
    """Returns the `count` numbers under a key, or a multiple of them if `repeated`, or none if the key is absent."""
    text = _text(message, key)
    try:
        numbers = list(map(float, text.split()))
    except ValueError:
        numbers = [math.nan]
    if len(numbers) % count or (len(numbers) > count and not repeated) or not all(map(math.isfinite, numbers)):
        wanted = f"{'a multiple of ' * repeated}{count} finite number{'s' * (count > 1)}"
        raise VividNetError(f"{key} in a message's extras must hold {wanted}, but is {text!r:.60}")
    return numbers


def _vector(message: Any) -> Vector:
    return message.x, message.y, message.z


def fill_solid(message: Any, solid: Solid) -> None:
    """Writes a solid into an `Instance` message."""
    pose, twist = message.pose, message.twist
    for target, vector in (
        (pose.position, solid.position),
        (message.size, solid.size),
        (twist.linear, solid.velocity),
        (twist.angular, solid.angular_velocity),
    ):
        target.x, target.y, target.z = map(float, vector)
    pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w = map(float, solid.orientation)
    message.pose_sigma[:], message.twist_sigma[:] = solid.pose_sigma, solid.twist_sigma
    message.size_sigma[:] = solid.size_sigma
    message.extras.append(KeyValue(key=_SHAPE_KEY, value=solid.shape))
    if solid.vertices:
        message.extras.append(_extra(_VERTICES_KEY, *(float(value) for vertex in solid.vertices for value in vertex)))


def from_solid(message: Any) -> Solid | None:
    """Returns the solid of an `Instance` message, or None if the instance is flat. Refuses one that is not valid."""
    if not (shape := _text(message, _SHAPE_KEY)):
        return None
    numbers = _numbers(message, _VERTICES_KEY, 3, repeated=True)
    solid = Solid(
        shape,
        _vector(message.pose.position),
        (*_vector(message.pose.orientation), message.pose.orientation.w),
        _vector(message.size),
        _vector(message.twist.linear),
        _vector(message.twist.angular),
        tuple(message.pose_sigma.tolist()),
        tuple(message.twist_sigma.tolist()),
        tuple(message.size_sigma.tolist()),
        tuple(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)),
    )
    check_solid(solid, f"track #{message.track}")
    return solid


def footprint_extras(fields: Mapping[str, float]) -> list[KeyValue]:
    """Returns the entries that hold these fields of a solid's footprint."""
    return [_extra(_FOOTPRINT_PREFIX + name, value) for name, value in fields.items()]


def from_footprint_extras(message: Any, names: Collection[str]) -> dict[str, float]:
    """Returns those of the footprint's named fields that an `Instance` message has in its `extras`."""
    keys = {extra.key for extra in message.extras}
    given = (name for name in names if _FOOTPRINT_PREFIX + name in keys)
    return {name: value for name in given for value in _numbers(message, _FOOTPRINT_PREFIX + name, 1)}


def lens_extras(lens: Pinhole | None) -> list[KeyValue]:
    """Returns the `extras` of an `Observation` message with this lens."""
    return [_extra(_LENS_KEY, *lens)] if lens else []


def from_lens_extras(message: Any) -> Pinhole | None:
    """Returns the lens of an `Observation` message, or None."""
    if not (numbers := _numbers(message, _LENS_KEY, len(Pinhole._fields))):
        return None
    if min(numbers[:2]) < 1 or min(numbers[2:4]) <= 0:
        raise VividNetError(f"a lens needs a positive size and focal lengths, but has {_text(message, _LENS_KEY):.60}")
    return Pinhole(int(numbers[0]), int(numbers[1]), *numbers[2:])
