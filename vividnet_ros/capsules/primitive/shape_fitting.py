"""Fits ellipses, rectangles and triangles to all of a frame's outlines at once, by reweighted least squares.

Each function takes (R, N) points, centred and scaled to about unit radius, and their weights. `noise` is the (R, 1)
distance at which a point starts to count as an outlier.
"""

from dataclasses import dataclass

import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Factors on the outlier distance in successive rounds. It starts loose so that a poor first fit does not reject the
# points that would correct it. Every further round would add to each frame's cost.
_ANNEALING = (2.5, 1.0)
# The number of points along a fitted outline, for testing what lies under it. It must divide among 3 and 4 sides.
_RIM_POINTS = 24
# That many points round the unit circle.
_UNIT_CIRCLE = np.exp(2j * np.pi * np.arange(_RIM_POINTS) / _RIM_POINTS)
# The directions tried for a triangle's sides. They are 7.5° apart, well within the 0.3 rad that a round can correct.
_HEADINGS = np.exp(2j * np.pi * np.arange(48) / 48)
# The four normals of an upright rectangle.
_RECTANGLE_NORMALS = 1j ** np.arange(4)
# Ridge terms for the two fits that are solved together. The first only keeps the ellipse's equations solvable. The
# second is so stiff that it allows no stretch, which gives a circle.
_RIDGES = np.array([np.diag([stiffness] * 2 + [1e-9] * 3) for stiffness in (1e-4, 1e9)])[:, None]
# The minimum angle between neighbouring sides' lines, in radians. Lines closer to parallel meet far away, at a point
# that noise decides.
_MIN_CORNER_ANGLE = np.radians(8)


@dataclass(frozen=True)
class ShapeFit:
    """One shape fitted to R outlines."""

    handles: Array  # (R, K): a polygon's corners, or an ellipse's centre and two half axes
    rim: Array  # (R, _RIM_POINTS) points along the fitted outline
    residuals: Array  # (R, N) signed distance from each point to it
    area: Array  # (R,), 0 where the fit is no such shape


def _robust_weights(residuals: Array, scale: Array) -> Array:
    """Returns Geman-McClure weights, which fall towards 0 for residuals well above `scale`."""
    return 1 / (1 + (residuals / scale) ** 2) ** 2


def ellipses(points: Array, weights: Array, noise: Array) -> tuple[ShapeFit, ShapeFit]:
    """Returns the best ellipse and the best circle for each outline, by an algebraic fit.

    The model is |z|² = Re(conj(s) z²) + Re(conj(b) z) + c, where the stretch s is 0 for a circle.
    """
    squared = points * points
    design = np.stack((squared.real, squared.imag, points.real, points.imag, np.ones(points.shape)), axis=-1)
    target = polygons.dot(points, points)
    fit_weights = np.stack((weights, weights))
    for loosening in (*_ANNEALING, 1.0):
        weighted = design.transpose(0, 2, 1) * fit_weights[..., None, :]
        solved = np.linalg.solve(weighted @ design + _RIDGES, (weighted @ target[..., None]))
        stretch, linear = solved[..., 0, :] + 1j * solved[..., 1, :], solved[..., 2, :] + 1j * solved[..., 3, :]
        # Dividing the algebraic error by its gradient approximates the distance to the curve (Sampson distance).
        slope = np.abs(2 * (points - stretch * points.conj()) - linear)
        residuals = (target - (design @ solved)[..., 0]) / (slope + 1e-9)
        fit_weights = weights * _robust_weights(residuals, 1.5 * loosening * noise)
    amount = np.minimum(np.abs(stretch), 0.999)
    centre = (linear + stretch * linear.conj()) / (2 * (1 - amount**2))
    level = np.maximum(solved[..., 4, :] + polygons.dot(linear, centre) / 2, 1e-9)
    axis = np.exp(0.5j * np.angle(stretch))
    major, minor = axis * np.sqrt(level / (1 - amount)), 1j * axis * np.sqrt(level / (1 + amount))
    area = np.pi * np.abs(major * minor) * (amount < 0.999)
    rim = centre + major * _UNIT_CIRCLE.real + minor * _UNIT_CIRCLE.imag
    stretched, circles = map(ShapeFit, np.concatenate((centre, major, minor), axis=-1), rim, residuals, area[..., 0])
    return stretched, circles


