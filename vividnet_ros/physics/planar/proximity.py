"""Estimates the gaps between all the primitives of a scene, for many frames at once (6.7)."""

import math
from collections.abc import Sequence

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.outlines import Outlines, plate_of
from vividnet_ros.physics.planar.vectors import TINY, clamp, cross, dot, norm
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array

# Two primitives lie on each other, and do not collide, if they overlap by more than this share of the thinner one's
# thickness or radius. A smaller share would mistake the measured overlap of touching bodies for stacking.
_STACKED = 0.25
# About how many points along an outline the gaps are measured from. More would find narrower overlaps, and be slower.
_RIM_POINTS = 24


def gaps(outlines: Outlines, centres: Array, angles: Array, within: float) -> Array:
    """Returns the approximate (frames, leaves, leaves) gaps between primitives at these (frames, leaves) poses.

    A gap is negative where two primitives overlap. It may be infinite if it is larger than `within`, or if a primitive
    is absent from the frame.
    """
    found = np.full((*centres.shape, centres.shape[1]), np.inf)
    _measure(outlines, np.array(centres, complex, order="C"), np.exp(1j * angles, order="C"), float(within), found)
    return found


def stacking_depths(leaves: Sequence[Instance]) -> Array:
    """Returns the (leaves, leaves) depths of overlap beyond which one primitive is taken to lie on the other."""
    depth = _STACKED * np.array([min(leaf.size / 2, 2 * plate_of(leaf).thickness) for leaf in leaves])
    return np.minimum.outer(depth, depth)


@compiled
def _measure(outlines: Outlines, centres: Array, headings: Array, within: float, found: Array) -> None:
    loops, corners = outlines
    for first in range(len(loops)):
        a = loops[first].leaf
        if first and loops[first - 1].leaf == a:
            continue
        material = loops[first : first + 1 + (first + 1 < len(loops) and loops[first + 1].leaf == a)]
        for index in range(len(loops)):
            rim, b = loops[index], loops[index].leaf
            if a == b or (index and loops[index - 1].leaf == b):
                continue
            for frame in range(len(centres)):
                inverse = headings[frame, a].conjugate()
                offset, turn = (centres[frame, b] - centres[frame, a]) * inverse, headings[frame, b] * inverse
                if norm(offset) < material[0].reach + rim.reach + within:
                    gap = _gap(material, rim, corners, offset, turn)
                    found[frame, a, b] = found[frame, b, a] = min(found[frame, a, b], gap)


@subroutine
def _gap(material: Array, rim: Row, corners: Array, offset: complex, turn: complex) -> float:
    """Returns the least signed distance to a primitive's material from another's outer loop, placed in its frame."""
    if rim.radius and not rim.stroke:
        return _distance(material, corners, offset) - rim.radius
    least, points = math.inf, corners[rim.corners[0] : rim.corners[1]]
    if rim.radius:
        for index in range(_RIM_POINTS):
            angle = math.tau * index / _RIM_POINTS
            point = offset + rim.radius * complex(math.cos(angle), math.sin(angle))
            least = min(least, _distance(material, corners, point))
    for index in range(len(points)):
        samples = max(_RIM_POINTS // len(points), 1)
        for sample in range(samples):
            point = points[index] + (points[index - 1] - points[index]) * (sample / samples)
            least = min(least, _distance(material, corners, offset + turn * point))
    return least


@subroutine
def _distance(loops: Array, corners: Array, point: complex) -> float:
    """Returns the signed distance from a point to the material within these loops. A hollow counts as outside."""
    if loops[0].radius:
        outside = norm(point) - loops[0].radius
        return max(outside, -outside - loops[0].stroke) if loops[0].stroke else outside
    least, inside = math.inf, False
    for loop in loops:
        start = corners[loop.corners[1] - 1]
        for end in corners[loop.corners[0] : loop.corners[1]]:
            side, offset = end - start, point - start
            beside = offset - side * clamp(dot(offset, side) / (dot(side, side) + TINY), 0.0, 1.0)
            least = min(least, dot(beside, beside))
            # A point is inside if a ray from it along x crosses an odd number of sides.
            below = offset.imag >= 0
            inside ^= below != (point.imag >= end.imag) and below == (cross(side, offset) > 0)
            start = end
    return -math.sqrt(least) if inside else math.sqrt(least)
