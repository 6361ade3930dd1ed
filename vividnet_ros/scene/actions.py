"""What a planner may do to the bodies during a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.polygons import Array

EVERY_CANDIDATE = -1


@dataclass(frozen=True)
class Force:
    """Acts at the centre of mass of the body that holds `track`, for the whole prediction."""

    track: int
    fx: float = 0.0
    fy: float = 0.0
    torque: float = 0.0


@dataclass(frozen=True)
class Drive:
    """A body that nothing deflects. It runs straight between poses, reached so many seconds after the start."""

    track: int
    waypoints: tuple[tuple[float, Pose], ...]


class Act(IntEnum):
    """The numbers are those of `msg/Actions.msg`."""

    FORCE = 0
    IMPULSE = 1
    WAYPOINT = 2


@dataclass(frozen=True)
class Actions:
    """So many candidates, each rolled out on its own. A row is one force, impulse or waypoint of one of them."""

    count: int = 1
    candidates: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    acts: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    tracks: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    times: Array = field(default_factory=lambda: np.zeros(0))  # Seconds after the start.
    values: Array = field(default_factory=lambda: np.zeros((0, 3)))  # Along x, along y, and turning.

    def including(self, forces: Sequence[Force], drives: Sequence[Drive]) -> "Actions":
        """The same candidates, in all of which these act too."""
        rows = [(Act.FORCE, force.track, 0.0, (force.fx, force.fy, force.torque)) for force in forces]
        rows += [
            (Act.WAYPOINT, drive.track, time, (pose.x, pose.y, pose.angle))
            for drive in drives
            for time, pose in drive.waypoints
        ]
        if not rows:
            return self
        own = (self.candidates, self.acts, self.tracks, self.times, self.values)
        added = ([EVERY_CANDIDATE] * len(rows), *zip(*rows, strict=True))
        return Actions(
            self.count, *(np.concatenate((a, np.array(b).astype(a.dtype))) for a, b in zip(own, added, strict=True))
        )
