"""Measures the gaps between all the primitives of a scene, for many frames at once (6.7)."""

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
# The points at which a side that crosses a primitive is tested for its depth. More would find it more exactly.
_DEPTH_SAMPLES = 7


def gaps(outlines: Outlines, centres: Array, angles: Array, within: float) -> Array:
    """Returns the (frames, leaves, leaves) gaps between primitives at these (frames, leaves) poses.

    A gap is negative, and approximate, where two primitives overlap. It may be infinite if it is larger than `within`,
    or if a primitive is absent from the frame.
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
        # A ring is measured from the other primitive's outline, unless that is a ring too.
        apart, other = norm(offset), material[0]
        outside = apart - rim.radius - other.radius
        within = max(other.radius - other.stroke - rim.radius, rim.radius - rim.stroke - other.radius) - apart
        return max(outside, within) if other.stroke else least
    for index in range(len(points)):
        start, end = offset + turn * points[index - 1], offset + turn * points[index]
        least = min(least, _distance(material, corners, end), _side_gap(material, corners, start, end))
    return least


@subroutine
def _side_gap(material: Array, corners: Array, start: complex, end: complex) -> float:
    """Returns what a side's ends do not show: its gap to a round primitive, or its depth in one that it crosses."""
    side, loop = end - start, material[0]
    if loop.radius:
        nearest = start + side * clamp(-dot(start, side) / (dot(side, side) + TINY), 0.0, 1.0)
        farthest = max(norm(start), norm(end))
        middle = clamp(loop.radius - loop.stroke / 2, norm(nearest), farthest) if loop.stroke else norm(nearest)
        return _distance(material, corners, complex(middle))
    first, last = math.inf, -math.inf
    for loop in material:
        before = corners[loop.corners[1] - 1]
        for after in corners[loop.corners[0] : loop.corners[1]]:
            if cross(side, before - start) * cross(side, after - start) < 0:
                share = cross(before - start, after - before) / cross(side, after - before)
                if 0 <= share <= 1:
                    first, last = min(first, share), max(last, share)
            before = after
    least = math.inf if first > last else 0.0
    if first < last:
        for sample in range(1, _DEPTH_SAMPLES + 1):
            share = first + (last - first) * sample / (_DEPTH_SAMPLES + 1)
            least = min(least, _distance(material, corners, start + side * share))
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
