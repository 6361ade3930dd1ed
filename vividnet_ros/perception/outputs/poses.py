"""An object's pose and bounding box in space, and its box in the camera's picture. A pose is a 4×4 matrix."""

from typing import NamedTuple

import numpy as np

from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.model import Instance, Observation, Pose
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SHAPES
from vividnet_ros.scene.solid import Vector
from vividnet_ros.scene.spatial.contact import heights
from vividnet_ros.scene.spatial.rotations import from_angles, pose_matrix
from vividnet_ros.scene.spatial.shapes import vertices_of


class SpatialBox(NamedTuple):
    """A bounding box: its centre's pose, its sides, and the 6×6 covariance of its position and rotation."""

    pose: Array
    size: Vector
    covariance: Array


def matrix_from(pose: Pose) -> Array:
    """Returns a `Pose` as a matrix."""
    return pose_matrix((pose.x, pose.y, pose.z), from_angles(pose.roll, pose.pitch, pose.angle))


def up_in(scene: Observation) -> float:
    """Returns the sign of z above the surface, which is negative if a calibration's corners ran clockwise."""
    return 1.0 if scene.y_up else -1.0


def reported(scene: Observation) -> list[Instance]:
    """Returns the objects that were found, and not declared as a belt, a cushion or a driven body is."""
    return [item for item in scene.objects if not is_fixture(item)]


def is_named(item: Instance) -> bool:
    """Returns whether the object has a name that was taught, or that came from a detector or a plug-in."""
    return item.symbol not in SHAPES


def pose_of(item: Instance, up: float) -> Array:
    """Returns the pose of an object's centre in its scene. Its z points away from the surface if it stands upright."""
    if solid := item.solid:
        pose = pose_matrix(solid.position, solid.orientation)
    else:
        pose = pose_matrix((item.x, item.y, up * sum(heights(item)) / 2), from_angles(0, 0, item.angle))
    return pose * (1, up, up, 1)


def spatial_box(item: Instance, up: float, to_target: Array) -> SpatialBox:
    """Returns an object's bounding box in the frame in which its scene has the pose `to_target`."""
    if solid := item.solid:
        size, sigmas = solid.size, solid.pose_sigma
    else:
        bottom, top = heights(item)
        size, sigmas = (item.width, item.height, top - bottom), (item.position_sigma,) * 2 + (0.0,) * 4
    turn = np.kron(np.eye(2), to_target[:3, :3])
    return SpatialBox(to_target @ pose_of(item, up), size, turn * np.square(sigmas) @ turn.T)


def picture_box(item: Instance, placement: Placement | None, size: tuple[int, int]) -> tuple[complex, complex] | None:
    """Returns the centre and the sides of an object's upright box in a picture of this size, or None if it is unseen.

    With a `placement`, the object is in metres.
    """
    pixels = np.concatenate([_pixels_of(leaf, placement) for leaf in item.leaves()])
    corners = np.column_stack((pixels.real, pixels.imag)).clip(-0.5, np.subtract(size, 0.5))
    low, high = corners.min(axis=0), corners.max(axis=0)
    return (complex(*(low + high) / 2), complex(*high - low)) if item.visible > 0 and (high > low).all() else None


def _pixels_of(leaf: Instance, placement: Placement | None) -> Array:
    if not placement:
        return geometry.outline(leaf)
    if leaf.solid:
        x, y, z = vertices_of(leaf.solid).T
        return placement.pixels(x + 1j * y, z * np.sign(placement.pose.z))
    return np.concatenate([placement.pixels(geometry.outline(leaf), height) for height in heights(leaf)])
