"""Tests whether two sets of points can lie on one convex object: no line between them may cross empty space."""

import cv2
import numpy as np

from vividnet_ros.compiling import compiled
from vividnet_ros.perception.segmenting.geometry.patches import Patches, offset_from, tolerance_at
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.scene.planar.polygons import Array

# The points of an object from which lines are drawn, and the places along each line that are looked up.
_SAMPLES, _PLACES = 24, 7
# A line crosses empty space if it passes this many tolerances of flatness in front of what was seen.
_CLEARANCE = 1.5


class ConvexityTest:
    """Draws lines between the patches of one grid."""

    def __init__(self, grid: Surfels, patches: Patches) -> None:
        self._grid, self._patches, depth = grid, patches, grid.points[..., 2]
        # The least depth around each point, so that a line along an outline does not count.
        self._nearest = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), np.ones((3, 3), np.uint8))

    def __call__(self, first: list[int], second: list[int]) -> tuple[float, float]:
        """Returns the shares of the lines between two lists of patches that cross empty space, and that are hidden."""
        grid, patches = self._grid, self._patches
        return _lines(
            np.array(first), np.array(second), patches.members, patches.starts, patches.counts, patches.labels,
            patches.planes, grid.points, self._nearest, grid.lens, grid.noise,
        )  # fmt: skip


@compiled
def _samples(patches: Array, members: Array, starts: Array, counts: Array, points: Array) -> Array:
    """Returns points that are spread evenly over the patches."""
    total, found, place, before = 0, np.empty((_SAMPLES, 3)), 0, 0
    for patch in patches:
        total += counts[patch]
    for sample in range(_SAMPLES):
        index = int((sample + sample * 0.618 % 1) * total / _SAMPLES)
        while index >= before + counts[patches[place]]:
            before, place = before + counts[patches[place]], place + 1
        row, column = divmod(members[starts[patches[place]] + index - before], points.shape[1])
        for axis in range(3):
            found[sample, axis] = points[row, column, axis]
    return found


@compiled
def _lines(
    first: Array, second: Array, members: Array, starts: Array, counts: Array, labels: Array, planes: Array,
    points: Array, nearest: Array, lens: Array, noise: float,
) -> tuple[float, float]:  # fmt: skip
    ends, others = _samples(first, members, starts, counts, points), _samples(second, members, starts, counts, points)
    crossing, hidden, own = 0, 0, np.zeros(len(planes), np.bool_)
    for patches in (first, second):
        for patch in patches:
            own[patch] = True
    for a in range(_SAMPLES):
        for b in range(_SAMPLES):
            covered = False
            for place in range(1, _PLACES + 1):
                share = (place - (a + b) % 4 / 4) / (_PLACES + 0.25)
                x = ends[a, 0] + share * (others[b, 0] - ends[a, 0])
                y = ends[a, 1] + share * (others[b, 1] - ends[a, 1])
                z = ends[a, 2] + share * (others[b, 2] - ends[a, 2])
                row, column = round(y / z * lens[1] + lens[3]), round(x / z * lens[0] + lens[2])
                patch, limit = labels[row, column], _CLEARANCE * tolerance_at(z, noise)
                if points[row, column, 2] == 0:
                    continue
                if own[patch]:
                    ahead = planes[patch, 0] * x + planes[patch, 1] * y + planes[patch, 2] * z + planes[patch, 3]
                    clear = min(ahead - offset_from(planes, patch, points, row, column), ahead)
                else:
                    clear = nearest[row, column] - z
                    covered |= points[row, column, 2] < z - limit
                if clear > limit:
                    crossing, covered = crossing + 1, False
                    break
            hidden += covered
    return crossing / _SAMPLES**2, hidden / _SAMPLES**2
