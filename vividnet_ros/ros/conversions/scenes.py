"""Converts times, poses, pictures and observations to and from ROS messages."""

import array
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import Point32, Polygon
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import CompressedImage

from vividnet_ros import msg
from vividnet_ros.errors import VividNetError
from vividnet_ros.formats import reading_document
from vividnet_ros.ros.conversions import solids
from vividnet_ros.scene.flattening import flatten, nest
from vividnet_ros.scene.model import (
    METRES,
    NANOSECONDS,
    SCALAR_FIELDS,
    Ending,
    Instance,
    Kind,
    Observation,
    Pose,
    Sighting,
)
from vividnet_ros.scene.near_miss import near_misses_from_json, near_misses_to_json
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import Blob, shape_of

# The kinds, in the order of their constants in `Observation.msg`.
KINDS = (Kind.PERCEIVED, Kind.PREDICTED, Kind.FABRICATED)
# The sightings, in the order of their constants in `Instance.msg`.
_SIGHTINGS = (Sighting.MEASURED, Sighting.COASTED, Sighting.FILLED, Sighting.IMAGINED)
# The endings, in the order of their constants in `EndedTrack.msg`.
_ENDINGS = (Ending.GONE, Ending.OUT_OF_VIEW, Ending.HIDDEN)
# The fields of an instance that the message holds in its pose, size, twist and the like.
_CONVERTED_FIELDS = (
    "x",
    "y",
    "width",
    "height",
    "vx",
    "vy",
    "spin",
    "last_seen_ns",
    "position_sigma",
    "velocity_sigma",
)
# The fields that the message has under the same name, with their types.
_SHARED_FIELDS = {
    name: kind for name, kind in SCALAR_FIELDS.items() if name in msg.Instance.get_fields_and_field_types()
}
# A released message never changes, so any other field travels as text in its `extras`.
_EXTRA_FIELDS = {
    name: kind for name, kind in SCALAR_FIELDS.items() if name not in (*_CONVERTED_FIELDS, *_SHARED_FIELDS)
}

First = TypeVar("First")
Second = TypeVar("Second")


def member(members: Sequence[First], value: int, what: str) -> First:
    """Returns the enum member that a message's constant stands for. `what` names the field in an error."""
    if value >= len(members):
        raise VividNetError(f"{value} is not a value of {what}")
    return members[value]


def paired(first: Sequence[First], second: Sequence[Second], what: str) -> list[tuple[First, Second]]:
    """Zips two arrays of a message, and refuses them if their lengths differ. `what` names them in the error."""
    if len(first) != len(second):
        raise VividNetError(f"{what} must be equally many, but are {len(first)} and {len(second)}")
    return list(zip(first, second, strict=True))


