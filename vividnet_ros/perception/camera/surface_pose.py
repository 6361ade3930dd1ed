"""Finds where a calibration's board or rectangle lies in the robot's frame, from a stated pose or touched points."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import pose_at
from vividnet_ros.scene.model import Pose

# Two touched points are at least this many metres apart. Nearer ones would turn a millimetre's error into degrees.
_MIN_SPAN = 0.02
# The touched axes may be this far from a right angle, in radians.
_MAX_SKEW = math.radians(5)
# A touched side may differ from the rectangle's by this share of it.
_MAX_SIDE_ERROR = 0.05
# The stated limit on the surface's distance from the frame's origin, in metres. Beyond it the numbers are millimetres.
_MAX_DISTANCE = 100.0


def stated_pose(numbers: Sequence[float]) -> Pose:
    """Returns the pose that x, y, z, roll, pitch and yaw give, in metres and radians."""
    x, y, z, roll, pitch, yaw = numbers
    _check_distance(numbers[:3])
    if max(map(abs, numbers[3:])) > math.tau:
        raise VividNetError(f"the pose's angles are {list(numbers[3:])}: they must be radians, and not degrees")
    return Pose(x, y, yaw, z, roll, pitch)


def touched_pose(numbers: Sequence[float], size: Sequence[float] | None) -> Pose:
    """Returns the pose that three points give: the origin, one along x and one along y, each as x, y and z.

    With the `size` of a rectangle, they are its first, second and fourth corners.
    """
    _check_distance(numbers)
    origin, *others = np.reshape(numbers, (3, 3))
    sides = np.subtract(others, origin)
    lengths = np.linalg.norm(sides, axis=1)
    if lengths.min() < _MIN_SPAN:
        raise VividNetError(f"two of the points are under {100 * _MIN_SPAN:g} cm apart. Give three different corners")
    if size and (np.abs(lengths / size - 1) > _MAX_SIDE_ERROR).any():
        raise VividNetError(
            f"the points span {lengths[0]:.3g} by {lengths[1]:.3g} m, and the size is {size[0]:g} by {size[1]:g} m. "
            "Give the first, the second and the fourth corner, in metres"
        )
    axes = sides / lengths[:, None]
    if abs((angle := math.acos(np.clip(axes[0] @ axes[1], -1, 1))) - math.pi / 2) > _MAX_SKEW:
        raise VividNetError(
            f"the points make an angle of {math.degrees(angle):.0f}° at the first, and not a right angle. "
            "Give the origin, then a point along x, then one along y"
        )
    return pose_at(origin, Rotation.align_vectors(axes, np.eye(3)[:2], weights=lengths**2)[0])


def _check_distance(numbers: Sequence[float]) -> None:
    if (furthest := max(map(abs, numbers))) > _MAX_DISTANCE:
        raise VividNetError(
            f"{furthest:g} is over the limit of {_MAX_DISTANCE:g} m from the frame's origin. Give metres"
        )
