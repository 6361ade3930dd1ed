"""Tells a vessel, such as a bowl, a mug or an open box, from a filled solid."""

import numpy as np

from vividnet_ros.capsules.solids.segment import Segment
from vividnet_ros.scene.solid import SPHERE, Solid
from vividnet_ros.scene.spatial.shapes import signed_distance, to_own

# The thickness that a vessel's wall and floor are taken to have, in metres. A depth camera cannot measure it.
WALL = 0.004
# The rim is the points within this share of the height from the top. It must be seen in this share of these sectors.
_RIM_SHARE, _MIN_RIM, _SECTORS = 0.25, 0.75, 16
# The opening is the middle of the top, up to this share of the way to the sides. At most this share of the rim's points
# may lie there.
_OPENING, _MAX_LID = 0.5, 0.05
# This share of the points must face the vessel's axis, by this much of their normals, from within its outside.
_MIN_INSIDE, _MIN_FACING = 0.1, 0.3


def is_vessel(solid: Solid, segment: Segment) -> bool:
    """Returns whether the points show a rim all round the solid's top, no lid, and a wall that faces inwards."""
    if solid.shape == SPHERE or solid.size[2] < 3 * WALL:
        return False
    own = to_own(solid, segment.points) / solid.size
    places, is_high = 2 * own[:, :2] @ np.array([1, 1j]), own[:, 2] > 0.5 - _RIM_SHARE
    is_central = np.abs(places) < _OPENING
    sectors = np.unique(np.floor(np.angle(places[is_high & ~is_central]) * _SECTORS / (2 * np.pi)))
    if len(sectors) < _MIN_RIM * _SECTORS or (is_high & is_central).sum() > _MAX_LID * is_high.sum():
        return False
    normals = to_own(solid, segment.normals + solid.position)[:, :2] @ np.array([1, 1j])
    inwards = -(normals * np.exp(-1j * np.angle(places))).real > _MIN_FACING
    is_deep = signed_distance(solid, segment.points) < -2 * WALL
    return bool((inwards | (is_deep & is_central)).mean() > _MIN_INSIDE)
