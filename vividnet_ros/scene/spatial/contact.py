"""Gaps between instances in space, and which of them rests on which.

A flat primitive counts as a prism, which stands on the surface and is as high as its `depth`. Lengths are in metres.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.marks import unmarked_leaves
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, Solid, Vector
from vividnet_ros.scene.spatial.convex import Convex, convex_of, polytope, separation, swept
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.rotations import matrix_of

# Solids touch if their gap is at most this, since each may be perceived 3 mm off. For the same reason, one is over
# another only if their footprints overlap by more than this.
CONTACT_TOLERANCE = 0.006
# The most steps in which a solid is lowered onto another. A flat top takes two, and a curved one about six.
_MAX_LOWERING_STEPS = 30
# A solid that is being lowered has landed when its gap is below this.
_LANDED = 1e-7


def heights(item: Instance) -> tuple[float, float]:
    """Returns the heights above the surface of an instance's bottom and top."""
    if item.parts:
        bottoms, tops = zip(*map(heights, unmarked_leaves(item)), strict=True)
        return min(bottoms), max(tops)
    return heights_of(item.solid) if item.solid else (0.0, item.attributes.get("depth", 0.0))


def gap(a: Instance, b: Instance) -> float:
    """Returns the shortest distance in space between two instances, which is 0 or less if they overlap."""
    return min(_leaf_gap(one, other) for one in unmarked_leaves(a) for other in unmarked_leaves(b))


def is_above(a: Instance, b: Instance) -> bool:
    """Returns whether `a` is straight above `b`, at any distance, so that it would land on it if it were lowered."""
    return any(_is_above(one, other) for one, other in _pairs(a, b))


def is_on(a: Instance, b: Instance) -> bool:
    """Returns whether `a` rests directly on `b`. A flat primitive is on one of a lower layer beneath its centre."""
    return any(_is_on(one, other) for one, other in _pairs(a, b))


def is_tilted(solid: Solid) -> bool:
    """Returns whether a box or a cylinder stands on an edge, so that something must be holding it up."""
    x, y, z = np.abs(matrix_of(solid.orientation)[2]).tolist()
    # The sine of the angle from the nearest pose in which it lies on a face, or a cylinder on its side.
    sine = {BOX: math.hypot(*sorted((x, y, z))[:2]), CYLINDER: min(math.hypot(x, y), z)}.get(solid.shape, 0.0)
    return bool(sine * max(solid.size) > CONTACT_TOLERANCE)


def is_raised(leaf: Instance) -> bool:
    """Returns whether a primitive's bottom is clear of the surface."""
    return heights(leaf)[0] > CONTACT_TOLERANCE


def _overlaps_from_above(a: Instance, b: Instance) -> bool:
    """Returns whether the footprints of a solid primitive and another primitive overlap by more than their errors."""
    if not b.solid:
        return geometry.gap(a, b) < -min(CONTACT_TOLERANCE, a.size / 4, b.size / 4)
    reach = heights(a)[1] + heights(b)[1]
    return separation(swept(_core(a, a), (0.0, 0.0, -reach), (0.0, 0.0, reach)), _core(b, a))[0] <= 0


def hides(cover: Instance, leaf: Instance, eye: Vector) -> bool:
    """Returns whether one solid primitive hides some of another from the eye, or has taken its place."""
    assert leaf.solid
    x, y, z = np.subtract(eye, leaf.solid.position).tolist()
    return separation(swept(_core(leaf, leaf), (0.0, 0.0, 0.0), (x, y, z)), _core(cover, leaf))[0] <= 0


def landing_height(item: Instance, others: Iterable[Instance]) -> float:
    """Returns the height of an instance's bottom after it is lowered from far above onto the others or the surface."""
    bottom, primitives = heights(item)[0], [leaf for other in others for leaf in unmarked_leaves(other)]
    lifts = (
        _lift_onto(leaf, other)
        for leaf in item.leaves()
        for other in primitives
        if leaf.solid and heights(other)[1] and _may_overlap(leaf, other) and _overlaps_from_above(leaf, other)
    )
    return max(0.0, bottom + max(lifts, default=-bottom))


def _pairs(a: Instance, b: Instance) -> Iterator[tuple[Instance, Instance]]:
    """Yields the pairs of a primitive of `a` and one of `b` that may overlap, or none if one is a part of the other."""
    ones, others = unmarked_leaves(a), unmarked_leaves(b)
    if not any(one == other for one in ones for other in others):
        yield from ((one, other) for one in ones for other in others if _may_overlap(one, other))


