"""Turns one candidate's actions into the events that `stepping` carries out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, SupportsFloat

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.spatial.mjcf import TIME_STEP
from vividnet_ros.physics.spatial.rigid_bodies import MAX_LENGTH, MAX_SPEED, RigidBody
from vividnet_ros.scene.handles import handle_of
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.motion.actions import EVERY_CANDIDATE, ActionKind, Actions
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.contact import heights

# A finger that is a rod reaches from this far above the surface to this far above the tallest body, in metres.
_ROD_CLEARANCE, _ROD_HEADROOM = 0.001, 0.05


class Change(Enum):
    """What an event does, and what its values are."""

    IMPULSE = auto()  # A row of `Actions.values`.
    DRIVE = auto()  # The twist that the body keeps from then on.
    LOWER = auto()  # A finger's centre, its velocity, its radius and half its length.
    PARK = auto()  # None. The body or finger leaves the scene.


class Event(NamedTuple):
    """A change to the `body` or finger of this index, before the time step `step`."""

    step: int
    change: Change
    body: int
    values: Array = np.zeros(0)


@dataclass(frozen=True)
class Schedule:
    """Events in order of time, the forces as bodies with rows of `Actions.values`, and gravity along the surface."""

    events: Sequence[Event] = ()
    forces: Sequence[tuple[int, Array]] = field(default_factory=list)
    gravity: complex = 0j


def finger_size(actions: Actions, bodies: Sequence[RigidBody]) -> tuple[float, float]:
    """Returns the largest radius and half length of the fingers of these actions."""
    pushes = actions.pushes
    if not len(pushes):
        return 0.0, 0.0
    reach = max(np.abs(pushes["start"]).max(), np.abs(pushes["end"]).max(), pushes["radius"].max())
    if max(reach, np.nan_to_num(pushes["height"]).max()) > MAX_LENGTH or pushes["speed"].max() > MAX_SPEED:
        limits = f"{MAX_LENGTH:g} m or {MAX_SPEED:g} m/s"
        raise VividNetError(f"a push is over the limit of {limits} for simulating solids", Status.OVER_LIMIT)
    return float(pushes["radius"].max()), (max(heights(body.item)[1] for body in bodies) + _ROD_HEADROOM) / 2


def schedules_of(actions: Actions, bodies: Sequence[RigidBody], up: float) -> list[Schedule]:
    """Returns each candidate's schedule. A candidate's fingers follow the bodies, in the order of its pushes."""
    owners = {item.track: index for index, body in enumerate(bodies) for item in body.item.walk()}
    half_length, found = finger_size(actions, bodies)[1], []
    for candidate in range(actions.count):
        rows = np.flatnonzero((actions.candidates == candidate) | (actions.candidates == EVERY_CANDIDATE))
        events, forces, waypoints = list[Event](), [], dict[int, list[int]]()
        for row in rows.tolist():
            track, kind, values = actions.tracks.item(row), actions.acts[row], actions.values[row]
            if kind == ActionKind.FORCE:
                forces.append((owners[track], values))
            elif kind == ActionKind.IMPULSE:
                events.append(Event(step_at(actions.times[row]), Change.IMPULSE, owners[track], values))
            elif kind == ActionKind.REMOVAL:
                events.append(Event(0, Change.PARK, owners[track]))
            else:
                waypoints.setdefault(track, []).append(row)
        for track, listed in waypoints.items():
            events += _drive(track, owners, bodies, actions.times[listed], actions.values[listed], up)
        pushes = actions.pushes[
            (actions.pushes["candidate"] == candidate) | (actions.pushes["candidate"] == EVERY_CANDIDATE)
        ]
        for finger, push in enumerate(pushes, len(bodies)):
            events += _push(finger, push, half_length, up)
        found.append(Schedule(sorted(events, key=lambda event: event.step), forces, actions.gravity))
    return found


def step_at(seconds: SupportsFloat) -> int:
    """Returns the time step that is nearest to a time."""
    return round(float(seconds) / TIME_STEP)


def _push(finger: int, push: Array, half_length: float, up: float) -> Iterator[Event]:
    way, first, radius = complex(push["end"] - push["start"]), step_at(push["time"]), float(push["radius"])
    steps, start = max(step_at(abs(way) / push["speed"]), 1), complex(push["start"])
    velocity = way / (steps * TIME_STEP)
    if math.isnan(height := float(push["height"])):
        height = _ROD_CLEARANCE + half_length
    else:
        half_length = 0.0
    values = (start.real, start.imag, up * height, velocity.real, velocity.imag, 0, radius, half_length)
    yield Event(first, Change.LOWER, finger, np.array(values))
    yield Event(first + steps, Change.PARK, finger)


def _drive(
    track: int, owners: Mapping[int, int], bodies: Sequence[RigidBody], times: Array, values: Array, up: float
) -> Iterator[Event]:
    """Yields the twists that take the instance `track` straight from waypoint to waypoint, and then stop it."""
    if (np.diff(times, prepend=0.0) < 1 / NANOSECONDS).any():
        raise VividNetError(
            f"the waypoints of track {handle_of(track)} must come after the start, each later than the last"
        )
    body = bodies[owners[track]]
    item = next(item for item in body.item.walk() if item.track == track)
    # A waypoint gives the pose of the instance, which may lie off the body's origin.
    origin_x, origin_y, origin_z = body.item.solid.position if body.item.solid else (body.item.x, body.item.y, 0.0)
    arm, rise = item.centre - complex(origin_x, origin_y), (item.solid.position[2] if item.solid else 0.0) - origin_z
    place, angle, step = body.state[:3], item.angle, 0
    for time, (x, y, heading, _, height) in zip(times.tolist(), values.tolist(), strict=True):
        steps, turn = max(step_at(time) - step, 1), math.remainder(heading - angle, math.tau)
        angle += turn
        origin = complex(x, y) - arm * np.exp(1j * (angle - item.angle))
        target = np.array([origin.real, origin.imag, place[2] if math.isnan(height) else up * height - rise])
        twist = np.append(target - place, (0, 0, turn)) / (steps * TIME_STEP)
        if math.hypot(*twist[:3]) > MAX_SPEED:
            raise VividNetError(
                f"the waypoints of track {handle_of(track)} need a speed over the limit of {MAX_SPEED:g} m/s"
            )
        yield Event(step, Change.DRIVE, owners[track], twist)
        place, step = target, step + steps
    yield Event(step, Change.DRIVE, owners[track], np.zeros(6))
