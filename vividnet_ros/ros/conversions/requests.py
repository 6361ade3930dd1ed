"""Converts the requests of the query, replay, predict and fabricate services."""

import math
from dataclasses import replace
from typing import Any

from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import Vector3

from vividnet_ros import msg, srv
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.expressions.tree import Expression
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.query.language.parser import parse_expression
from vividnet_ros.query.language.requests import DEFAULT_STEP_S, Add, Change, Copy, Fabricate, Predict, Remove, Set
from vividnet_ros.query.language.values import unique_settings
from vividnet_ros.ros.conversions import physics, scenes
from vividnet_ros.ros.conversions.scenes import from_time, member, paired
from vividnet_ros.scene.model import NANOSECONDS, Pose
from vividnet_ros.scene.motion.actions import Drive, Force
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of


def _to_text(expression: Expression | None) -> str:
    return expression.text if expression else ""


def _from_text(text: str) -> Expression | None:
    return parse_expression(text) if text.strip() else None


def _to_seconds(seconds: float) -> Any:
    return scenes.to_duration(round(seconds * NANOSECONDS))


def _to_camera(camera: Pose) -> PoseMessage:
    message, angles = PoseMessage(), (camera.roll, camera.pitch, camera.angle)
    message.position.x, message.position.y, message.position.z = map(float, (camera.x, camera.y, camera.z))
    message.orientation.x, message.orientation.y, message.orientation.z, message.orientation.w = from_angles(*angles)
    return message


def _from_camera(message: Any) -> Pose | None:
    """Reads the pose to render from. One that turns about z alone keeps a roll and a pitch of exactly 0."""
    if not message.camera:
        return None
    (pose,) = message.camera
    (x, y, z), turn = scenes.numbers_of(pose.position, pose.orientation)
    if not any(turn[:2]):
        return scenes.from_raised_pose(pose)
    a, b, c, d = (value / math.hypot(*turn) for value in turn)
    (ax, _, _), (ay, _, _), (az, bz, cz) = matrix_of((a, b, c, d)).tolist()
    return Pose(x, y, math.atan2(ay, ax), z, math.atan2(bz, cz), math.atan2(-az, math.hypot(ax, ay)))


def to_query(text: str, source: str, max_age_ns: int, page: str) -> Any:
    """Builds a `Query` request. `page` is an earlier reply's `next_page`, or empty for the first page."""
    return srv.Query.Request(text=text, source=source, max_age=scenes.to_duration(max_age_ns), page=page)


def to_origin(origin: Origin) -> Any:
    """Converts the choice of observations that a request starts from to an `Origin` message."""
    return msg.Origin(
        kind=int(origin.kind), number=origin.number, source=origin.source, max_age=scenes.to_duration(origin.max_age_ns)
    )


def from_origin(message: Any) -> Origin:
    """Reads an `Origin` message, and raises if its kind does not select observations."""
    return Origin(
        member(list(From), message.kind, "Origin.kind here"), message.number, message.source, from_time(message.max_age)
    )


def from_replay(message: Any) -> Replay:
    """Reads a `Replay` request, parsing its expressions. A negative limit means no limit."""
    maps = paired(message.map_names, message.map_expressions, "map names and expressions")
    return Replay(
        origin=from_origin(message.origin),
        subjects=(*map(normal_name, message.symbols), *message.tracks),
        where=_from_text(message.where),
        maps=tuple((normal_name(name), parse_expression(text)) for name, text in maps),
        group_by=tuple(map(parse_expression, message.group_by)),
        having=_from_text(message.having),
        order_by=_from_text(message.order_by),
        descending=message.descending,
        limit=None if message.limit < 0 else message.limit,
        last=message.last,
        page=message.page,
        render=message.render,
        camera=_from_camera(message),
    )


def _from_force(message: Any) -> Force:
    force = message.wrench.force
    return Force(message.track, force.x, force.y, message.wrench.torque.z, force.z)


def _from_drive(message: Any) -> Drive:
    waypoints = paired(message.times, message.poses, "a drive's times and poses")
    return Drive(
        message.track, tuple((from_time(time) / NANOSECONDS, scenes.from_raised_pose(pose)) for time, pose in waypoints)
    )


def to_predict(request: Predict) -> Any:
    """Builds a `Predict` request. The default step is sent as 0."""
    return srv.Predict.Request(
        origin=to_origin(request.origin),
        start=[scenes.to_observation(request.start)] if request.start else [],
        duration=_to_seconds(request.duration_s),
        step=_to_seconds(0 if request.step_s == DEFAULT_STEP_S else min(request.step_s, request.duration_s)),
        stamps=[scenes.to_time(stamp) for stamp in request.stamps_ns],
        gravity=Vector3(x=request.actions.gravity.real, y=request.actions.gravity.imag),
        actions=physics.to_actions(request.actions),
        uncertain=request.uncertain,
        until=_to_text(request.until),
        store=request.store,
        keep=request.keep,
        render=request.render,
        camera=[_to_camera(request.camera)] if request.camera else [],
    )


def from_predict(message: Any) -> Predict:
    """Reads a `Predict` request, merging its gravity, forces and drives into the packed actions."""
    actions = replace(physics.from_actions(message.actions), gravity=complex(message.gravity.x, message.gravity.y))
    return Predict(
        origin=from_origin(message.origin),
        start=scenes.from_observation(message.start[0]) if message.start else None,
        duration_s=from_time(message.duration) / NANOSECONDS,
        step_s=from_time(message.step) / NANOSECONDS or DEFAULT_STEP_S,
        stamps_ns=tuple(map(from_time, message.stamps)),
        actions=actions.including([*map(_from_force, message.forces), *map(_from_drive, message.drives)]),
        uncertain=message.uncertain,
        until=_from_text(message.until),
        store=message.store,
        keep=message.keep,
        render=message.render,
        camera=_from_camera(message),
    )


def _from_change(message: Any) -> Change:
    settings = paired(message.names, message.values, "a change's names and values")
    values = unique_settings((normal_name(name), value) for name, value in settings)
    target = message.target_track or normal_name(message.target_name)
    source = message.source_track or normal_name(message.source_name)
    # Indexed by the operation's constant in the message.
    changes: tuple[Change, ...] = (
        Add(normal_name(message.symbol), values, normal_name(message.label)),
        Set(target, values),
        Remove(target),
        Copy(source, target),
        Copy(source, target, style=True),
    )
    return member(changes, message.operation, "Change.operation")


def from_fabricate(message: Any) -> Fabricate:
    """Reads a `Fabricate` request. An origin of kind NOTHING becomes None, which starts from an empty scene."""
    origin = None if message.origin.kind == msg.Origin.NOTHING else from_origin(message.origin)
    changes = tuple(map(_from_change, message.changes))
    return Fabricate(origin, changes, message.keep, message.render, _from_camera(message))
