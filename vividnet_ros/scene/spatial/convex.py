"""The distance between two convex bodies, by the Gilbert-Johnson-Keerthi algorithm (GJK).

A pair takes only a few rounds on single points, for which plain floats are quicker than NumPy.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import CYLINDER, SPHERE, Solid, Vector
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import vertices_of

# A distance is found to within this length, which in metres is far below what any camera or gripper can tell.
_PRECISION = 1e-9
# The most rounds of the search. Flat faces take about five, and a cylinder's curved side about twenty.
_MAX_ROUNDS = 100


class Convex(NamedTuple):
    """All points within `radius` of a convex set. `support` returns the set's furthest point in a direction."""

    support: Callable[[Vector], Vector]
    radius: float = 0.0


def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


def polytope(points: Array) -> Convex:
    """Returns the convex hull of (N, 3) points."""
    listed = list(map(tuple, points.tolist()))
    return Convex(lambda direction: listed[np.dot(points, direction).argmax()])


def convex_of(solid: Solid) -> Convex:
    """Returns the solid's exact shape, so that a cylinder and a sphere are round and not meshes."""
    if solid.shape == SPHERE:
        return Convex(lambda _: solid.position, solid.size[0] / 2)
    if solid.shape != CYLINDER:
        return polytope(vertices_of(solid))
    x_axis, y_axis, z_axis = matrix_of(solid.orientation).T.tolist()

    def support(direction: Vector) -> Vector:
        x, y = _dot(direction, x_axis), _dot(direction, y_axis)
        scale = solid.size[0] / 2 / (math.hypot(x, y) or 1.0)
        end = _plus(solid.position, math.copysign(solid.size[2] / 2, _dot(direction, z_axis)), z_axis)
        return _plus(_plus(end, x * scale, x_axis), y * scale, y_axis)

    return Convex(support)


def swept(body: Convex, start: Vector, end: Vector) -> Convex:
    """Returns the space that the body passes through as its offset goes straight from `start` to `end`."""
    way = _plus(end, -1, start)
    return Convex(
        lambda towards: _plus(body.support(towards), 1, end if _dot(towards, way) > 0 else start), body.radius
    )


def separation(a: Convex, b: Convex) -> tuple[float, Vector]:
    """Returns the gap between two bodies, and the unit vector along it from `b` to `a`.

    Where they overlap, the gap is 0 or less and the vector may be zero.
    """

    def furthest_against(direction: Vector) -> Vector:
        """Returns the point of the Minkowski difference, a - b, that lies furthest against the direction."""
        return _plus(a.support((-direction[0], -direction[1], -direction[2])), -1, b.support(direction))

    nearest = furthest_against((0.0, 0.0, 1.0))
    simplex: Sequence[Vector] = (nearest,)
    for _ in range(_MAX_ROUNDS):
        if (length := math.hypot(*nearest)) <= _PRECISION:
            return 0.0 - a.radius - b.radius, (0.0, 0.0, 0.0)
        new = furthest_against(nearest)
        if length - _dot(new, nearest) / length <= _PRECISION:
            break
        closer, simplex = _nearest_on(simplex, new)
        if math.hypot(*closer) >= length:
            break
        nearest = closer
    return length - a.radius - b.radius, _plus((0.0, 0.0, 0.0), 1 / length, nearest)


def _nearest_on(simplex: Sequence[Vector], new: Vector) -> tuple[Vector, Sequence[Vector]]:
    """Returns the point nearest to the origin on the simplex with a new corner, and the corners of its face there."""
    best, corners = new, tuple[Vector, ...]((new,))
    for count in range(1, len(simplex) + 1):
        for others in combinations(simplex, count):
            point = _projection(new, [_plus(other, -1, new) for other in others])
            if point and _dot(point, point) < _dot(best, best):
                best, corners = point, (new, *others)
    return best, corners


def _projection(corner: Vector, edges: Sequence[Vector]) -> Vector | None:
    """Returns the origin's projection on the simplex with these one to three edges, or None if it falls outside."""
    if len(edges) == 1:
        (u,) = edges
        weights, total = [-_dot(corner, u)], _dot(u, u)
        return _plus(corner, weights[0] / total, u) if 0 < weights[0] < total else None
    u, v, w = edges if len(edges) == 3 else (*edges, _cross(*edges))
    # Cramer's rule gives the origin in the axes u, v and w. For a triangle, w is its normal.
    normals = _cross(v, w), _cross(w, u), _cross(u, v)
    if not (total := _dot(w, normals[2])):
        return None
    weights = [-_dot(corner, normal) / total for normal in normals]
    if min(weights[: len(edges)]) < 0 or sum(weights[: len(edges)]) > 1:
        return None
    return (0.0, 0.0, 0.0) if len(edges) == 3 else _plus((0.0, 0.0, 0.0), -weights[2], w)
