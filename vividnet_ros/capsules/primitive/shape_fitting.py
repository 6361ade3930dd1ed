"""Robust fits of ellipses, rectangles and triangles to all of a frame's outlines at once.

Each takes (R, N) points, centred and scaled to about unit radius, with their weights and the (R, 1)
distance at which a point starts to count as an outlier.
"""

from dataclasses import dataclass

import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The outlier distance shrinks over the rounds, so that a poor start is not trapped by its own mistakes.
_ANNEALING = (2.5, 1.0)
_RIM_POINTS = 24
_RING = np.exp(2j * np.pi * np.arange(_RIM_POINTS) / _RIM_POINTS)
_HEADINGS = np.exp(2j * np.pi * np.arange(48) / 48)
_QUARTERS = 1j ** np.arange(4)
# The second of these allows no stretch.
_RIDGES = np.array([np.diag([stiffness] * 2 + [1e-9] * 3) for stiffness in (1e-4, 1e9)])[:, None]
_SHARPEST_CORNER = np.radians(8)


@dataclass(frozen=True)
class ShapeFit:
    """One shape fitted to R outlines."""

    handles: Array  # (R, K): a polygon's corners, or an ellipse's centre and two half axes
    rim: Array  # (R, _RIM_POINTS) points along the fitted outline
    residuals: Array  # (R, N) signed distance from each point to it
    area: Array  # (R,), 0 where the fit is no such shape


def _robust(residuals: Array, scale: Array) -> Array:
    return 1 / (1 + (residuals / scale) ** 2) ** 2


def ellipses(points: Array, weights: Array, noise: Array) -> tuple[ShapeFit, ShapeFit]:
    """The best ellipses and the best circles: |z|² = Re(conj(s) z²) + Re(conj(b) z) + c, where s is the stretch."""
    squared = points * points
    design = np.stack((squared.real, squared.imag, points.real, points.imag, np.ones(points.shape)), axis=-1)
    target = polygons.dot(points, points)
    trust = np.stack((weights, weights))
    for loosening in (*_ANNEALING, 1.0):
        weighted = design.transpose(0, 2, 1) * trust[..., None, :]
        solved = np.linalg.solve(weighted @ design + _RIDGES, (weighted @ target[..., None]))
        stretch, linear = solved[..., 0, :] + 1j * solved[..., 1, :], solved[..., 2, :] + 1j * solved[..., 3, :]
        slope = np.abs(2 * (points - stretch * points.conj()) - linear)
        residuals = (target - (design @ solved)[..., 0]) / (slope + 1e-9)
        trust = weights * _robust(residuals, 1.5 * loosening * noise)
    amount = np.minimum(np.abs(stretch), 0.999)
    centre = (linear + stretch * linear.conj()) / (2 * (1 - amount**2))
    level = np.maximum(solved[..., 4, :] + polygons.dot(linear, centre) / 2, 1e-9)
    axis = np.exp(0.5j * np.angle(stretch))
    major, minor = axis * np.sqrt(level / (1 - amount)), 1j * axis * np.sqrt(level / (1 + amount))
    area = np.pi * np.abs(major * minor) * (amount < 0.999)
    rim = centre + major * _RING.real + minor * _RING.imag
    stretched, circles = map(ShapeFit, np.concatenate((centre, major, minor), axis=-1), rim, residuals, area[..., 0])
    return stretched, circles


def _polygons(points: Array, normals: Array, weights: Array, noise: Array, faces: Array, square: bool) -> ShapeFit:
    """Fits convex polygons, starting from the (R, K) outward normals `faces` of their sides, in order."""
    each = points[:, None]
    facing = polygons.dot(faces[..., None], normals[:, None])
    side = (facing == facing.max(axis=1, keepdims=True)) * (facing > 0.8) * weights[:, None]
    along = polygons.dot(faces[..., None], each)
    # A side with no points of its own stays at the region's extreme.
    anchor = 1e-3 * (along == along.max(axis=2, keepdims=True))
    trust = side + anchor
    for loosening in (*_ANNEALING, 0.0):
        total = trust.sum(axis=2)
        middle = (trust * each).sum(axis=2) / total
        scatter = (trust * (each - middle[..., None]) ** 2).sum(axis=2) * faces.conj() ** 2
        turn = np.angle(1e-3 - (scatter.sum(axis=1, keepdims=True) if square else scatter)) / 2
        faces = faces * np.exp(1j * turn.clip(-0.3, 0.3))
        offsets = polygons.dot(faces, middle)
        distances = polygons.dot(faces[..., None], each) - offsets[..., None]
        residuals = distances.max(axis=1)
        if loosening:
            nearest = (distances == residuals[:, None]) * (facing > 0.7)
            trust = nearest * (weights * _robust(residuals, 1.5 * loosening * noise))[:, None] + anchor
    after = polygons.following(faces)
    sines = polygons.cross(faces, after)
    proper = (sines > np.sin(_SHARPEST_CORNER)).all(axis=1)
    corners = 1j * (polygons.following(offsets) * faces - offsets * after) / np.where(proper[:, None], sines, 1)
    sides = polygons.following(corners) - corners
    steps = np.arange(_RIM_POINTS // faces.shape[1]) + 0.5
    rim = (corners[..., None] + sides[..., None] * (steps / len(steps))).reshape(len(points), -1)
    proper &= (polygons.cross(after, sides) > 1e-3).all(axis=1)
    return ShapeFit(corners, rim, residuals, polygons.cross(corners, sides).sum(axis=1) / 2 * proper)


def rectangles(points: Array, normals: Array, weights: Array, noise: Array) -> ShapeFit:
    squared = normals * normals
    heading = np.exp(0.25j * np.angle((weights * squared * squared).sum(axis=1, keepdims=True)))
    return _polygons(points, normals, weights, noise, heading * _QUARTERS, square=True)


def triangles(points: Array, normals: Array, weights: Array, noise: Array) -> ShapeFit:
    """The three commonest directions of the outline's normals start the sides."""
    closeness = np.maximum(polygons.dot(_HEADINGS[:, None], normals[:, None]) - 0.96, 0)
    density = (closeness @ np.maximum(weights, 0.3)[..., None])[..., 0]
    faces = []
    for _ in range(3):
        faces.append(_HEADINGS[density.argmax(axis=1)])
        density[polygons.dot(faces[-1][:, None], _HEADINGS) > 0.75] = -1
    ordered = np.exp(1j * np.sort(np.angle(np.stack(faces, axis=1)), axis=1))
    return _polygons(points, normals, weights, noise, ordered, square=False)
