"""Decides which of a frame's planes is the work surface, and not the floor, a wall or the top of a box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.perception.depth.plane_fitting import find_planes
from vividnet_ros.perception.depth.point_grid import PointGrid, axes_of, pose_over
from vividnet_ros.perception.depth.table_outline import BEYOND, MAX_OBJECT_HEIGHT, bare_cells, convex_hull, inset
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The camera's axis points at least this far down to a work surface, in radians. At less, objects hide nearly all of it.
MIN_ELEVATION = math.radians(10)
# A plane of this many square metres may be a table or a wall. A smaller one is a face of some object.
_FURNITURE_AREA = 0.1
# A table is at least this far above the floor, in metres.
_MIN_TABLE_HEIGHT = 0.3
# A level is the top of a box if it is less than this many metres above another, which reaches under this share of it.
# A chair's seat is farther below a table, or reaches under less of it.
_MAX_BOX_HEIGHT, _MIN_CARRIED_SHARE = 0.27, 0.35
# A table takes the floor's place if it has this share of the floor's coverage. With less it is only at the view's edge.
_MIN_TABLE_SHARE = 0.12
# Planes are parallel if the cosine between them is above this, and perpendicular if it is under the second.
_PARALLEL, _PERPENDICULAR = 0.985, 0.2
# The factor on a plane's score, by how far its normal points down the picture, as that of a wall does for an upright
# camera. It is not 0, so that a camera may be upside down.
_UPRIGHT_PRIOR = ((0.05, 0.25), (1.0, 0.15))
# The factor on a plane's score, by the share of the picture that shows things standing on it.
_STANDING_PRIOR = ((0.0, 0.005), (0.1, 1.0))
# The factor on a large plane's score, by the share of the picture that lies behind it. Nothing lies behind a wall.
_EDGE_PRIOR = ((0.02, 0.08), (0.3, 1.0))
# The factor on a small plane's score, since it is more likely the face of an object.
_SMALL_PRIOR = 0.3
# The foot of a standing thing is lower than this, and farther than this inside the plane's outline, in metres.
_FOOT_HEIGHT, _FOOT_INSET = 0.06, 0.01


@dataclass(frozen=True, eq=False)
class Candidate:
    """A connected piece of a plane. `bare` marks its cells, and `outline` is their hull as `pose_over` places it."""

    plane: Array
    bare: Array
    outline: Array

    @property
    def height(self) -> float:
        """The camera's distance from the plane."""
        return 1 / float(np.linalg.norm(self.plane))

    @property
    def up(self) -> Array:
        """The unit normal on the camera's side, in the optical frame."""
        return -self.plane * self.height

    @property
    def is_large(self) -> bool:
        return polygons.area(self.outline) > _FURNITURE_AREA

    def is_wall_beside(self, up: Array) -> bool:
        """Returns whether it is large and upright, for this direction of up."""
        return abs(float(self.up @ up)) < _PERPENDICULAR and self.is_large


@lru_cache(maxsize=8)
def _centrality(down: int, across: int) -> Array:
    """Returns weights that sum to 1 and favour the picture's middle, where a camera is pointed at what matters."""
    weights = np.outer(*(0.1 + np.hanning(side) for side in (down, across)))
    return (weights / weights.sum()).astype(np.float32)


def candidates_in(grid: PointGrid) -> list[Candidate]:
    """Returns the main piece of each plane in the grid. Their cells are those of the halved grid."""
    return _candidates(grid, find_planes(grid))


def upright_planes(grid: PointGrid, pose: Pose) -> list[Array]:
    """Returns the planes of the walls that a camera with this pose sees."""
    up = axes_of(pose)[2]
    upright = [plane for plane in find_planes(grid) if abs(plane @ up) < _PERPENDICULAR * np.linalg.norm(plane)]
    return [item.plane for item in _candidates(grid, upright) if item.is_large]


def _candidates(grid: PointGrid, planes: Sequence[Array]) -> list[Candidate]:
    coarse, found = grid.halved, []
    for plane in planes:
        bare = bare_cells(coarse.sides(plane, grid.noise), _centrality(*coarse.inverse.shape) * coarse.inverse**2)
        if bare.any():
            found.append(Candidate(plane, bare, convex_hull(coarse.located(pose_over(plane))[0][bare])))
    return found


def ranked(grid: PointGrid, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Returns the candidates that the camera looks down at, with the likeliest work surface first."""
    coarse = grid.halved
    level = [item for item in candidates if -item.up[2] > math.sin(MIN_ELEVATION)]
    evidence = {item: _evidence(coarse, grid.noise, item, candidates) for item in level}
    scores = {item: evidence[item].score * float(np.interp(item.up[1], *_UPRIGHT_PRIOR)) for item in level}

    def hand_over(item: Candidate, heirs: Sequence[Candidate]) -> None:
        # The plane still shows which way is up, so its score goes to the likeliest of those that take its place.
        if heirs:
            scores[max(heirs, key=scores.__getitem__)] += scores[item]
            scores[item] = 0.0

    def is_under(lower: Candidate, upper: Candidate) -> bool:
        return float(lower.up @ upper.up) > _PARALLEL and lower.height > upper.height

    for top in sorted(level, key=lambda item: item.height):
        lower = (item for item in level if is_under(item, top) and item.height - top.height < _MAX_BOX_HEIGHT)
        hand_over(top, [item for item in lower if evidence[item].carried[top.bare].mean() > _MIN_CARRIED_SHARE])
    for floor in sorted(level, key=lambda item: -item.height):
        upper = (item for item in level if is_under(floor, item) and floor.height - item.height > _MIN_TABLE_HEIGHT)
        least = _MIN_TABLE_SHARE * evidence[floor].coverage
        hand_over(floor, [item for item in upper if item.is_large and evidence[item].coverage > least])
    return sorted(level, key=lambda item: -scores[item])


class _Evidence(NamedTuple):
    """The cells of the things that a plane carries, how much of the picture both cover, and the plane's score."""

    carried: Array
    coverage: float
    score: float


def _evidence(grid: PointGrid, noise: float, item: Candidate, others: Sequence[Candidate]) -> _Evidence:
    """Weighs a plane as the work surface, whichever way up the camera is."""
    (places, heights), sides = grid.located(pose_over(item.plane)), grid.sides(item.plane, noise)
    over = (sides > 1) & (heights < MAX_OBJECT_HEIGHT)
    for wall in others:
        if wall.is_wall_beside(item.up):
            over &= ~cv2.dilate(wall.bare.view(np.uint8), None).view(bool)
    inside = np.full(over.shape, -1.0)
    inside[over] = inset(item.outline, places[over])
    carried, feet = inside > -_FOOT_INSET, (inside > _FOOT_INSET) & (heights < _FOOT_HEIGHT)
    # Near things count for more, as a robot works within its reach.
    coverage = float((_centrality(*over.shape) * grid.inverse)[item.bare | carried].sum())
    factors = (
        np.interp(feet.mean(), *_STANDING_PRIOR),
        np.interp((sides < BEYOND).mean(), *_EDGE_PRIOR) if item.is_large else _SMALL_PRIOR,
    )
    return _Evidence(carried, coverage, coverage * float(factors[0] * factors[1]))