def to_time(nanoseconds: int) -> Time:
    """Converts nanoseconds to a `Time` message."""
    return Time(sec=nanoseconds // NANOSECONDS, nanosec=nanoseconds % NANOSECONDS)


def to_duration(nanoseconds: int) -> Duration:
    """Converts nanoseconds to a `Duration` message."""
    return Duration(sec=nanoseconds // NANOSECONDS, nanosec=nanoseconds % NANOSECONDS)


def from_time(message: Time | Duration) -> int:
    """Returns a `Time` or `Duration` message in nanoseconds."""
    return int(message.sec * NANOSECONDS + message.nanosec)


def fill_pose(message: PoseMessage, pose: Pose | Instance) -> PoseMessage:
    """Writes a planar position and heading into the message, and returns the message."""
    message.position.x, message.position.y = float(pose.x), float(pose.y)
    message.orientation.z, message.orientation.w = math.sin(pose.angle / 2), math.cos(pose.angle / 2)
    return message


def from_pose(message: PoseMessage) -> Pose:
    """Returns the message's x, y and heading. It assumes a rotation about z alone."""
    return Pose(message.position.x, message.position.y, 2 * math.atan2(message.orientation.z, message.orientation.w))


def from_raised_pose(message: PoseMessage) -> Pose:
    """Returns the message's x, y, z and heading."""
    return replace(from_pose(message), z=message.position.z)


def numbers_of(position: Any, orientation: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Returns a position message as (x, y, z), and a quaternion message as (x, y, z, w)."""
    return (position.x, position.y, position.z), (orientation.x, orientation.y, orientation.z, orientation.w)


def _to_camera(observation: Observation) -> PoseMessage:
    """Returns the camera's pose, which is planar in pixels and three-dimensional in metres."""
    pose, message = observation.camera, fill_pose(PoseMessage(), observation.camera)
    if observation.unit == METRES:
        # This needs SciPy, which takes 20 MB in each node. Scenes in pixels are spared that.
        from vividnet_ros.perception.camera.lens import rotation_of

        turn, message.position.z = message.orientation, float(pose.z)
        turn.x, turn.y, turn.z, turn.w = rotation_of(pose).as_quat().tolist()
    return message


def _from_camera(message: Any) -> Pose:
    position, quaternion = numbers_of(message.camera.position, message.camera.orientation)
    if message.unit != METRES or not 0 < math.hypot(*quaternion) < math.inf:
        return from_pose(message.camera)
    from scipy.spatial.transform import Rotation

    from vividnet_ros.perception.camera.lens import pose_at

    return pose_at(np.array(position), Rotation.from_quat(quaternion))


def to_image(content: bytes, kind: str) -> CompressedImage:
    """Wraps an encoded picture in a message. `kind` is its format, such as "jpeg"."""
    return CompressedImage(format=kind, data=array.array("B", content))


def _to_points(points: Iterable[complex] | Array) -> "array.array[float]":
    return array.array("d", np.asarray(points, complex).tobytes())


def _from_points(numbers: Sequence[float]) -> Array:
    if len(numbers) % 2:
        raise VividNetError(f"an outline has an x and a y for each point, but this one has {len(numbers)} numbers")
    return np.array(numbers, float).view(complex)


def _to_instance(parent: int, item: Instance) -> Any:
    message = msg.Instance(
        **{name: kind(getattr(item, name)) for name, kind in _SHARED_FIELDS.items()},
        extras=[KeyValue(key=name, value=str(kind(getattr(item, name)))) for name, kind in _EXTRA_FIELDS.items()],
        parent=parent,
        sighting=_SIGHTINGS.index(item.sighting),
        last_seen=to_time(item.last_seen_ns),
        outline=_to_points(() if item.parts else geometry.outline(item)),
        attribute_names=list(item.attributes),
        attribute_values=array.array("d", item.attributes.values()),
    )
    if item.solid:
        solids.fill_solid(message, item.solid)
        # The fields that the solid now fills may not tell the footprint's, as when it is tilted.
        implied = _planar_fields(message, is_solid=True)
        differing = {name: value for name in implied if (value := float(getattr(item, name))) != implied[name]}
        message.extras += solids.footprint_extras(differing)
        return message
    fill_pose(message.pose, item)
    message.size.x, message.size.y = float(item.width), float(item.height)
    message.size.z = float(item.attributes.get("depth", 0.0))
    message.twist.linear.x, message.twist.linear.y, message.twist.angular.z = (
        float(item.vx),
        float(item.vy),
        float(item.spin),
    )
    message.pose_sigma[:2], message.twist_sigma[:2] = item.position_sigma, item.velocity_sigma
    return message


def _planar_fields(message: Any, is_solid: bool) -> dict[str, float]:
    """Returns the instance's fields that follow from the message's pose, size, twist and sigmas."""
    pose, size, twist = from_pose(message.pose), message.size, message.twist
    # The pose decides the heading. `angle` adds the count of whole turns, and is used only if the two agree.
    agrees = math.isclose(math.cos(message.angle - pose.angle), 1, rel_tol=1e-15)
    return {
        "x": pose.x,
        "y": pose.y,
        "angle": message.angle if agrees else pose.angle,
        "width": size.x,
        "height": size.y,
        "vx": twist.linear.x,
        "vy": twist.linear.y,
        "spin": twist.angular.z,
        "position_sigma": float(max(message.pose_sigma[:2]) if is_solid else message.pose_sigma[0]),
        "velocity_sigma": float(max(message.twist_sigma[:2]) if is_solid else message.twist_sigma[0]),
    }


def _from_instance(message: Any) -> tuple[int, Instance]:
    """Returns the index of the instance's parent, and the instance without its parts."""
    solid = solids.from_solid(message) if message.extras else None
    planar = _planar_fields(message, solid is not None)
    fields: dict[str, Any] = {name: getattr(message, name) for name in _SHARED_FIELDS} | planar
    if solid:
        fields |= solids.from_footprint_extras(message, planar)
    for extra in message.extras:
        if extra.key in _EXTRA_FIELDS:
            fields[extra.key] = _EXTRA_FIELDS[extra.key](extra.value)
    item = Instance(
        **fields,
        attributes=dict(paired(message.attribute_names, message.attribute_values, "attribute names and values")),
        sighting=member(_SIGHTINGS, message.sighting, "Instance.sighting"),
        last_seen_ns=from_time(message.last_seen),
        solid=solid,
    )
    if isinstance(shape_of(item), Blob) and len(message.outline) and item.width and item.height:
        local = (_from_points(message.outline) - item.centre) * np.exp(-1j * item.angle)
        item = replace(item, contour=tuple((local.real / item.width + 1j * local.imag / item.height).tolist()))
    return message.parent, item


def _frame_extras(observation: Observation) -> list[KeyValue]:
    values = {
        "near_misses": near_misses_to_json(observation.near_misses),
        "clock_offset_ns": observation.clock_offset_ns,
    }
    return [KeyValue(key=key, value=json.dumps(value)) for key, value in values.items() if value]


def to_observation(observation: Observation) -> Any:
    """Converts an observation to a message, which lists its instances flat, parents first."""
    message = msg.Observation(
        kind=KINDS.index(observation.kind),
        source=observation.source,
        sequence=observation.sequence,
        unit=observation.unit,
        id=observation.id or 0,
        timeline=observation.timeline or 0,
        episode=observation.episode or 0,
        camera=_to_camera(observation),
        resolution=float(observation.resolution),
        view=_to_points(observation.view),
        masked=[Polygon(points=[Point32(x=point.real, y=point.imag) for point in mask]) for mask in observation.masked],
        knowledge_revision=observation.knowledge_revision,
        truncated=observation.truncated,
        instances=[_to_instance(parent, item) for parent, item in flatten(observation.objects)],
        ended=[msg.EndedTrack(track=track, reason=_ENDINGS.index(reason)) for track, reason in observation.ended],
        extras=[*solids.lens_extras(observation.lens), *_frame_extras(observation)],
    )
    message.header.stamp, message.header.frame_id = to_time(observation.stamp_ns), observation.frame_id
    return message


def from_observation(message: Any) -> Observation:
    """Converts a message to an observation, and nests its instances again."""
    extras = {extra.key: extra.value for extra in message.extras}
    with reading_document("an observation's near_misses or clock_offset_ns is malformed"):
        near_misses = near_misses_from_json(json.loads(extras.get("near_misses", "[]")))
        clock_offset_ns = int(extras.get("clock_offset_ns", 0))
    return Observation(
        objects=nest([_from_instance(instance) for instance in message.instances]),
        stamp_ns=from_time(message.header.stamp),
        kind=member(KINDS, message.kind, "Observation.kind"),
        source=message.source,
        sequence=message.sequence,
        frame_id=message.header.frame_id,
        unit=message.unit,
        camera=_from_camera(message),
        resolution=message.resolution,
        masked=tuple(tuple(complex(point.x, point.y) for point in mask.points) for mask in message.masked),
        view=tuple(_from_points(message.view).tolist()),
        knowledge_revision=message.knowledge_revision,
        truncated=message.truncated,
        ended=tuple((end.track, member(_ENDINGS, end.reason, "EndedTrack.reason")) for end in message.ended),
        id=message.id or None,
        timeline=message.timeline or None,
        episode=message.episode or None,
        lens=solids.from_lens_extras(message),
        near_misses=near_misses,
        clock_offset_ns=clock_offset_ns,
    )
