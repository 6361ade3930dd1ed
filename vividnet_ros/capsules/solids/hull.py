"""The hull's encoder. A hull fits any object, and so makes the set of solids complete, as the blob does in the plane."""

import math

import cv2
import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Bounds, Segment
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import MAX_VERTICES
from vividnet_ros.scene.spatial.shapes import UNIT_BOX

# A hull's vertices are the points that reach furthest in these directions, which are spread evenly.
_TURNS, _RISES = np.arange(MAX_VERTICES) * np.pi * (3 - 5**0.5), np.linspace(-1, 1, MAX_VERTICES)
_DIRECTIONS = np.column_stack((*(np.sqrt(1 - _RISES**2) * (np.cos(_TURNS), np.sin(_TURNS))), _RISES))
# The silhouette is thinned to about this many points.
_POINTS = 600
# The axis of symmetry runs through the middle of this top share of the object's height, which the camera looks down on.
_TOP_SHARE = 0.25
# The far side mirrors the near one only if under this share of the mirrored points lie in empty space.
_MAX_IN_EMPTY_SPACE = 0.15


def hull_of(segment: Segment, image: DepthImage, floor: float | None = None) -> Bounds:
    """Returns the convex hull of the points, and of as much of a far side and a foot as the camera could not see.

    The far side is the near side turned half round. The foot reaches down to the height `floor`, if that is given.
    """
    points, margin = segment.silhouette[:: len(segment.silhouette) // _POINTS + 1], 2 * (segment.noise + segment.pixel)
    top = points[points[:, 2] >= points[:, 2].max() - _TOP_SHARE * np.ptp(points[:, 2])]
    middle = np.array(cv2.minAreaRect((top[:, :2] - top[0, :2]).astype(np.float32))[0]) + top[0, :2]
    behind = np.column_stack((2 * middle - points[:, :2], points[:, 2]))
    empty = image.clearance(behind) > margin
    if empty.mean() < _MAX_IN_EMPTY_SPACE:
        points = np.concatenate((points, behind[~empty]))
    if floor is not None:
        foot = points[points[:, 2] <= points[:, 2].min() + _TOP_SHARE * np.ptp(points[:, 2])] * (1, 1, 0) + (
            0,
            0,
            floor,
        )
        points = np.concatenate((points, foot[~(image.clearance(foot + np.array([0, 0, margin])) > margin)]))
    angle = math.radians(cv2.minAreaRect((points[:, :2] - points[0, :2]).astype(np.float32))[2])
    axes = np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])
    return _around(points @ axes, axes, segment.pixel)


def _around(own: Array, axes: Array, pixel: float) -> Bounds:
    """Returns the hull of points that are given along these axes. It is at least half a pixel thick."""
    scaled = own / (np.ptp(own, axis=0) + pixel)
    outermost = own[np.unique((_DIRECTIONS @ scaled.T).argmax(axis=1))]
    # Each point is a small cube, so that even flat points enclose a volume.
    cubes = (outermost[:, None] + UNIT_BOX * pixel / 2).reshape(-1, 3)
    corners = cubes[np.unique((_DIRECTIONS @ (cubes / np.ptp(cubes, axis=0)).T).argmax(axis=1))]
    return Bounds.around(corners, axes)
