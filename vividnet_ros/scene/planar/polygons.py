"""Geometry of closed polygons. A point is a complex number, x + iy."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The orders of the angular harmonics in a `signature`. Rotational symmetries are found up to the highest. Higher orders
# would be more sensitive to noise in an outline.
HARMONICS = np.arange(1, 7)


def next_corners(corners: Array) -> Array:
    """Returns each corner's successor along the last axis, with the first corner following the last."""
    return np.concatenate((corners[..., 1:], corners[..., :1]), axis=-1)


def cross(a: Array, b: Array) -> Array:
    """Returns the 2D cross products, which are positive where `b` points to the +y side of `a`."""
    return a.real * b.imag - a.imag * b.real


def dot(a: Array, b: Array) -> Array:
    """Returns the dot products of vectors that are given as complex numbers."""
    return a.real * b.real + a.imag * b.imag


def unit(vectors: Array) -> Array:
    """Returns the vectors scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.abs(vectors), 1e-30)


def as_pairs(points: Array) -> Array:
    """Converts (N,) complex points to the (N, 2) float32 array that OpenCV takes."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(-1, 2)


def simplified(pairs: Array, tolerance: float) -> Array:
    """Simplifies a polygon in OpenCV's form to (N,) complex corners within `tolerance` of it (Douglas-Peucker)."""
    import cv2

    return cv2.approxPolyDP(pairs, tolerance, True)[:, 0] @ np.array([1, 1j])


def area(corners: Array) -> float:
    """Returns the signed area, which is positive if the corners run from +x towards +y."""
    return float(cross(corners, next_corners(corners)).sum() / 2)


def centroid(corners: Array) -> complex:
    """Returns the centre of the polygon's area."""
    after = next_corners(corners)
    weights = cross(corners, after)
    return complex(((corners + after) * weights).sum() / (3 * weights.sum()))


def polar_moment(corners: Array) -> float:
    """Returns the integral of r² over the polygon, about the origin."""
    after = next_corners(corners)
    spread = dot(corners, corners) + dot(corners, after) + dot(after, after)
    return float((cross(corners, after) * spread).sum() / 12)


def resample(corners: Array, count: int) -> Array:
    """Returns `count` points at equal steps along the outline."""
    closed = np.concatenate((corners, corners[:1]))
    travelled = np.concatenate(([0.0], np.abs(closed[1:] - closed[:-1]).cumsum()))
    return np.interp(np.arange(count) * (travelled[-1] / count), travelled, closed)


def true_edges(corners: Array) -> Array:
    """Returns a mask of the sides that are real edges, and not slits.

    A slit is a side that the outline runs along in both directions, to reach a hole or a separate piece.
    """
    meets = corners[:, None] == next_corners(corners)
    return ~(meets & meets.T).any(axis=1)


def signed_distance(corners: Array, points: Array, edges: Array | slice = np.s_[:]) -> Array:
    """Returns the distance from each point to the outline, negative inside. `edges` picks the sides that count."""
    x, y = points.real[None], points.imag[None]
    corners = corners.astype(points.dtype).reshape(-1, *[1] * points.ndim)
    sides = np.roll(corners, -1, axis=0) - corners
    dx, dy = x - corners.real, y - corners.imag
    along = np.clip((dx * sides.real + dy * sides.imag) / np.maximum(dot(sides, sides), 1e-30), 0, 1)
    squares = (dx - along * sides.real) ** 2 + (dy - along * sides.imag) ** 2
    distance = np.sqrt(squares[edges].min(axis=0))
    # A point is inside if a ray from it along x crosses an odd number of sides.
    below = dy >= 0
    crossed = (below != np.roll(below, -1, axis=0)) & (below == (sides.real * dy > sides.imag * dx))
    return np.where(np.logical_xor.reduce(crossed[edges], axis=0), -distance, distance)


def signature(corners: Array) -> Array:
    """Returns the outline's angular harmonics about the origin, which do not depend on its scale.

    Turning the outline by t multiplies harmonic k by exp(ikt), so two signatures compare a shape
    and its orientation at once, and symmetric poses agree without being listed (4.11).
    """
    points = resample(corners, 96)
    weights = dot(points, points)
    return weights @ unit(points)[:, None] ** HARMONICS / weights.sum()
