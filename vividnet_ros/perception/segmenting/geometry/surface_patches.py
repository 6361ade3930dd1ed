"""Finds the patches that are only the work surface, where the camera's errors have lifted it above its plane."""

import math

import cv2
import numpy as np

from vividnet_ros.perception.segmenting.geometry.patches import Patches
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.scene.planar.polygons import Array

# A patch within this angle of level is the surface if it is lower than this many metres, plus two standard deviations.
_LEVEL, _LOW = math.radians(25), 0.004
# So is one that is up to this many times as high and twice as steep, if it has the colour of the surface beside it.
_WARP = 4.0
# It must rise out of the surface, from under this many times that height. The top of a flat object does not.
_RISES_FROM = 1.5
# That is within this many levels.
_SAME_COLOUR = 45.0
# The surface's colour is averaged over blocks of this many points a side, and their neighbours.
_BLOCK = 8


def surface_patches(grid: Surfels, patches: Patches) -> Array:
    """Returns a mask of the patches that belong to the surface. It includes row 0."""
    limit, tilts = _LOW + 2 * grid.noise * patches.centres[:, 2] ** 2, patches.planes[:, :3] @ grid.up
    found = (patches.heights < limit) & (tilts > math.cos(_LEVEL))
    found[0] = True
    doubtful = np.flatnonzero(~found & (patches.heights < _WARP * limit) & (tilts > math.cos(2 * _LEVEL)))
    lowest = [grid.heights.ravel()[patches.points_of([patch])].min(initial=np.inf) for patch in doubtful.tolist()]
    doubtful = doubtful[lowest < _RISES_FROM * limit[doubtful]]
    if len(doubtful):
        bare = ((np.abs(grid.heights) < _LOW) & ~grid.raised & (grid.points[..., 2] > 0)).view(np.uint8)
        size = tuple(max(side // _BLOCK, 1) for side in bare.shape[::-1])
        colours, weights = (
            cv2.blur(cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_AREA), (3, 3))
            for values in (cv2.bitwise_and(grid.colours, grid.colours, mask=bare), bare)
        )
        pixels = patches.centres[doubtful, :2] / patches.centres[doubtful, 2:] * grid.lens[:2] + grid.lens[2:]
        columns, rows = (pixels // _BLOCK).clip(0, np.array(size) - 1).astype(int).T
        beside = colours[rows, columns] / (weights[rows, columns, None] + 1e-6)
        found[doubtful] = np.linalg.norm(patches.colours[doubtful] - beside, axis=1) < _SAME_COLOUR
    return found
