"""The encoders of the box, the cylinder and the sphere, which fit each to an object's points and its silhouette."""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from vividnet_ros.capsules.solids.segment import Bounds, Segment
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, SPHERE
from vividnet_ros.scene.spatial.footprint import Z_AXIS

# An axis within this angle of the vertical, or of the level, is taken to be exactly so. Most things stand or lie flat.
_SNAP = math.radians(4)
# A point lies on a flat face if its normal is within this angle of the face's.
_ON_FACE = math.radians(20)
# The same for a cylinder, as the square of the sine.
_RIM = math.sin(_ON_FACE) ** 2
# A face is seen if it has this many points.
_MIN_FACE_POINTS = 8
# An extent leaves out this share of the silhouette's points at each end, since a few belong to the neighbours.
_STRAY_SHARE = 0.015
# The points within this many pixels of an extent lie along one edge.
_EDGE_PIXELS = 1.5
# A round shape is refused if its radius is over this many times the points' spread, since the surface is then flat.
_MAX_RADIUS = 1.5
# Its fit ends with a step under this share of the radius, since the next would be far smaller.
_SETTLED = 0.02


def boxes(segment: Segment) -> Iterator[Bounds]:
    """Yields an upright box, and a tilted one if the object's largest face is neither level nor vertical."""
    yield _box_about(Z_AXIS, segment)
    normal = _commonest(segment.normals)
    if math.sin(_SNAP) < abs(normal[2]) < math.cos(_SNAP):
        yield _box_about(normal, segment)
    elif abs(normal[2]) < 0.5 and not (tilted := _box_about(_snapped(normal), segment)).upright:
        yield tilted


def cylinders(segment: Segment) -> Iterator[Bounds]:
    """Yields an upright cylinder, and one about the axis that the normals show."""
    if upright := _cylinder_about(Z_AXIS, segment):
        yield upright
    normals = segment.normals
    axes = np.vstack((np.linalg.eigh(normals.T @ normals)[1].T, _commonest(normals)))
    # On the side and on the ends, a normal is either across the axis or along it. Others lie on the rim.
    along = (normals @ axes.T) ** 2
    axis = axes[np.minimum(np.minimum(along, 1 - along), _RIM).sum(axis=0).argmin()]
    for _ in range(3):
        along = (normals @ axis) ** 2
        axis = np.linalg.eigh(normals.T * (1.0 * (along > 1 - _RIM) - (along < _RIM)) @ normals)[1][:, -1]
    if abs(axis[2]) < math.cos(_SNAP) and (tilted := _cylinder_about(_snapped(axis), segment)):
        yield tilted


def spheres(segment: Segment) -> Iterator[Bounds]:
    """Yields the sphere through the points, unless they are flat."""
    if ball := _round_fit(segment.points, segment.normals):
        centre, radius = ball
        yield Bounds(SPHERE, np.eye(3), centre + np.array([[-radius], [radius]]), seen=np.ones((2, 3), bool))


# Each regular shape's encoder, which yields its hypotheses.
ENCODERS: dict[str, Callable[[Segment], Iterator[Bounds]]] = {BOX: boxes, CYLINDER: cylinders, SPHERE: spheres}


def _snapped(axis: Array) -> Array:
    """Returns a unit vector pointing upwards, made exactly vertical or level if it nearly is."""
    if abs(axis[2]) > math.cos(_SNAP):
        return Z_AXIS
    if abs(axis[2]) < math.sin(_SNAP):
        return np.array([axis[0], axis[1], 0]) / math.hypot(*axis[:2])
    return axis * math.copysign(1, axis[2])


