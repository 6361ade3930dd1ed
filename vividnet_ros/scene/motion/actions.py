"""What a planner may do to the bodies during a prediction."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TypeAlias

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.handles import track_reference
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array

# The candidate number of an action that belongs to all candidates.
EVERY_CANDIDATE = -1
# The track of an action that applies to every object. No real track is 0.
EVERY_TRACK = 0
# The maximum number of candidates in a batch. Each is a copy of the scene, so this bounds a request's time and memory.
MAX_CANDIDATES = 4096
# The maximum number of action rows in a batch, which allows about 50 for each candidate of the largest batch.
MAX_ACTIONS = 200_000
# The maximum number of pushes in one candidate. Each adds a finger to every copy of the scene.
MAX_PUSHES = 64
# The columns of `Actions.values`. `z` is a force's or an impulse's third component. `height` is NaN if none is given.
VALUES = ("x", "y", "angle", "z", "height")
# The columns of `Actions.pushes`.
PUSH = np.dtype(
    [
        ("candidate", np.int64),
        ("time", float),
        ("start", complex),
        ("end", complex),
        ("speed", float),
        ("radius", float),
        ("height", float),
    ]
)


@dataclass(frozen=True)
class Force:
    """A constant force and torque on the body that `track`, a number or a handle, belongs to, at its centre of mass.

    It acts for the whole prediction. With the track 0, it acts on every object. Among solids it also has `fz`, and may
    act at the point of the body that starts at this `height` above the surface, in line with its centre of mass.
    """

    track: int | str
    fx: float = 0.0
    fy: float = 0.0
    torque: float = 0.0
    fz: float = 0.0
    height: float | None = None


@dataclass(frozen=True)
class Impulse:
    """An impulse at a body's centre of mass, `time` seconds after the start. `pz` and `height` are as in `Force`."""

    track: int | str
    px: float = 0.0
    py: float = 0.0
    angular: float = 0.0
    time: float = 0.0
    pz: float = 0.0
    height: float | None = None


@dataclass(frozen=True)
class Drive:
    """Moves a body in straight lines through waypoints, and nothing deflects it.

    Each waypoint is a time in seconds after the start, and the pose at that time. Among solids, a pose's `z` is that of
    the solid's centre, and 0 keeps its height.
    """

    track: int | str
    waypoints: tuple[tuple[float, Pose], ...]


@dataclass(frozen=True)
class Push:
    """A round finger comes down at `start`, `time` seconds after the start, moves straight to `end`, and lifts off.

    The finger is no part of the scene. It passes over fixed objects, and lifts off early if it comes down on a movable
    one, or jams one against something fixed. Among solids it is an upright rod, or with a `height` a ball whose centre
    is that far above the surface.
    """

    start: tuple[float, float]
    end: tuple[float, float]
    speed: float
    radius: float
    time: float = 0.0
    height: float | None = None


@dataclass(frozen=True)
class Removal:
    """Takes a solid out of the scene at the start."""

    track: int


Action: TypeAlias = Force | Impulse | Drive | Push


class ActionKind(IntEnum):
    """The kind of an action. The numbers are those in the `acts` of an `Actions` message."""

    FORCE = 0
    IMPULSE = 1
    WAYPOINT = 2
    PUSH = 3
    REMOVAL = 4


@dataclass(frozen=True)
class Actions:
    """The actions of `count` candidates as packed arrays. Each candidate is rolled out separately.

    A row is one force, impulse, waypoint or removal of one candidate, and `acts` holds its `ActionKind`. `gravity`
    accelerates every body, in addition to the world's own gravity. `pushes` act on no particular track, so they have
    their own table.
    """

    count: int = 1
    candidates: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    acts: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    tracks: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    times: Array = field(default_factory=lambda: np.zeros(0))  # Seconds after the start.
    values: Array = field(default_factory=lambda: np.zeros((0, len(VALUES))))
    gravity: complex = 0j
    pushes: Array = field(default_factory=lambda: np.zeros(0, PUSH))

    @property
    def is_empty(self) -> bool:
        """Whether nothing is done to the scene."""
        return not (len(self.tracks) or len(self.pushes) or self.gravity)

    def including(self, shared: Sequence[Action], candidates: Sequence[Sequence[Action | Removal]] = ()) -> "Actions":
        """Returns a copy with `shared` added to every candidate, and `candidates[i]` added to candidate i."""
        listed = [
            (candidate, action)
            for candidate, actions in enumerate((shared, *candidates), EVERY_CANDIDATE)
            for action in actions
        ]
        pushes = [
            (candidate, push.time, complex(*push.start), complex(*push.end), push.speed, push.radius, _height(push))
            for candidate, push in listed
            if isinstance(push, Push)
        ]
        pushing = replace(self, pushes=np.append(self.pushes, np.array(pushes, PUSH))) if pushes else self
        if not (rows := [(candidate, *row) for candidate, action in listed for row in _rows(action)]):
            return pushing
        pairs = zip(
            (self.candidates, self.acts, self.tracks, self.times, self.values), zip(*rows, strict=True), strict=True
        )
        candidate, acts, tracks, times, values = (np.concatenate((a, np.array(b).astype(a.dtype))) for a, b in pairs)
        return Actions(self.count, candidate, acts, tracks, times, values, self.gravity, pushing.pushes)

    def spread_over(self, tracks: Sequence[int]) -> "Actions":
        """Returns a copy in which each row for `EVERY_TRACK` is replaced by one row for each of these tracks."""
        if not (everyone := self.tracks == EVERY_TRACK).any():
            return self
        if everyone.sum() * len(tracks) > MAX_ACTIONS:
            raise VividNetError(f"the actions on every object are over the limit of {MAX_ACTIONS}", Status.OVER_LIMIT)
        rows = np.repeat(np.arange(len(everyone)), np.where(everyone, len(tracks), 1))
        named = self.tracks[rows]
        named[everyone[rows]] = np.tile(tracks, everyone.sum())
        repeated = {name: getattr(self, name)[rows] for name in ("candidates", "acts", "times", "values")}
        return replace(self, tracks=named, **repeated)


def _height(action: Force | Impulse | Push) -> float:
    return math.nan if action.height is None else action.height


def _rows(action: Action | Removal) -> Iterator[tuple[ActionKind, int, float, tuple[float, ...]]]:
    if isinstance(action, Push):
        return
    track = track_reference(action.track)
    if isinstance(action, Force):
        yield ActionKind.FORCE, track, 0.0, (action.fx, action.fy, action.torque, action.fz, _height(action))
    elif isinstance(action, Impulse):
        yield ActionKind.IMPULSE, track, action.time, (action.px, action.py, action.angular, action.pz, _height(action))
    elif isinstance(action, Drive):
        for time, pose in action.waypoints:
            yield ActionKind.WAYPOINT, track, time, (pose.x, pose.y, pose.angle, 0.0, abs(pose.z) or math.nan)
    else:
        yield ActionKind.REMOVAL, track, 0.0, (0.0, 0.0, 0.0, 0.0, math.nan)
