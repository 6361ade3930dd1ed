"""Joins the inside of a mug or a bowl to its outside, from which a jump in depth parts it."""

import numpy as np

from vividnet_ros.perception.segmenting.geometry.groups import Groups
from vividnet_ros.perception.segmenting.geometry.patches import Patches
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.scene.planar.polygons import Array

# A group is an inside if its level normals lean towards its middle by this much, on average. A flat face has 0.
_MIN_CONCAVITY = 0.12
# The fewest points from which that can be told.
_MIN_POINTS = 25
# A rim is the points within this many metres of the top. The two halves of a rim have tops this close.
_RIM_DEPTH = 0.015
# The near half of a rim covers this share of the width of the whole, as the camera sees it.
_MIN_OVERLAP = 0.45


def join_vessels(grid: Surfels, patches: Patches, groups: Groups) -> None:
    """Joins each concave group to the neighbours that complete its rim, and to those close by that have its colour."""
    points, normals, heights = grid.points.reshape(-1, 3), grid.normals.reshape(-1, 3), grid.heights.ravel()
    level = np.eye(3) - np.outer(grid.up, grid.up)

    def rim_of(group: int) -> tuple[float, Array]:
        members = patches.points_of(groups.members[group])
        top = float(np.partition(heights[members], rank := -1 - len(members) // 50)[rank])
        return top, points[members[heights[members] > top - _RIM_DEPTH]]

    for group in reversed(groups.smallest_first()):
        if group not in groups.members or groups.sizes[group] < _MIN_POINTS:
            continue
        members = patches.points_of(groups.members[group])[:: groups.sizes[group] // 200 + 1]
        spread = (points[members] - points[members].mean(axis=0)) @ level
        if (spread * normals[members]).sum() > -_MIN_CONCAVITY * np.sqrt((spread**2).sum() * len(spread)):
            continue
        top, rim = rim_of(group)
        rims = {other: rim_of(other) for other in np.unique(groups.neighbours(group)[1]).tolist()}
        halves = {other: points for other, (height, points) in rims.items() if abs(height - top) < _RIM_DEPTH}
        walls = [
            other
            for other, (height, half) in rims.items()
            if height < top + 2 * _RIM_DEPTH
            and groups.have_one_colour(group, other)
            and np.linalg.norm((half.mean(axis=0) - rim.mean(axis=0)) @ level) < np.linalg.norm(np.ptp(rim, axis=0))
        ]
        for other in {*_completing(rim, halves, grid.up), *walls}:
            groups.join(group, other)


def _completing(rim: Array, others: dict[int, Array], up: Array) -> list[int]:
    """Returns those of the other rims that lie within one vessel with this rim, if any of them spans most of it."""
    across = np.cross(up, rim.mean(axis=0))
    across /= np.linalg.norm(across) + 1e-9
    places = {other: near @ across for other, near in others.items()}
    own, middle = rim @ across, rim.mean(axis=0)
    for other, near in places.items():
        low, high = min(own.min(), near.min()), max(own.max(), near.max())
        close = [n for n, half in others.items() if np.linalg.norm(half.mean(axis=0) - middle) < high - low]
        if min(own.max(), near.max()) - max(own.min(), near.min()) > _MIN_OVERLAP * (high - low) and other in close:
            return [n for n in close if low - _RIM_DEPTH < places[n].min() and places[n].max() < high + _RIM_DEPTH]
    return []