def _commonest(normals: Array) -> Array:
    """Returns the normal of the largest flat face."""
    tried = normals[:: len(normals) // 24 + 1]
    alike = tried @ normals.T > math.cos(_ON_FACE / 2)
    mean = alike[alike.sum(axis=1).argmax()] @ normals
    return mean / np.linalg.norm(mean)


def _axes_about(axis: Array, angle: float = 0.0) -> Array:
    """Returns axes whose z is `axis`. At an angle of 0 their x is level."""
    (a, b, c), level = axis.tolist(), math.hypot(*axis[:2])
    x, y = (-b / level, a / level) if level > 1e-9 else (1.0, 0.0)
    cosine, sine = math.cos(angle), math.sin(angle)
    turn = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
    return np.array([[x, -c * y, a], [y, c * x, b], [0, a * y - b * x, c]]) @ turn


def _box_about(axis: Array, segment: Segment) -> Bounds:
    """Fits a box that has this axis. Its heading comes from the normals of its sides, or else from its outline."""
    start = _axes_about(axis)
    normals = segment.normals @ start
    sides = normals[np.abs(normals[:, 2]) < math.sin(_ON_FACE), :2] @ np.array([1, 1j])
    flat = (segment.silhouette @ start[:, :2]).astype(np.float32)
    angle = math.radians(cv2.minAreaRect(flat - flat[0])[2])
    if len(sides) > 0.15 * len(normals):
        for _ in range(2):
            heading = (sides**4).sum()
            sides = sides[(sides**4 * heading.conjugate()).real >= abs(heading) * math.cos(3 * _ON_FACE)]
            if not len(sides):
                break
            angle = float(np.angle((sides**4).sum())) / 4
    axes = _axes_about(axis, angle)
    # Its own z is whichever axis is nearest to the vertical.
    top = int(np.abs(axes[2]).argmax())
    axes = np.roll(axes, 2 - top, axis=1) * (1 if axes[2, top] > 0 else np.array([1, -1, -1]))
    if axes[2, 2] > math.cos(_SNAP):
        axes = _axes_about(Z_AXIS, math.atan2(axes[1, 0], axes[0, 0]))
    return Bounds(BOX, axes, *_faces(axes, segment))


def _faces(axes: Array, segment: Segment) -> tuple[Array, Array, Array]:
    """Returns the faces along these axes, their sigmas, and which were seen. The others lie on the silhouette."""
    own, points, normals = axes.T @ segment.silhouette.T, axes.T @ segment.points.T, axes.T @ segment.normals.T
    stray = int(_STRAY_SHARE * own.shape[1])
    faces = np.partition(own, (stray, -1 - stray), axis=1)[:, (stray, -1 - stray)].T
    # The points along an edge scatter about it, and mean shift finds their middle. That is half a pixel inside.
    for _ in range(3):
        near = np.abs(own - faces[..., None]) <= _EDGE_PIXELS * segment.pixel
        faces = (near * own).sum(axis=2) / near.sum(axis=2)
    faces += np.array([[-0.5], [0.5]]) * segment.pixel
    seen = np.zeros((2, 3), bool)
    for side, sign in enumerate((-1, 1)):
        facing = sign * normals > math.cos(_ON_FACE)
        facing &= np.abs(points - faces[side, :, None]) < 4 * (segment.noise + segment.pixel)
        for axis in np.flatnonzero(facing.sum(axis=1) >= _MIN_FACE_POINTS):
            faces[side, axis], seen[side, axis] = points[axis, facing[axis]].mean(), True
    faces[1] = np.maximum(faces[1], faces[0] + segment.pixel)
    return faces, np.zeros((2, 3)), seen


def _cylinder_about(axis: Array, segment: Segment) -> Bounds | None:
    """Fits a cylinder that has this axis, to its side or else to the outline of its end."""
    axes = _axes_about(axis)
    faces, sigmas, seen = _faces(axes, segment)
    normals = segment.normals @ axes
    side = np.abs(normals[:, 2]) < math.sin(_ON_FACE)
    if side.mean() > 0.25:
        circle = _round_fit(segment.points[side] @ axes[:, :2], normals[side, :2])
    else:
        flat = segment.silhouette @ axes[:, :2]
        rim = cv2.convexHull((flat - flat[0]).astype(np.float32)).reshape(-1, 2) + flat[0]
        outwards = rim - faces[:, :2].mean(axis=0)
        circle = _round_fit(rim, outwards / (np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-9))
    if not circle:
        return None
    faces[:, :2], seen[:, :2] = circle[0] + np.array([[-circle[1]], [circle[1]]]), True
    return Bounds(CYLINDER, axes, faces, sigmas, seen)


def _round_fit(points: Array, normals: Array) -> tuple[Array, float] | None:
    """Returns the centre and radius of a circle or sphere, or None if the points do not bulge outwards.

    The normals give a first guess, and robust Gauss-Newton steps on the points refine it.
    """
    middle, mean_normal = points.mean(axis=0), normals.mean(axis=0)
    spread, turning = points - middle, normals - mean_normal
    radius, limit = (spread * turning).sum() / ((turning**2).sum() + 1e-9), _MAX_RADIUS * np.ptp(points, axis=0).max()
    centre = middle - radius * mean_normal
    for _ in range(4):
        if not 0 < radius < limit:
            return None
        distances = np.linalg.norm(points - centre, axis=1) + 1e-9
        errors, slopes = (
            distances - radius,
            np.column_stack(((points - centre) / distances[:, None], np.ones(len(points)))),
        )
        weighted = slopes.T / (1 + (errors / (2 * np.abs(errors).mean() + 1e-6)) ** 2)
        step = np.linalg.solve(weighted @ slopes + 1e-6 * np.eye(len(centre) + 1), weighted @ errors)
        centre, radius = centre + step[:-1], radius + step[-1]
        if np.abs(step).max() < _SETTLED * radius:
            break
    return (centre, float(radius)) if 0 < radius < limit else None
