"""Converts between quaternions and rotation matrices without SciPy, which most nodes never load."""

import math
from collections.abc import Sequence

import numpy as np

from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Quaternion


def matrix_of(orientation: Quaternion) -> Array:
    """Returns a unit quaternion's rotation matrix, whose columns are the turned axes."""
    x, y, z, w = orientation
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
        ]
    )


def pose_matrix(position: Sequence[float] | Array, orientation: Quaternion) -> Array:
    """Returns the 4×4 pose with this position and unit quaternion."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = matrix_of(orientation), position
    return pose


def quaternion_of(axes: Array) -> Quaternion:
    """Returns a rotation matrix's unit quaternion, whose w is not negative."""
    (a, b, c), (d, e, f), (g, h, i) = axes.tolist()
    # Each row is the quaternion times one of its own components. The longest is the most exact.
    rows = (
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    x, y, z, w = max(rows, key=lambda row: math.hypot(*row))
    length = math.copysign(math.hypot(x, y, z, w), w)
    return x / length, y / length, z / length, w / length


def composed(second: Array, first: Array) -> Array:
    """Returns the (…, 4) quaternions of one rotation followed by another."""
    (a, b, c, d), (x, y, z, w) = np.moveaxis(second, -1, 0), np.moveaxis(first, -1, 0)
    return np.stack(
        (
            d * x + a * w + b * z - c * y,
            d * y - a * z + b * w + c * x,
            d * z + a * y - b * x + c * w,
            d * w - a * x - b * y - c * z,
        ),
        axis=-1,
    )


def inverted(quaternions: Array) -> Array:
    """Returns the inverses of (…, 4) unit quaternions."""
    return quaternions * (-1, -1, -1, 1)


def crossed(a: Array, b: Array) -> Array:
    """Returns the cross products of (…, 3) vectors. For a few vectors it is several times quicker than `np.cross`."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def rotated(quaternions: Array, vectors: Array) -> Array:
    """Returns (…, 3) vectors turned by (…, 4) unit quaternions."""
    twice = 2 * crossed(quaternions[..., :3], vectors)
    return vectors + quaternions[..., 3:] * twice + crossed(quaternions[..., :3], twice)


def from_angles(roll: float, pitch: float, yaw: float) -> Quaternion:
    """Returns the rotation by roll about x, then pitch about y, then yaw about z, all fixed axes, as in ROS."""
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(angle / 2), math.sin(angle / 2)) for angle in (roll, pitch, yaw))
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )
