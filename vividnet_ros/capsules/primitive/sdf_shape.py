"""A primitive shape from its signed distance field alone (5.1): the field is its decoder, and a fit its encoder."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.plugins import Patch, Reading
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

_GRID, _REACH, _NUDGE = 401, 2.0, 1e-4
_NUDGES = np.array([0, _NUDGE, 1j * _NUDGE])
# The outline's corners keep it within this distance of the field's zero.
_FINENESS = 0.003
_HIDDEN_WEIGHT = 0.03


class SignedDistanceShape:
    """One symbol, at any place, angle and size.

    `distance` takes an array of complex points to their distances from the outline, negative inside. The shape
    must be one piece within 2 of the origin. `symmetry` is the number of turns at which it looks the same.
    """

    printed = False

    def __init__(self, symbol: str, distance: Callable[[Array], Array], symmetry: int = 1) -> None:
        self._symbol, self._distance, self._symmetry = symbol, distance, symmetry
        axis = np.linspace(-_REACH, _REACH, _GRID)
        inside = np.asarray(distance(axis + 1j * axis[:, None]) < 0)
        rings = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        if len(rings) != 1 or inside[[0, -1]].any() or inside[:, [0, -1]].any():
            raise VividNetError(f"the distance of {symbol!r} must be negative in one piece, within 2 of the origin")
        points = axis[rings[0][:, 0]] @ np.array([1, 1j])
        for _ in range(2):
            gaps, normals = self._slopes(points)
            points = points - gaps * polygons.unit(normals)
        corners = polygons.simplified(polygons.as_pairs(points), _FINENESS)
        self._corners = corners if polygons.area(corners) > 0 else corners[::-1]
        self._centre, self._area = polygons.centroid(self._corners), polygons.area(self._corners)
        self._signature = polygons.signature(self._corners - self._centre)

    def specimens(self) -> list[Reading]:
        return [Reading(self._symbol, self._corners, symmetry=self._symmetry)]

    def read(self, patches: Sequence[Patch]) -> list[Reading]:
        edges, free = np.array([own.edge for own in patches]), np.array([own.free for own in patches])
        centres = np.array([polygons.centroid(edge) for edge in edges])[:, None]
        scales = np.sqrt([abs(polygons.area(edge)) / self._area for edge in edges])[:, None]
        allowed = agreement.allowance(scales * (self._area / np.pi) ** 0.5, np.array([[own.noise] for own in patches]))
        points = (edges - centres) / scales
        # A point p of the picture is the point `factors` × p + `shifts` of the field.
        factors, shifts = self._first_turns(points), np.full(centres.shape, self._centre)
        for loosening in (8, 3, 1.5, 1):
            gaps, normals = self._slopes(factors * points + shifts)
            weights = np.where(free, 1, _HIDDEN_WEIGHT) / (1 + (gaps * scales / (loosening * allowed)) ** 2)
            slopes = np.stack((normals, normals * points.conj()), axis=-1).view(float)
            weighted = (slopes * weights[..., None]).swapaxes(1, 2)
            steps = np.linalg.solve(weighted @ slopes + 0.01 * np.eye(4), weighted @ gaps[..., None])
            shift, factor = steps[..., 0].copy().view(complex).T[..., None]
            factors, shifts = factors - factor, shifts - shift
        gaps = self._distance(factors * points + shifts) * scales / np.abs(factors)
        outlines = centres + scales * (self._corners - shifts) / factors
        angles = np.angle(factors[:, 0] ** -max(self._symmetry, 1)) / max(self._symmetry, 1)
        return [
            Reading(self._symbol, outline, p, angle, self._symmetry)
            for outline, p, angle in zip(
                outlines, agreement.outline_agreement(gaps, free, allowed).tolist(), angles.tolist(), strict=True
            )
        ]

    def _first_turns(self, points: Array) -> Array:
        """For each (patches, points) outline, the best of evenly spaced turns and of that which its harmonics give."""
        seen = np.array([polygons.signature(own) for own in points])
        _, turns, best = parts.best_turns(np.broadcast_to(self._signature, seen.shape), seen)
        even = np.exp(2j * np.pi * np.arange(12) / 12 / max(self._symmetry, 1))
        guesses = turns[best, None].conj() * even
        misfits = np.abs(self._distance(guesses[..., None] * points[:, None, ::2] + self._centre)).sum(axis=-1)
        return np.take_along_axis(guesses, misfits.argmin(axis=1)[:, None], axis=1)

    def _slopes(self, points: Array) -> tuple[Array, Array]:
        here, right, down = self._distance(np.add.outer(_NUDGES, points))
        return here, (right - here + 1j * (down - here)) / _NUDGE
