"""Cuts primitives into convex pieces, which is the form in which a physics engine takes them."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SPHERE, Solid, Vector
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import planes_of

# A vessel's wall is cut into this many sectors, and a hull's also into this many bands. A round wall then lies within
# 3.5% of its radius.
_SECTORS, _BANDS = 12, 3
# A hull's face is its opening if its normal has at least this part along the opening's direction.
_OPENING = 0.7
# A wall is at most this share of the vessel's shortest side.
_MAX_WALL = 0.45
# A flat primitive's outline is simplified to within this share of its size, and a ring has at most this many sides.
_OUTLINE_TOLERANCE, _RING_SIDES = 0.01, 16
_ORIGIN, _UNTURNED = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)


def pieces_of(leaf: Instance, up: float) -> list[Solid]:
    """Returns a solid primitive itself or, if it has a `stroke`, its floor and the pieces of its wall.

    A vessel opens along its own z. `up` is the sign of z above the surface.
    """
    assert leaf.solid
    solid = leaf.solid
    if not leaf.stroke or solid.shape == SPHERE:
        return [solid]
    axes = matrix_of(solid.orientation)
    return [
        replace(piece, position=_vector(axes @ piece.position + solid.position), orientation=solid.orientation)
        for piece in _vessel(_bare(solid), leaf.stroke, up)
    ]


def prisms_of(leaf: Instance, low: float, high: float) -> list[Solid]:
    """Returns the pieces of a flat primitive that reaches from one z to another."""
    from scipy.spatial import Delaunay

    outer, inner = geometry.outline(leaf), geometry.inner_outline(leaf)
    if inner is not None:
        outer, inner = (rim[:: math.ceil(len(rim) / _RING_SIDES)] for rim in (outer, inner))
        faces = np.column_stack((outer, polygons.next_corners(outer), polygons.next_corners(inner), inner))
    elif leaf.symmetry == 0:
        return [Solid(CYLINDER, (leaf.x, leaf.y, (low + high) / 2), _UNTURNED, (leaf.size, leaf.size, abs(high - low)))]
    elif _is_convex(outer):
        faces = outer[None]
    else:
        scaled = polygons.as_pairs((outer - leaf.centre) / leaf.size)
        corners = leaf.centre + leaf.size * polygons.simplified(scaled, _OUTLINE_TOLERANCE).astype(complex)
        # Further points along the sides keep the triangles from cutting across a dent.
        corners = np.append(corners, polygons.resample(corners, 2 * len(corners))[1:])
        faces = corners[Delaunay(np.column_stack((corners.real, corners.imag))).simplices]
        areas = np.abs(polygons.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0]))
        faces = faces[(polygons.signed_distance(outer, faces.mean(axis=1)) < 0) & (areas > 1e-3 * leaf.size**2)]
    return [prism(face, low, high) for face in faces]


def prism(corners: Array, low: float, high: float) -> Solid:
    """Returns the hull over a convex outline's complex corners, from one z to another."""
    return _hull(_at_heights(np.array([corners, corners]), (low, high)))


def volume_of(leaf: Instance) -> float:
    """Returns the volume of a solid primitive's material."""
    return sum(map(convex_volume, pieces_of(leaf, math.copysign(1, leaf.solid.position[2] if leaf.solid else 1))))


def convex_volume(solid: Solid) -> float:
    """Returns the volume that a solid encloses."""
    share = {BOX: 1.0, CYLINDER: math.pi / 4, SPHERE: math.pi / 6}.get(solid.shape) or _hull_share(solid.vertices)
    return share * math.prod(solid.size)


@lru_cache(maxsize=1024)
def _hull_share(vertices: tuple[Vector, ...]) -> float:
    from scipy.spatial import ConvexHull

    return float(ConvexHull(vertices).volume)


def _bare(solid: Solid) -> Solid:
    return Solid(solid.shape, _ORIGIN, _UNTURNED, solid.size, vertices=solid.vertices)


@lru_cache(maxsize=64)
def _vessel(solid: Solid, wall: float, up: float) -> list[Solid]:
    """Returns the floor and the wall's pieces of an unturned solid at the origin."""
    (width, length, height), wall = solid.size, min(wall, _MAX_WALL * min(solid.size))
    levels = up * np.append(
        -height / 2, np.linspace(wall - height / 2, height / 2, 2 + (_BANDS - 1) * (solid.shape == HULL))
    )
    directions = np.exp(2j * np.pi * np.arange(_SECTORS) / _SECTORS)
    if solid.shape == HULL:
        outer, inner = (_rings(solid, levels, directions, inset, up) for inset in (0.0, wall))
    else:
        unit = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) if solid.shape == BOX else directions
        outer, inner = (
            np.tile(unit.real * (width / 2 - inset) + 1j * unit.imag * (length / 2 - inset), (len(levels), 1))
            for inset in (0.0, wall)
        )
    pieces = [_hull(_at_heights(outer[:2], levels[:2]))]
    for band in range(1, len(levels) - 1):
        rows = slice(band, band + 2)
        for sector in range(count := outer.shape[1]):
            sides = [sector, (sector + 1) % count]
            pieces.append(_hull(_at_heights(np.hstack((outer[rows, sides], inner[rows, sides])), levels[rows])))
    return pieces


def _rings(hull: Solid, levels: Array, directions: Array, inset: float, up: float) -> Array:
    """Returns the (levels, directions) points, as x + iy, that lie `inset` within a hull's sides.

    The top and the bottom are left out, since either may be slightly tilted.
    """
    normals, offsets = planes_of(hull)
    sides = (up * normals[:, 2] < _OPENING) & (np.abs(normals[:, 2]) < 0.97)
    normals, offsets = normals[sides], offsets[sides]
    outward = np.column_stack((directions.real, directions.imag)) @ normals[:, :2].T
    room = offsets - inset - np.outer(levels, normals[:, 2])
    radii = np.where(outward > 1e-6, room[:, None] / np.maximum(outward, 1e-6), np.inf).min(axis=2, initial=np.inf)
    widest = np.abs(directions.real * hull.size[0] + 1j * directions.imag * hull.size[1]) / math.sqrt(2)
    return directions * radii.clip(widest * (0.02 if inset else 0.1), np.maximum(widest - inset, 0.03 * widest))


def _at_heights(rings: Array, heights: Array | tuple[float, float]) -> Array:
    """Returns the (N, 3) points of rows of x + iy, each row at its own z."""
    return np.column_stack((rings.real.ravel(), rings.imag.ravel(), np.repeat(heights, rings.shape[1])))


def _hull(points: Array) -> Solid:
    low, high = points.min(axis=0), points.max(axis=0)
    vertices = tuple(map(_vector, (points - (low + high) / 2) / (high - low)))
    return Solid(HULL, _vector((low + high) / 2), _UNTURNED, _vector(high - low), vertices=vertices)


def _is_convex(corners: Array) -> bool:
    sides = polygons.next_corners(corners) - corners
    return bool((polygons.cross(sides, polygons.next_corners(sides)) >= -1e-9 * np.abs(sides).max() ** 2).all())


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
