"""Decides which bodies to add, move and remove, so that a motion planner's scene follows what is seen."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from vividnet_ros.perception.outputs.collision_bodies import Body
from vividnet_ros.scene.planar.polygons import Array

# A body is sent again once any of its sides is this many metres from where the planner has it. That is above a depth
# camera's noise, so a still scene sends nothing.
_TOLERANCE = 0.003
# The most updates at one time. MoveIt queues ten messages, and drops the oldest beyond that.
_MAX_UPDATES = 8
# A held object that is seen again is at most this many times as large, and its centre this share of its radius away.
# That allows for fingers that are taken for part of it, or that hide part of it.
_MAX_GROWTH, _MAX_OFFSET = 1.5, 0.6


class Operation(Enum):
    """What is done to a body. `ADD` also replaces one."""

    ADD = auto()
    MOVE = auto()
    REMOVE = auto()


class Update(NamedTuple):
    """One change to the planner's scene. `body` is None for a removal."""

    id: str
    operation: Operation
    body: Body | None = None


class Grasp(NamedTuple):
    """A sphere round an object that the robot holds, in the bodies' frame."""

    centre: Array
    radius: float


class CollisionUpdates:
    """A record of what the planner has been sent, and of the ids of what the robot holds, which is left alone."""

    def __init__(self) -> None:
        # The bodies in the planner's world, with the least recently sent first. None is one of unknown shape or pose.
        self._sent: dict[str, Body | None] = {}
        self._held, self._duplicated = set[str](), set[str]()

    @property
    def has_sent(self) -> bool:
        """Whether the planner should have any body."""
        return bool(self._sent)

    def resend(self) -> None:
        """Has every body added again, for a planner that has just started to listen."""
        self._sent = dict.fromkeys(self._sent)

    def hold(self, name: str) -> None:
        """Notes that the robot has taken hold of the body with this id."""
        self._held.add(name)
        self._sent.pop(name, None)

    def release(self, names: Collection[str]) -> None:
        """Notes that the robot has let go of these bodies. The planner puts them back in its world, where they were."""
        self._sent |= dict.fromkeys(self._held.intersection(names))
        self._held.difference_update(names)

    def release_all(self) -> None:
        self.release(set(self._held))

    def correct(self, in_world: Collection[str], held: Collection[str]) -> None:
        """Adopts the planner's own account of our ids, which may have some from an earlier run or lack some."""
        self._held, self._duplicated = set(held), set(held).intersection(in_world)
        known = {name: body for name, body in self._sent.items() if name in in_world}
        self._sent = dict.fromkeys(name for name in in_world if name not in held and name not in known) | known
        for name in self._duplicated:
            self._sent.pop(name, None)

    def updates(self, seen: Mapping[str, Body], grasps: Collection[Grasp] = ()) -> list[Update]:
        """Returns the most overdue of the updates that make the planner's world hold the `seen` bodies, by id.

        A held object often gets a new track as it is lifted. So the new body that fills each of the `grasps`, if
        there is one, is not added.
        """
        due = [Update(name, Operation.REMOVE) for name in sorted(self._duplicated)]
        new = {name: body for name, body in seen.items() if not (name in self._sent or name in self._held)}
        for grasp in grasps:
            new.pop(_held_among(new, grasp), None)
        due += [Update(name, Operation.ADD, body) for name, body in new.items()]
        due += filter(None, (_update(name, sent, seen.get(name)) for name, sent in self._sent.items()))
        for name, _, body in (due := due[:_MAX_UPDATES]):
            self._duplicated.discard(name)
            self._sent.pop(name, None)
            self._sent |= {name: body} if body else {}
        return due


def _held_among(bodies: Mapping[str, Body], grasp: Grasp) -> str:
    """Returns the id of the body that is nearest to a grasp's centre and fits in it, or an empty text."""
    gaps = {
        name: float(np.linalg.norm(body.pose[:3, 3] - grasp.centre))
        for name, body in bodies.items()
        if body.extents(np.eye(4)).max() < _MAX_GROWTH * grasp.radius
    }
    return min(
        (name for name, gap in gaps.items() if gap < _MAX_OFFSET * grasp.radius), key=gaps.__getitem__, default=""
    )


def _update(name: str, sent: Body | None, seen: Body | None) -> Update | None:
    """Returns the least change that brings a body that was sent within the tolerance of the one that is seen."""
    if not seen:
        return Update(name, Operation.REMOVE)
    if sent and (sent.name, sent.frame_id, len(sent.pieces)) == (seen.name, seen.frame_id, len(seen.pieces)):
        wanted = seen.extents(seen.pose)
        if np.abs(sent.extents(sent.pose) - wanted).max() <= _TOLERANCE:
            return None
        if np.abs(sent.extents(seen.pose) - wanted).max() <= _TOLERANCE:
            return Update(name, Operation.MOVE, replace(sent, pose=seen.pose))
    return Update(name, Operation.ADD, seen)
