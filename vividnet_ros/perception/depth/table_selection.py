"""Decides which of a frame's planes is the work surface, and not the floor, a wall or the top of a box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from vividnet_ros.perception.depth.plane_fitting import find_planes
from vividnet_ros.perception.depth.point_grid import PointGrid, pose_over
from vividnet_ros.perception.depth.table_outline import MAX_OBJECT_HEIGHT, bare_cells, convex_hull, inset
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The camera's axis points at least this far down to a work surface, in radians. At less, objects hide nearly all of it.
MIN_ELEVATION = math.radians(10)
# A plane of this many square metres may be a table or a wall. A smaller one is a face of some object.
_FURNITURE_AREA = 0.1
# A table is at least this far above the floor, in metres. A lower level is the top of a box on the surface.
_MIN_TABLE_HEIGHT = 0.3
# A table takes the floor's place if it has this share of the floor's coverage. With less it is only at the view's edge.
_MIN_TABLE_SHARE = 0.12
# Planes are parallel if the cosine between them is above this, and perpendicular if it is under the second.
_PARALLEL, _PERPENDICULAR = 0.985, 0.2
# The factor on a plane's score, by how far its normal points down the picture, as that of a wall does for an upright
# camera. It is not 0, so that a camera may be upside down.
_UPRIGHT_PRIOR = ((0.05, 0.25), (1.0, 0.15))
# The factor on a plane's score, by the share of the picture that shows things standing on it.
_STANDING_PRIOR = ((0.0, 0.005), (0.1, 1.0))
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

    def is_wall_beside(self, other: "Candidate") -> bool:
        """Returns whether it is large and upright, if the other is level."""
        return self.is_large and abs(self.up @ other.up) < _PERPENDICULAR


@lru_cache(maxsize=8)
def _centrality(down: int, across: int) -> Array:
    """Returns weights that sum to 1 and favour the picture's middle, where a camera is pointed at what matters."""
    weights = np.outer(*(0.1 + np.hanning(side) for side in (down, across)))
    return (weights / weights.sum()).astype(np.float32)


def candidates_in(grid: PointGrid) -> list[Candidate]:
    """Returns the main piece of each plane in the grid. Their cells are those of the halved grid."""
    coarse, found = grid.halved(), []
    for plane in find_planes(grid):
        bare = bare_cells(coarse.sides(plane, grid.noise), _centrality(*coarse.inverse.shape))
        if bare.any():
            found.append(Candidate(plane, bare, convex_hull(coarse.located(pose_over(plane))[0][bare])))
    return found


def ranked(grid: PointGrid, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Returns the candidates that the camera looks down at, with the likeliest work surface first.

    A plane scores by how much of the picture it and the things on it cover, so a table outscores a box that it carries.
    """
    coarse = grid.halved()
    level = [item for item in candidates if -item.up[2] > math.sin(MIN_ELEVATION)]
    coverage, scores = {}, {}
    for item in level:
        coverage[item], standing = _evidence(coarse, grid.noise, item, candidates)
        scores[item] = coverage[item] * np.interp(item.up[1], *_UPRIGHT_PRIOR) * np.interp(standing, *_STANDING_PRIOR)
    for floor in sorted(level, key=lambda item: -item.height):
        tables = [
            item
            for item in level
            if item.is_large
            and item.up @ floor.up > _PARALLEL
            and floor.height - item.height > _MIN_TABLE_HEIGHT
            and coverage[item] > _MIN_TABLE_SHARE * coverage[floor]
        ]
        if tables:
            # The floor also shows which way is up, so its score goes to the table.
            scores[max(tables, key=scores.__getitem__)] += scores[floor]
            scores[floor] = 0.0
    return sorted(level, key=lambda item: -scores[item])


def _evidence(grid: PointGrid, noise: float, item: Candidate, others: Sequence[Candidate]) -> tuple[float, float]:
    """Returns the shares of the picture that the plane covers with all that is on it, and that things' feet cover."""
    places, heights = grid.located(pose_over(item.plane))
    over = (grid.sides(item.plane, noise) > 1) & (heights < MAX_OBJECT_HEIGHT)
    for wall in others:
        if wall.is_wall_beside(item):
            over &= ~cv2.dilate(wall.bare.view(np.uint8), None).view(bool)
    inside = np.full(over.shape, -1.0)
    inside[over] = inset(item.outline, places[over])
    # Near things count for more, as a robot works within its reach.
    weights = _centrality(*over.shape) * grid.inverse
    feet = (inside > _FOOT_INSET) & (heights < _FOOT_HEIGHT)
    return float(weights[item.bare | (inside > -_FOOT_INSET)].sum()), float(feet.mean())
