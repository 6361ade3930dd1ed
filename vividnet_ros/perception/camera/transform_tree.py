"""The newest transform of each TF frame in a bag, which is enough to relate two sensors on one body."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rotations import pose_matrix


class TransformTree:
    """Takes `geometry_msgs/TransformStamped` messages, and gives the pose of one frame in another."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Any]] = {}

    def add(self, stamped: Any) -> None:
        # ROS 1 allows a leading slash.
        self._links[stamped.child_frame_id.lstrip("/")] = stamped.header.frame_id.lstrip("/"), stamped.transform

    def lookup(self, target: str, source: str) -> Array:
        """Returns the 4×4 pose of `source` in `target`."""
        of_target, of_source = self._poses_in_ancestors(target), self._poses_in_ancestors(source)
        if not (shared := [frame for frame in of_source if frame in of_target]):
            raise VividNetError(
                f"the depth image must be aligned, but /tf_static and /tf do not place {source!r:.80} in {target!r:.80}"
            )
        return np.linalg.solve(of_target[shared[0]], of_source[shared[0]])

    def _poses_in_ancestors(self, frame: str) -> dict[str, Array]:
        """Returns the frame's pose in itself and in each frame above it, nearest first. A bad link ends the chain."""
        poses = {frame: np.eye(4)}
        while frame in self._links and self._links[frame][0] not in poses:
            parent, transform = self._links[frame]
            shift, turn = transform.translation, transform.rotation
            position, quaternion = np.array([shift.x, shift.y, shift.z]), np.array([turn.x, turn.y, turn.z, turn.w])
            if not (np.isfinite(position).all() and 0.5 < np.abs(quaternion).sum() < 4):
                break
            link = pose_matrix(position, Rotation.from_quat(quaternion).as_quat())
            poses[parent], frame = link @ poses[frame], parent
        return poses
