"""The hull's encoder. A hull fits any object, and so completes the solids, as the blob does the flat shapes."""

import math

import cv2
import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Bounds, Segment
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import MAX_VERTICES
from vividnet_ros.scene.spatial.shapes import UNIT_BOX

# A hull's vertices are the points that reach furthest in these directions, which are spread evenly.
_TURNS, _RISES = np.arange(MAX_VERTICES) * np.pi * (3 - 5**0.5), np.linspace(-1, 1, MAX_VERTICES)
_DIRECTIONS = np.column_stack((*(np.sqrt(1 - _RISES**2) * (np.cos(_TURNS), np.sin(_TURNS))), _RISES))
# The silhouette is thinned to about this many points.
_POINTS = 400
# The places that are tried for the axis about which the far side mirrors the near one.
_AXES = 5
# The foot is as wide as this lowest share of the object's height.
_FOOT_SHARE = 0.25
# The far side mirrors the near one only if under this share of the mirrored points lie in empty space.
_MAX_IN_EMPTY_SPACE = 0.1


def hull_of(segment: Segment, image: DepthImage, floor: float | None = None) -> Bounds:
    """Returns the convex hull of the points, and of as much of a far side and a foot as the camera could not see.

    The far side is the near side turned half round. The foot reaches down to the height `floor`, if that is given.
    """
    points, margin = segment.silhouette[:: len(segment.silhouette) // _POINTS + 1], 2 * (segment.noise + segment.pixel)
    points = np.concatenate((points, _far_side(points, margin, image)))
    if floor is not None:
        foot = points[points[:, 2] <= points[:, 2].min() + _FOOT_SHARE * np.ptp(points[:, 2])] * (1, 1, 0) + (
            0,
            0,
            floor,
        )
        points = np.concatenate((points, foot[~(image.clearance(foot + np.array([0, 0, margin])) > margin)]))
    angle = math.radians(cv2.minAreaRect((points[:, :2] - points[0, :2]).astype(np.float32))[2])
    axes = np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])
    return hull_around(points, axes, segment.pixel)


def _far_side(points: Array, margin: float, image: DepthImage) -> Array:
    """Returns the points turned half round about a vertical axis, as far back as the empty space allows, or none.

    The axis is no further back than makes the object as deep as it is wide.
    """
    places = points[:, :2] @ np.array([1, 1j])
    ahead = polygons.unit(places.mean() - complex(*image.view.position[:2]) + 1e-9)
    own = places / ahead
    near, far, across = own.real.min(), own.real.max(), (own.imag.min() + own.imag.max()) / 2
    depths = np.linspace(max((near + far) / 2, min(far, near + np.ptp(own.imag) / 2)), (near + far) / 2, _AXES)
    turned = 2 * (depths[:, None] + 1j * across) * ahead - places
    behind = np.stack((turned.real, turned.imag, np.broadcast_to(points[:, 2], turned.shape)), axis=-1)
    empty = image.clearance(behind) > margin
    fitting = np.flatnonzero(empty.mean(axis=1) < _MAX_IN_EMPTY_SPACE)
    return behind[fitting[0], ~empty[fitting[0]]] if len(fitting) else points[:0]


def hull_around(points: Array, axes: Array, pixel: float) -> Bounds:
    """Returns the hull of the points, described along these axes. It is at least half a pixel thick."""
    own = points @ axes
    scaled = own / (np.ptp(own, axis=0) + pixel)
    outermost = own[np.unique((_DIRECTIONS @ scaled.T).argmax(axis=1))]
    # Each point is a small cube, so that even flat points enclose a volume.
    cubes = (outermost[:, None] + UNIT_BOX * pixel / 2).reshape(-1, 3)
    corners = cubes[np.unique((_DIRECTIONS @ (cubes / np.ptp(cubes, axis=0)).T).argmax(axis=1))]
    return Bounds.around(corners, axes)