def _may_overlap(a: Instance, b: Instance) -> bool:
    """Returns False for footprints that are plainly apart. A centroid may lie anywhere in its shape's box."""
    return abs(a.centre - b.centre) <= math.hypot(a.width, a.height) + math.hypot(b.width, b.height)


def _up(leaf: Instance) -> float:
    """Returns the sign of z on the side of the surface where this solid primitive is."""
    assert leaf.solid
    return math.copysign(1, leaf.solid.position[2])


def _prism(corners: Array, z: float) -> Convex:
    """Returns the convex hull of these corners on the surface, and of the same corners at `z`."""
    return polytope(
        np.column_stack((np.tile(corners.real, 2), np.tile(corners.imag, 2), np.repeat((0, z), len(corners))))
    )


def _core(leaf: Instance, beside: Instance) -> Convex:
    """Returns the part of a primitive that is surely its own, in spite of errors. `beside` is a solid in its scene."""
    if not leaf.solid:
        return _prism(geometry.outline(leaf), _up(beside) * heights(leaf)[1])
    x, y, z = (max(side - CONTACT_TOLERANCE, side / 2) for side in leaf.solid.size)
    return convex_of(replace(leaf.solid, size=(x, y, z)))


def _leaf_gap(a: Instance, b: Instance) -> float:
    if not a.solid:
        return _leaf_gap(b, a) if b.solid else geometry.gap(a, b)
    body = convex_of(a.solid)
    if b.solid:
        return separation(body, convex_of(b.solid))[0]
    # A flat primitive may be hollow or have dents, so the solid is measured against its top and each of its walls.
    up, top = _up(a), heights(b)[1]
    x, y, z = body.support((0.0, 0.0, -up))
    found = up * z - body.radius - top if geometry.surface_distance(b, np.array([complex(x, y)]))[0] <= 0 else math.inf
    rims = geometry.rims(b)
    starts, ends = np.concatenate(rims), np.concatenate(list(map(polygons.next_corners, rims)))
    least = np.abs((starts + ends) / 2 - complex(*a.solid.position[:2])) - np.abs(ends - starts) / 2
    least -= math.hypot(*a.solid.size) / 2
    for wall in np.argsort(least).tolist():
        if found <= max(least[wall], 0):
            break
        found = min(found, separation(body, _prism(np.array([starts[wall], ends[wall]]), up * top))[0])
    return float(found)


def _is_above(a: Instance, b: Instance) -> bool:
    if not a.solid:
        return False
    (bottom, top), (low, high) = heights(a), heights(b)
    # Errors may have sunk `a` into `b`, so it is first lifted. The lift is too small to take a thin `a` past `b`.
    lift = min(CONTACT_TOLERANCE, (min(a.solid.size) + (min(b.solid.size) if b.solid else high)) / 4)
    if top + lift < low:
        return False
    one, other, start = _core(a, a), _core(b, a), (0.0, 0.0, _up(a) * lift)
    lands = separation(swept(one, start, (0.0, 0.0, -_up(a) * (top - min(bottom, low, 0)))), other)[0] <= 0
    return lands and separation(swept(one, start, start), other)[0] > 0


def _is_on(a: Instance, b: Instance) -> bool:
    if not a.solid:
        return not b.solid and a.layer > b.layer and geometry.surface_distance(b, np.array([a.centre]))[0] < 0
    # A ball that touches a low box overhangs it, but stands on the surface. A hull may lean without being tilted.
    stands = heights(a)[0] < min(CONTACT_TOLERANCE, heights(b)[1] - CONTACT_TOLERANCE)
    if stands and a.solid.shape != HULL and not is_tilted(a.solid):
        return False
    return _leaf_gap(a, b) <= CONTACT_TOLERANCE and _is_above(a, b)


def _lift_onto(leaf: Instance, other: Instance) -> float:
    """Returns how far a solid must be raised to rest on a primitive whose footprint overlaps its own."""
    assert leaf.solid
    lift = heights(other)[1] - heights(leaf)[0]
    if not other.solid:
        return lift
    up, body, base = _up(leaf), convex_of(leaf.solid), convex_of(other.solid)
    # Newton's method on the gap, which is convex in the height, so no step goes too far.
    for _ in range(_MAX_LOWERING_STEPS):
        distance, normal = separation(swept(body, (0.0, 0.0, up * lift), (0.0, 0.0, up * lift)), base)
        if distance < _LANDED or up * normal[2] <= 0:
            break
        lift -= distance / (up * normal[2])
    return lift
