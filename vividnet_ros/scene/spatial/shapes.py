"""The decoders of the four solid primitives: a signed distance field, a ray's entry and a mesh for each."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SPHERE, Solid, Vector
from vividnet_ros.scene.spatial.rotations import matrix_of

# The corners of a round shape's mesh around its axis. Its sides then lie within 0.5% of the radius.
_ROUND_CORNERS = 32
# The corners of a box of size 1.
UNIT_BOX = np.array(list(product((-0.5, 0.5), repeat=3)))
_RING = np.exp(2j * np.pi * np.arange(_ROUND_CORNERS) / _ROUND_CORNERS) / 2
_LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, _ROUND_CORNERS // 2 + 1)[1:-1]
# The vertices of each regular shape's mesh, at size 1.
_UNIT_VERTICES: dict[str, tuple[Vector, ...]] = {
    BOX: tuple(map(tuple, UNIT_BOX.tolist())),
    CYLINDER: tuple((point.real, point.imag, z) for z in (-0.5, 0.5) for point in _RING.tolist()),
    SPHERE: (
        (0.0, 0.0, -0.5),
        *((p.real, p.imag, float(np.sin(angle)) / 2) for angle in _LATITUDES for p in (_RING * np.cos(angle)).tolist()),
        (0.0, 0.0, 0.5),
    ),
}


class Mesh(NamedTuple):
    """A convex surface: (V, 3) vertices, and (F, 3) triangles that run anticlockwise as seen from outside."""

    vertices: Array
    triangles: Array


def to_own(solid: Solid, points: Array) -> Array:
    """Converts (…, 3) points from the observation's frame to the solid's own."""
    return (points - solid.position) @ matrix_of(solid.orientation)


def vertices_of(solid: Solid) -> Array:
    """Returns the (V, 3) vertices of the solid's mesh, in the observation's frame."""
    own = _as_array(solid.vertices if solid.shape == HULL else _UNIT_VERTICES[solid.shape]) * solid.size
    return own @ matrix_of(solid.orientation).T + solid.position


def mesh_of(solid: Solid) -> Mesh:
    """Returns the solid's surface, in the observation's frame."""
    return Mesh(vertices_of(solid), _faces(solid.vertices if solid.shape == HULL else _UNIT_VERTICES[solid.shape])[0])


def extent_along(solid: Solid, direction: Array) -> tuple[float, float]:
    """Returns the least and the greatest product of any of the solid's points with a unit vector."""
    if solid.shape == HULL:
        along = vertices_of(solid) @ direction
        return float(along.min()), float(along.max())
    x, y, z = np.abs(direction @ matrix_of(solid.orientation)) * solid.size / 2
    reach = {BOX: x + y + z, CYLINDER: np.hypot(x, y) + z, SPHERE: solid.size[0] / 2}[solid.shape]
    middle = direction @ solid.position
    return float(middle - reach), float(middle + reach)


def signed_distance(solid: Solid, points: Array) -> Array:
    """Returns the distance from each of (…, 3) points to the solid's surface, negative inside.

    Outside a hull's edges and corners it is a lower bound.
    """
    own, half = to_own(solid, points), np.array(solid.size) / 2
    if solid.shape == SPHERE:
        return np.linalg.norm(own, axis=-1) - half[0]
    if solid.shape == HULL:
        normals, offsets = planes_of(solid)
        return (own @ normals.T - offsets).max(axis=-1)
    if solid.shape == CYLINDER:
        own, half = np.stack((np.hypot(own[..., 0], own[..., 1]), own[..., 2]), axis=-1), half[1:]
    beyond = np.abs(own) - half
    return np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(axis=-1), 0)


def ray_entries(solid: Solid, origin: Array, directions: Array) -> tuple[Array, Array]:
    """Casts (N, 3) rays from one point outside the solid.

    Returns the multiple of each direction at which it enters, or infinity if it misses, and the (N, 3) normals there.
    """
    axes, start = matrix_of(solid.orientation), to_own(solid, origin)
    own, (normals, offsets) = directions @ axes, planes_of(solid)
    near, far, facing = np.full(len(own), -np.inf), np.full(len(own), np.inf), np.zeros_like(own)
    with np.errstate(divide="ignore", invalid="ignore"):
        if solid.shape in (CYLINDER, SPHERE):
            round_axes = np.array([1.0, 1.0, solid.shape == SPHERE])
            a, b = np.maximum(own**2 @ round_axes, 1e-18), own @ (start * round_axes)
            root = np.sqrt(b * b - a * (start**2 @ round_axes - solid.size[0] ** 2 / 4))
            near, far = (-b - root) / a, (-b + root) / a
            facing = (start + near[:, None] * own) * round_axes / (solid.size[0] / 2)
        for normal, offset in zip(normals, offsets, strict=True):
            slope = own @ normal
            crossing = (offset - start @ normal) / slope
            later = (slope < 0) & (crossing > near)
            near[later], facing[later] = crossing[later], normal
            far = np.where(slope >= 0, np.minimum(far, crossing), far)
        hit = (near <= far) & (near > 0)
    return np.where(hit, near, np.inf), np.where(hit[:, None], facing, 0) @ axes.T


def planes_of(solid: Solid) -> tuple[Array, Array]:
    """Returns the outward unit normals of the solid's flat faces in its own frame, and their offsets along those."""
    if solid.shape == HULL:
        equations = _faces(solid.vertices)[1]
        normals = equations[:, :3] / solid.size
        lengths = np.linalg.norm(normals, axis=1)
        return normals / lengths[:, None], -equations[:, 3] / lengths
    axes = np.eye(3)[{BOX: 0, CYLINDER: 2, SPHERE: 3}[solid.shape] :]
    return np.concatenate((axes, -axes)), np.tile(axes @ solid.size / 2, 2)


@lru_cache(maxsize=256)
def _as_array(vertices: tuple[Vector, ...]) -> Array:
    return np.array(vertices)


@lru_cache(maxsize=256)
def _faces(vertices: tuple[Vector, ...]) -> tuple[Array, Array]:
    """Returns the (F, 3) triangles of the vertices' convex hull, and the (F, 4) equations of their planes."""
    from scipy.spatial import ConvexHull

    points = _as_array(vertices)
    hull = ConvexHull(points)
    a, b, c = points[hull.simplices.T]
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
    return np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices), hull.equations
