"""Finds the table's plane again in a later frame, without taking another plane for it."""

import math
from typing import NamedTuple

import numpy as np

from vividnet_ros.perception.depth.plane_fitting import MIN_POINTS, find_planes, fit_plane
from vividnet_ros.perception.depth.point_grid import PointGrid, axes_of, plane_of
from vividnet_ros.perception.depth.table_outline import BEYOND, inset
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array

# The table shows if this share of the cells within its outline lie on its plane. With fewer it counts as covered.
_MIN_BARE_SHARE = 0.08
# If this share of them lie behind the expected plane, the camera has moved, since no cover can cause that.
_MOVED_SHARE = 0.15
# The plane may then be this many metres and radians from where it was expected. The floor is farther.
_MAX_JUMP = (0.2, math.radians(25))
# Otherwise it may be only this far, in addition to twice the last frame's step, or it could be a board on the table.
_MAX_STEP = (0.008, math.radians(2))
# On the right plane, at least this share of the cells within the tolerance are within half of it. A plane that only
# cuts through the table or through objects has them evenly spread.
_MIN_CLOSE_SHARE = 0.6


class PlaneFit(NamedTuple):
    """The table's plane, the depth's noise, and the bare cells. `change` is its move, in tolerances."""

    plane: Array
    noise: float
    bare: Array
    change: float


def follow_plane(grid: PointGrid, pose: Pose, outline: Array, noise: float, step: float) -> PlaneFit | None:
    """Returns the table's plane near where a camera with this pose expects it, or None if the table does not show.

    `step` is how far the camera's height changed in the last frame.
    """
    coarse, expected = grid.halved, plane_of(pose)
    inverse = coarse.along(expected)
    within = coarse.valid & (inverse > 0.01)
    x, y = (coarse.along(axis)[within] / inverse[within] for axis in axes_of(pose)[:2])
    within[within] = inset(outline, pose.origin + x + 1j * y) > 0
    sides, count = coarse.sides(expected, noise), np.count_nonzero(within)
    needed = max(_MIN_BARE_SHARE * count, MIN_POINTS)
    moved = np.count_nonzero(within & (sides < BEYOND)) > _MOVED_SHARE * count

    def fitted(plane: Array) -> PlaneFit | None:
        for _ in range(2):
            if np.count_nonzero(bare := within & (np.abs(coarse.sides(plane, noise)) < 1)) < needed:
                return None
            plane, measured = fit_plane(coarse, bare)
        after = coarse.sides(plane, noise)
        gaps = np.abs(after[within])
        if np.count_nonzero(gaps < 0.5) < _MIN_CLOSE_SHARE * np.count_nonzero(gaps < 1):
            return None
        return PlaneFit(plane, measured, bare, float(np.abs(after - sides)[bare].max()))

    if not moved and (fit := fitted(expected)):
        return fit
    max_offset, max_tilt = _MAX_JUMP if moved else (_MAX_STEP[0] + 2 * step, _MAX_STEP[1])
    for plane in find_planes(grid):
        height = 1 / float(np.linalg.norm(plane))
        near = abs(height - abs(pose.z)) < max_offset and plane @ expected * height * abs(pose.z) > math.cos(max_tilt)
        if near and (fit := fitted(plane)):
            return fit
    return fitted(expected) if moved else None
