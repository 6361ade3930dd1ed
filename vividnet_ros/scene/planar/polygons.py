"""Geometry of closed polygons. A point is a complex number, x + iy."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

HARMONICS = np.arange(1, 7)


def following(corners: Array) -> Array:
    """Each corner's successor along the last axis."""
    return np.concatenate((corners[..., 1:], corners[..., :1]), axis=-1)


def cross(a: Array, b: Array) -> Array:
    return a.real * b.imag - a.imag * b.real


def dot(a: Array, b: Array) -> Array:
    return a.real * b.real + a.imag * b.imag


def unit(vectors: Array) -> Array:
    """Directions of the vectors; a zero vector stays zero."""
    return vectors / np.maximum(np.abs(vectors), 1e-30)


def as_pairs(points: Array) -> Array:
    """(N,) complex as the (N, 2) float32 that OpenCV takes."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(-1, 2)


def simplified(pairs: Array, tolerance: float) -> Array:
    """(N,) complex corners within this distance of a polygon in OpenCV's form."""
    return cv2.approxPolyDP(pairs, tolerance, True)[:, 0] @ np.array([1, 1j])


def area(corners: Array) -> float:
    """Positive where the corners run from +x towards +y."""
    return float(cross(corners, following(corners)).sum() / 2)


def centroid(corners: Array) -> complex:
    after = following(corners)
    weights = cross(corners, after)
    return complex(((corners + after) * weights).sum() / (3 * weights.sum()))


def polar_moment(corners: Array) -> float:
    """The integral of r² over the polygon, about the origin."""
    after = following(corners)
    spread = dot(corners, corners) + dot(corners, after) + dot(after, after)
    return float((cross(corners, after) * spread).sum() / 12)


def resample(corners: Array, count: int) -> Array:
    """`count` points at equal steps along the outline."""
    closed = np.concatenate((corners, corners[:1]))
    travelled = np.concatenate(([0.0], np.abs(closed[1:] - closed[:-1]).cumsum()))
    return np.interp(np.arange(count) * (travelled[-1] / count), travelled, closed)


def true_edges(corners: Array) -> Array:
    """Which sides are no slit, along which the outline runs to a hole or to another piece, and back."""
    meets = corners[:, None] == following(corners)
    return ~(meets & meets.T).any(axis=1)


def signed_distance(corners: Array, points: Array, edges: Array | slice = np.s_[:]) -> Array:
    """Distance from each point to the outline, negative inside. `edges` picks the sides that count."""
    x, y = points.real[None], points.imag[None]
    corners = corners.astype(points.dtype).reshape(-1, *[1] * points.ndim)
    sides = np.roll(corners, -1, axis=0) - corners
    dx, dy = x - corners.real, y - corners.imag
    along = np.clip((dx * sides.real + dy * sides.imag) / np.maximum(dot(sides, sides), 1e-30), 0, 1)
    squares = (dx - along * sides.real) ** 2 + (dy - along * sides.imag) ** 2
    distance = np.sqrt(squares[edges].min(axis=0))
    below = dy >= 0
    crossed = (below != np.roll(below, -1, axis=0)) & (below == (sides.real * dy > sides.imag * dx))
    return np.where(np.logical_xor.reduce(crossed[edges], axis=0), -distance, distance)


def signature(corners: Array) -> Array:
    """The outline's angular harmonics about the origin, free of scale.

    Turning the outline by t multiplies harmonic k by exp(ikt), so two signatures compare a shape
    and its orientation at once, and symmetric poses agree without being listed (4.11).
    """
    points = resample(corners, 96)
    weights = dot(points, points)
    return weights @ unit(points)[:, None] ** HARMONICS / weights.sum()
