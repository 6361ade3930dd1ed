"""Buffers the poses of a camera or a driven body, and interpolates them at a frame's stamp."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.io.odd_frames import OddFrameFilter, Traits
from vividnet_ros.scene.model import COLOURS, NANOSECONDS, Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import CIRCLE, SQUARE
from vividnet_ros.scene.properties import DRIVEN

# The number of poses kept. That is half a second even at 1 kHz, so a frame that arrives late still finds its pose.
_MAX_POSES = 500
# The maximum time in seconds between a frame and its nearest pose. Extrapolating further would misplace the frame.
MAX_GAP_S = 0.25
# The minimum time over which a velocity is measured, since poses closer together differ mostly by their noise.
_MIN_SPAN_NS = 20_000_000
# The lengths between which a quaternion is scaled to 1. One outside them is no rotation that was merely rounded.
_QUATERNION_LENGTHS = (1e-6, 1e6)


class _Sample(NamedTuple):
    stamp_ns: int
    frame_id: str
    position: tuple[float, ...]
    quaternion: tuple[float, ...]


class Motion(NamedTuple):
    """The 3D pose and velocity of a coordinate frame. `angular_velocity` is in radians a second."""

    position: Array
    rotation: Rotation
    velocity: Array
    angular_velocity: Array

    def of_child(self, position: Array, rotation: Rotation) -> "Motion":
        """Returns the motion of a child frame that is rigidly attached to this frame at the given pose."""
        arm = self.rotation.apply(position)
        return Motion(
            self.position + arm,
            self.rotation * rotation,
            self.velocity + np.cross(self.angular_velocity, arm),
            self.angular_velocity,
        )

    def within(self, outer: "Motion") -> "Motion":
        """Returns this motion in another frame, in which its parent frame has the pose `outer`.

        The velocities of `outer` are not added.
        """
        turned = outer.rotation.apply
        return Motion(
            outer.position + turned(self.position),
            outer.rotation * self.rotation,
            turned(self.velocity),
            turned(self.angular_velocity),
        )


class PoseBuffer:
    """The newest stamped poses of one topic. One thread may add while another reads.

    One odd pose is left out, and `on_skip` is called with the cause. A real jump back in time, or to another
    `frame_id`, empties the buffer.
    """

    def __init__(self, on_skip: Callable[[str], None] = lambda cause: None) -> None:
        self._samples, self.frame_id = deque[_Sample](maxlen=_MAX_POSES), ""
        self._odd_pose_filter = OddFrameFilter[_Sample](on_skip)

    @property
    def newest_ns(self) -> int | None:
        return self._samples[-1].stamp_ns if self._samples else None

    def add(
        self,
        stamp_ns: int,
        frame_id: str,
        position: tuple[float, ...],
        quaternion: tuple[float, ...],
        received_s: float = 0.0,
    ) -> None:
        """Adds a pose that arrived at `received_s` on the monotonic clock."""
        shortest, longest = _QUATERNION_LENGTHS
        if not (np.isfinite(position).all() and shortest < math.hypot(*quaternion) < longest):
            raise VividNetError("a pose must be finite, and its quaternion must not be all 0")
        sample = _Sample(stamp_ns, frame_id, position, quaternion)
        # A fixed camera's pose may be sent again and again with one stamp.
        if (stamp_ns, frame_id) == (self.newest_ns, self.frame_id):
            self._extend([sample])
        else:
            self._extend(self._odd_pose_filter.add(sample, Traits(stamp_ns, f"in {frame_id!r:.60}", "", received_s)))

    def refresh(self, now_s: float) -> None:
        """Adds a pose that was held back as possibly odd, if no other has followed. Call it on the thread that adds."""
        self._extend(self._odd_pose_filter.overdue(now_s))

    def _extend(self, samples: Iterable[_Sample]) -> None:
        for sample in samples:
            if self._samples and (sample.stamp_ns < self._samples[-1].stamp_ns or sample.frame_id != self.frame_id):
                self._samples = deque([sample], _MAX_POSES)
            else:
                self._samples.append(sample)
            self.frame_id = sample.frame_id

    def at(self, stamp_ns: int | None) -> Motion:
        """Returns the motion at this stamp, interpolated between two near poses or extrapolated a little.

        With None, returns the newest pose at rest. Raises an error if no pose is near enough.
        """
        samples = list(self._samples.copy())
        near = samples[-1] if stamp_ns is None else min(samples, key=lambda sample: abs(sample.stamp_ns - stamp_ns))
        position, rotation = np.array(near.position), Rotation.from_quat(near.quaternion)
        if stamp_ns is None:
            return Motion(position, rotation, np.zeros(3), np.zeros(3))
        if abs(ahead := (stamp_ns - near.stamp_ns) / NANOSECONDS) > MAX_GAP_S:
            raise VividNetError(f"no pose lies within {MAX_GAP_S:g} s of the frame's stamp", Status.STALE)
        spans = (_MIN_SPAN_NS, 2 * MAX_GAP_S * NANOSECONDS)
        others = (sample for sample in samples if spans[0] <= abs(sample.stamp_ns - near.stamp_ns) <= spans[1])
        if not (other := min(others, key=lambda sample: abs(sample.stamp_ns - stamp_ns), default=None)):
            return Motion(position, rotation, np.zeros(3), np.zeros(3))
        span = (other.stamp_ns - near.stamp_ns) / NANOSECONDS
        velocity = (np.array(other.position) - position) / span
        turning = (Rotation.from_quat(other.quaternion) * rotation.inv()).as_rotvec() / span
        return Motion(position + velocity * ahead, Rotation.from_rotvec(turning * ahead) * rotation, velocity, turning)


def driven_body(motion: Motion, size: tuple[float, ...], reach: float) -> Instance:
    """Returns the instance for a body that the robot moves, such as a pusher.

    `size` is a disc's diameter, or a plate's length and width. Above the height `reach`, the body touches nothing.
    """
    shape, (x, y, z), (along, across, _) = (
        CIRCLE if len(size) == 1 else SQUARE,
        motion.position.tolist(),
        motion.rotation.apply((1, 0, 0)),
    )
    item = Instance(
        shape.symbol, shape.symbol_id, x=x, y=y, angle=float(np.arctan2(across, along)), width=size[0], height=size[-1],
        vx=float(motion.velocity[0]), vy=float(motion.velocity[1]), spin=float(motion.angular_velocity[2]),
        label="pusher", layer=9,
        attributes={**dict.fromkeys(COLOURS, 0.9), "stroke": 0.0, DRIVEN: 1.0, "solid": float(z <= reach)},
    )  # fmt: skip
    return replace(item, symmetry=shape.symmetry(item))
