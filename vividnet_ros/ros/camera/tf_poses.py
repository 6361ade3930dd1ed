"""Looks up poses in TF. It needs tf2_ros, which is optional."""

import threading
from typing import Any

import numpy as np
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.pose_buffer import MAX_GAP_S, Motion
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.polling import poll
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rotations import pose_matrix

# A TF frame is at rest if its shift in metres plus its turn in radians is at most this. It allows a little jitter. With
# more, a slowly moving camera's frames would be placed by an outdated pose.
_MAX_MOTION_AT_REST = 2e-4


class TfPoses:
    """A node's one TF listener. It gives the pose at an image's stamp, and refuses an outdated pose in its place.

    TF is busy on a robot, so it listens only once something has called `require`, which must come before any look-up.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._lock = node, threading.Lock()
        self._buffer: Any = None
        self._listener: Any = None

    def require(self, purpose: str, advice: str) -> None:
        """Has the next `refresh` subscribe. Without tf2_ros, the error says that `purpose` needs it, with `advice`."""
        with self._lock:
            if self._buffer:
                return
            try:
                import tf2_ros
            except ModuleNotFoundError as error:
                raise VividNetError(f"{purpose} needs tf2_ros, which is not installed. {advice}") from error
            self._tf2, self._error, self._buffer = tf2_ros, tf2_ros.TransformException, tf2_ros.Buffer()

    def refresh(self) -> None:
        """Subscribes if that has been required. Call it regularly, on the executor's thread."""
        if self._buffer and not self._listener:
            self._listener = self._tf2.TransformListener(self._buffer, self._node)
            # A looping bag turns time back, and TF would take all that follows for old data.
            earlier = JumpThreshold(min_forward=None, min_backward=Duration(seconds=-MAX_GAP_S))
            clear = lambda _: self._buffer.clear()  # noqa: E731
            self._jumps = self._node.get_clock().create_jump_callback(earlier, post_callback=clear)

    def unsubscribe(self) -> None:
        """Stops listening until the next `refresh`, and forgets all poses but the static ones."""
        if self._listener:
            self._listener.unregister()
            self._jumps.unregister()
            self._buffer.clear()
        self._listener = None

    def catch_up(self) -> None:
        """Reads all queued TF messages.

        The executor takes one message of each topic in turn, so a busy node would fall ever further behind on TF.
        """
        if self._listener:
            # Reading the clock clears the buffer if the time has jumped back.
            self._node.get_clock()
            poll(self._listener.tf_sub)

    def has(self, target: str, source: str, stamp_ns: int) -> bool:
        """Returns whether TF has the pose of `source` in `target` at that time."""
        return bool(self._buffer.can_transform(target, source, Time(nanoseconds=stamp_ns)))

    def lags(self, target: str, source: str, stamp_ns: int) -> bool:
        """Returns whether the newest pose is older than `stamp_ns`, and `source` may have moved since."""
        try:
            newest = self._buffer.lookup_transform(target, source, Time())
        except self._error:
            return False
        newest_ns = scenes.from_time(newest.header.stamp)
        return 0 < newest_ns < stamp_ns and self._may_have_moved(target, source, newest_ns, stamp_ns)

    def _may_have_moved(self, target: str, source: str, newest_ns: int, stamp_ns: int) -> bool:
        """Returns whether `source` may have moved between its pose at `newest_ns` and the later `stamp_ns`."""
        # Look as far back before the newest pose as the stamp is after it, and see whether `source` moved.
        earlier_ns = max(2 * newest_ns - stamp_ns, 1)
        if stamp_ns - newest_ns > MAX_GAP_S * NANOSECONDS or not self.has(target, source, earlier_ns):
            return True
        now, *past = (
            self.motion(target, source, when_ns) for when_ns in (newest_ns, (newest_ns + earlier_ns) // 2, earlier_ns)
        )
        return any(
            np.linalg.norm(now.position - pose.position) + (now.rotation * pose.rotation.inv()).magnitude()
            > _MAX_MOTION_AT_REST
            for pose in past
        )

    def motion(self, target: str, source: str, stamp_ns: int | None) -> Motion:
        """Returns the pose of `source` in `target` at `stamp_ns`, with zero velocity. None asks for the newest pose.

        If TF has no pose at that time, the newest is used, provided that it is close in time and `source` is at rest.
        """
        try:
            when = stamp_ns if stamp_ns and self.has(target, source, stamp_ns) else 0
            found = self._buffer.lookup_transform(target, source, Time(nanoseconds=when))
        except self._error as error:
            raise VividNetError(f"TF does not place {source!r} in {target!r}: {error}", Status.STALE) from None
        if stamp_ns and not when:
            self._check_substitute(target, source, scenes.from_time(found.header.stamp), stamp_ns)
        position, quaternion = scenes.numbers_of(found.transform.translation, found.transform.rotation)
        return Motion(np.array(position), Rotation.from_quat(quaternion), np.zeros(3), np.zeros(3))

    def pose(self, target: str, source: str, stamp_ns: int | None) -> Array:
        """Returns what `motion` finds, as a 4×4 pose."""
        motion = self.motion(target, source, stamp_ns)
        return pose_matrix(motion.position, motion.rotation.as_quat())

    def _check_substitute(self, target: str, source: str, found_ns: int, stamp_ns: int) -> None:
        """Refuses the pose at `found_ns` if it cannot stand in for the pose at `stamp_ns`.

        It judges the pose that was found and not the newest, since another thread may have added one meanwhile.
        """
        if abs(stamp_ns - found_ns) > MAX_GAP_S * NANOSECONDS:
            cause = f"TF has no pose of {source!r} within {MAX_GAP_S:g} s of the frame's stamp"
        elif found_ns > stamp_ns:
            cause = f"TF had no pose of {source!r} from before the frame's stamp"
        elif found_ns < stamp_ns and self._may_have_moved(target, source, found_ns, stamp_ns):
            cause = f"{source!r} is moving, and TF has not caught up with the frame's stamp"
        else:
            return
        raise VividNetError(cause, Status.STALE)
