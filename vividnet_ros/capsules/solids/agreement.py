"""The solids' agreement function (4.3.2), which compares a decoded solid with the points and with the empty space."""

import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Segment
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import CYLINDER, HULL, SPHERE, Solid
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import signed_distance, vertices_of

# A point's agreement falls to a half at this many metres from the surface, plus its noise, plus this share of the
# solid's middle side. Real packets bulge, and real edges are rounded.
_TOLERANCE, _TOLERANCE_SHARE = 0.0005, 0.025
# Half of a point's agreement depends on its normal, by this power of the cosine, which halves at 23°.
_NORMAL_POWER = 8
# The agreement that is lost for each share of a solid's surface that lies in empty space.
_EMPTY_WEIGHT = 2.0
# Directions from a solid's centre, spread evenly, at which its surface is looked up in the depth image.
_TURNS, _RISES = np.arange(96) * np.pi * (3 - 5**0.5), np.linspace(-0.99, 0.99, 96)
_DIRECTIONS = np.column_stack((*(np.sqrt(1 - _RISES**2) * (np.cos(_TURNS), np.sin(_TURNS))), _RISES))


def tolerance_for(solid: Solid, segment: Segment) -> float:
    """Returns the distance from the solid's surface at which a point half agrees with it."""
    return _TOLERANCE + segment.noise + _TOLERANCE_SHARE * sorted(solid.size)[1]


def agreement(solid: Solid, segment: Segment, image: DepthImage) -> float:
    """Returns how well the solid explains the object, from 0 to 1."""
    tolerance = tolerance_for(solid, segment)
    distances, beyond = signed_distance(solid, np.array([segment.points, segment.points + tolerance * segment.normals]))
    # A step along the true normal moves a point that far from the surface.
    aligned = ((beyond - distances) / tolerance).clip(0, 1) ** _NORMAL_POWER
    explained = np.exp2(-((distances / (1.5 * tolerance)) ** 2)) @ (1 + aligned) / (2 * len(aligned))
    samples = surface_samples(solid, tolerance)
    in_empty_space = ((image.clearance(samples) > tolerance) | (samples[:, 2] < -tolerance)).mean()
    return max(float(explained - _EMPTY_WEIGHT * in_empty_space), 0.0)


def surface_samples(solid: Solid, inset: float) -> Array:
    """Returns points all round the solid, about `inset` beneath its surface."""
    if solid.shape == HULL:
        vertices = vertices_of(solid)
        inwards = vertices.mean(axis=0) - vertices
        return vertices + inwards * np.minimum(inset / np.linalg.norm(inwards, axis=1, keepdims=True), 1)
    x, y, z = np.abs(_DIRECTIONS.T)
    reach = {SPHERE: np.ones(len(x)), CYLINDER: np.maximum(np.hypot(x, y), z)}.get(solid.shape)
    own = _DIRECTIONS / (np.abs(_DIRECTIONS).max(axis=1) if reach is None else reach)[:, None]
    return own * np.maximum(np.array(solid.size) / 2 - inset, 0) @ matrix_of(solid.orientation).T + solid.position
