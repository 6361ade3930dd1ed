"""An added primitive that is defined by its signed distance field alone (5.1).

The field is the capsule's decoder, and a least-squares fit of the field to an outline is its encoder.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.plugins import Patch, Reading
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The points a side of the grid on which the outline is first traced. They are 0.01 apart, close enough for two Newton
# steps to bring the outline on to the field's zero.
_GRID_POINTS = 401
# The grid reaches this far from the origin, in the field's units, which leaves room round a shape of about unit radius.
_GRID_EXTENT = 2.0
# The finite-difference step, in the field's units: far below any feature of a shape, and far above rounding error.
_GRADIENT_STEP = 1e-4
# The offsets at which the field is evaluated for its value and its gradient.
_GRADIENT_OFFSETS = np.array([0, _GRADIENT_STEP, 1j * _GRADIENT_STEP])
# The simplified outline stays within this distance of the field's zero, in the field's units. That is under a pixel for
# a shape of unit radius drawn 600 pixels wide. A smaller value gives every instance more corners.
_OUTLINE_TOLERANCE = 0.003
# The weight in the fit of a point that may be another object's edge, where a free point has 1. It is too small to bend
# the fit, yet keeps the fit defined for an outline with no free points.
_HIDDEN_EDGE_WEIGHT = 0.03


class SignedDistanceShape:
    """A primitive that recognises one shape, at any place, angle and size, from its signed distance function.

    `distance` takes an array of complex points and returns their distances from the outline, negative inside. The shape
    must be one piece within 2 of the origin. `symmetry` is the number of rotations at which it looks the same.
    """

    printed = False

    def __init__(self, symbol: str, distance: Callable[[Array], Array], symmetry: int = 1) -> None:
        self._symbol, self._distance, self._symmetry = symbol, distance, symmetry
        axis = np.linspace(-_GRID_EXTENT, _GRID_EXTENT, _GRID_POINTS)
        inside = np.asarray(distance(axis + 1j * axis[:, None]) < 0)
        rings = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        if len(rings) != 1 or inside[[0, -1]].any() or inside[:, [0, -1]].any():
            raise VividNetError(f"the distance of {symbol!r} must be negative in one piece, within 2 of the origin")
        points = axis[rings[0][:, 0]] @ np.array([1, 1j])
        for _ in range(2):
            gaps, normals = self._distances_and_gradients(points)
            points = points - gaps * polygons.unit(normals)
        corners = polygons.simplified(polygons.as_pairs(points), _OUTLINE_TOLERANCE)
        self._corners = corners if polygons.area(corners) > 0 else corners[::-1]
        self._centre, self._area = polygons.centroid(self._corners), polygons.area(self._corners)
        self._signature = polygons.signature(self._corners - self._centre)

    def specimens(self) -> list[Reading]:
        """Returns the shape's outline, in the coordinates of its field."""
        return [Reading(self._symbol, self._corners, symmetry=self._symmetry)]

    def read(self, patches: Sequence[Patch]) -> list[Reading]:
        """Fits the shape's place, angle and size to each patch, by Gauss-Newton steps with Cauchy weights."""
        edges, free = np.array([patch.edge for patch in patches]), np.array([patch.free for patch in patches])
        centres = np.array([polygons.centroid(edge) for edge in edges])[:, None]
        scales = np.sqrt([abs(polygons.area(edge)) / self._area for edge in edges])[:, None]
        allowed = agreement.tolerance_for_noise(
            scales * (self._area / np.pi) ** 0.5, np.array([[patch.noise] for patch in patches])
        )
        points = (edges - centres) / scales
        # The fit is a similarity transform, which takes each of `points` to `factors` × point + `shifts` in the field.
        factors, shifts = self._initial_rotations(points), np.full(centres.shape, self._centre)
        for loosening in (8, 3, 1.5, 1):
            gaps, normals = self._distances_and_gradients(factors * points + shifts)
            weights = np.where(free, 1, _HIDDEN_EDGE_WEIGHT) / (1 + (gaps * scales / (loosening * allowed)) ** 2)
            jacobian = np.stack((normals, normals * points.conj()), axis=-1).view(float)
            weighted = (jacobian * weights[..., None]).swapaxes(1, 2)
            steps = np.linalg.solve(weighted @ jacobian + 0.01 * np.eye(4), weighted @ gaps[..., None])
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

    def _initial_rotations(self, points: Array) -> Array:
        """Returns a starting rotation for each of the (patches, points) outlines, as a unit complex number.

        It is the best of 12 evenly spaced rotations, the first of which aligns the outlines' angular harmonics.
        """
        seen = np.array([polygons.signature(outline) for outline in points])
        _, turns, best = parts.best_turns(np.broadcast_to(self._signature, seen.shape), seen)
        even = np.exp(2j * np.pi * np.arange(12) / 12 / max(self._symmetry, 1))
        guesses = turns[best, None].conj() * even
        misfits = np.abs(self._distance(guesses[..., None] * points[:, None, ::2] + self._centre)).sum(axis=-1)
        return np.take_along_axis(guesses, misfits.argmin(axis=1)[:, None], axis=1)

    def _distances_and_gradients(self, points: Array) -> tuple[Array, Array]:
        """Returns the field's value at each point, and its gradient there as a complex number."""
        here, right, down = self._distance(np.add.outer(_GRADIENT_OFFSETS, points))
        return here, (right - here + 1j * (down - here)) / _GRADIENT_STEP
