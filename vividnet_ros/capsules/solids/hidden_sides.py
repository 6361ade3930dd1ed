"""Bounds the faces that have no points on them by the space that the camera saw to be empty."""

from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Bounds, Segment
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX

# A face is moved outwards by these many metres in turn, until it meets empty space.
_STEPS = np.array([0.0, 0.004, 0.008, 0.014, 0.022, 0.034, 0.05, 0.08])
# The places on a face that are looked up, as shares of its sides. They stay within a cylinder's end too.
_PLACES = np.array([(a, b) for a in (-0.34, -0.12, 0.12, 0.34) for b in (-0.34, -0.12, 0.12, 0.34)])
# On a box they are this much nearer to the top, which shows first. An error in heading would move its sides too far.
_NEAR_RIM = 1.35
# A face has met empty space if this many of its places have.
_MIN_EMPTY_PLACES = 2
# Of a box that is thinner than this share of its middle side, only one face may have been seen.
_THIN = 0.5
# Such a box is then taken to be this many times that side thick, as far as there is room.
_USUAL_THICKNESS = 1.0


def room_beyond(bounds: Bounds, segment: Segment, image: DepthImage) -> Array:
    """Returns how far each of the (2, 3) faces could move outwards before it met empty space or the surface."""
    size, rim = bounds.size, _NEAR_RIM if bounds.shape == BOX else 1.0
    own = np.empty((2, 3, len(_STEPS) - 1, len(_PLACES), 3))
    for axis in range(3):
        across = [(axis + 1) % 3, (axis + 2) % 3]
        stretch = np.where((np.array(across) == 2) | (axis == 2) | (not bounds.upright), rim, 1)
        own[:, axis][..., across] = bounds.faces[:, across].mean(axis=0) + _PLACES * stretch * size[across]
        own[:, axis, ..., axis] = (bounds.faces[:, axis, None] + np.outer((-1, 1), _STEPS[1:]))[..., None]
    points = own @ bounds.axes.T
    empty = (image.clearance(points) > 2 * segment.noise + segment.pixel) | (points[..., 2] < 0)
    blocked = empty.sum(axis=-1) >= _MIN_EMPTY_PLACES
    return _STEPS[np.where(blocked.any(axis=-1), blocked.argmax(axis=-1), len(_STEPS) - 1)]


def with_hidden_sides(bounds: Bounds, segment: Segment, image: DepthImage) -> Bounds:
    """Returns the bounds with each face's standard deviation, and with a usual thickness if that was not seen."""
    room = np.where(bounds.seen, 0, room_beyond(bounds, segment, image))
    bounds = replace(bounds, sigmas=np.where(bounds.seen, segment.noise / 2, segment.pixel) + room / 2)
    thinnest, middle, _ = np.argsort(bounds.size).tolist()
    side = int(room[:, thinnest].argmax())
    # The height of an upright box is left to what supports it.
    guessed = bounds.shape == BOX and (thinnest != 2 if bounds.upright else bounds.seen.sum() < 2)
    if guessed and bounds.size[thinnest] < _THIN * bounds.size[middle] and room[side, thinnest] > _STEPS[2]:
        growth = min(_USUAL_THICKNESS * bounds.size[middle] - bounds.size[thinnest], room[side, thinnest])
        moved = bounds.faces[side, thinnest] + (2 * side - 1) * growth
        return bounds.with_face(side, thinnest, moved, bounds.sigmas[side, thinnest])
    return bounds
