"""Follows a hull by iterative closest points (ICP), since its outline alone gives no steady pose."""

import math

import numpy as np
from scipy.spatial import cKDTree

from vividnet_ros.capsules.solids.segment import Bounds, Segment

_ITERATIONS = 6
# Each step is damped by this share of the points, so that a round object, which could turn freely, does not.
_DAMPING = 0.02
# A point matches the model within this share of the hull's diagonal, and this many times the noise of its surface.
_MAX_GAP, _MAX_SIGMAS = 0.12, 3.0


class HullModel:
    """The points that a hull was fitted to, in its own frame."""

    def __init__(self, bounds: Bounds, segment: Segment) -> None:
        self._points, self._normals = (segment.points - bounds.centre) @ bounds.axes, segment.normals @ bounds.axes
        self._tree, self.area = cKDTree(self._points), segment.area

    def register(self, start: Bounds, segment: Segment) -> tuple[Bounds, float]:
        """Shifts the hull and turns it about z, onto the segment. Also returns the share of points that then match."""
        centre, axes, span = start.centre, start.axes, float(np.linalg.norm(start.size))
        slack, points = _MAX_SIGMAS * (segment.noise + segment.pixel / 2), segment.points[::2]
        for _ in range(_ITERATIONS):
            own = (points - centre) @ axes
            gaps, nearest = self._tree.query(own)
            normals = self._normals[nearest]
            errors, turning = ((own - self._points[nearest]) * normals).sum(axis=1), np.cross(own, normals)[:, 2]
            slopes = np.column_stack((normals, 4 * turning / span))
            weighted = slopes.T / (1 + (errors / (np.abs(errors).mean() + slack)) ** 2 + (gaps / _MAX_GAP / span) ** 2)
            step = np.linalg.solve(weighted @ slopes + _DAMPING * len(own) * np.eye(4), weighted @ errors)
            cosine, sine = math.cos(4 * step[3] / span), math.sin(4 * step[3] / span)
            centre, axes = centre + axes @ step[:3], axes @ np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
            if np.abs(step).max() < segment.noise / 4:
                break
        matching = (gaps < _MAX_GAP * span) & (np.abs(errors) < slack)
        return start.placed(centre, axes, start.size), float(matching.mean())