def _polygons(points: Array, normals: Array, weights: Array, noise: Array, faces: Array, square: bool) -> ShapeFit:
    """Fits convex polygons, by alternately assigning points to sides and fitting a line to each side.

    `faces` are the (R, K) starting outward normals of the sides, in order. With `square`, all sides turn together.
    """
    each = points[:, None]
    facing = polygons.dot(faces[..., None], normals[:, None])
    side = (facing == facing.max(axis=1, keepdims=True)) * (facing > 0.8) * weights[:, None]
    along = polygons.dot(faces[..., None], each)
    # A side with no points of its own stays at the region's extreme.
    anchor = 1e-3 * (along == along.max(axis=2, keepdims=True))
    fit_weights = side + anchor
    for loosening in (*_ANNEALING, 0.0):
        total = fit_weights.sum(axis=2)
        middle = (fit_weights * each).sum(axis=2) / total
        scatter = (fit_weights * (each - middle[..., None]) ** 2).sum(axis=2) * faces.conj() ** 2
        turn = np.angle(1e-3 - (scatter.sum(axis=1, keepdims=True) if square else scatter)) / 2
        faces = faces * np.exp(1j * turn.clip(-0.3, 0.3))
        offsets = polygons.dot(faces, middle)
        distances = polygons.dot(faces[..., None], each) - offsets[..., None]
        residuals = distances.max(axis=1)
        if loosening:
            nearest = (distances == residuals[:, None]) * (facing > 0.7)
            fit_weights = nearest * (weights * _robust_weights(residuals, 1.5 * loosening * noise))[:, None] + anchor
    # The corners are where neighbouring lines meet. A degenerate polygon gets an area of 0.
    after = polygons.next_corners(faces)
    sines = polygons.cross(faces, after)
    proper = (sines > np.sin(_MIN_CORNER_ANGLE)).all(axis=1)
    corners = 1j * (polygons.next_corners(offsets) * faces - offsets * after) / np.where(proper[:, None], sines, 1)
    sides = polygons.next_corners(corners) - corners
    steps = np.arange(_RIM_POINTS // faces.shape[1]) + 0.5
    rim = (corners[..., None] + sides[..., None] * (steps / len(steps))).reshape(len(points), -1)
    proper &= (polygons.cross(after, sides) > 1e-3).all(axis=1)
    return ShapeFit(corners, rim, residuals, polygons.cross(corners, sides).sum(axis=1) / 2 * proper)


def rectangles(points: Array, normals: Array, weights: Array, noise: Array) -> ShapeFit:
    """Returns the best rectangle for each outline, starting from the mean direction of its normals modulo 90°."""
    squared = normals * normals
    heading = np.exp(0.25j * np.angle((weights * squared * squared).sum(axis=1, keepdims=True)))
    return _polygons(points, normals, weights, noise, heading * _RECTANGLE_NORMALS, square=True)


def triangles(points: Array, normals: Array, weights: Array, noise: Array) -> ShapeFit:
    """Returns the best triangle for each outline, starting from the three commonest directions of its normals."""
    closeness = np.maximum(polygons.dot(_HEADINGS[:, None], normals[:, None]) - 0.96, 0)
    density = (closeness @ np.maximum(weights, 0.3)[..., None])[..., 0]
    faces = []
    for _ in range(3):
        faces.append(_HEADINGS[density.argmax(axis=1)])
        density[polygons.dot(faces[-1][:, None], _HEADINGS) > 0.75] = -1
    ordered = np.exp(1j * np.sort(np.angle(np.stack(faces, axis=1)), axis=1))
    return _polygons(points, normals, weights, noise, ordered, square=False)
