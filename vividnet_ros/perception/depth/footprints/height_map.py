"""Turns a depth image into a map of heights as seen from straight above, and cuts it into one piece for each thing.

Upright sides have no area in such a map, and shadows have no height.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from vividnet_ros.capsules.primitive.regions import MAX_REGIONS
from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.perception.depth.point_grid import pixel_rays
from vividnet_ros.scene.planar.polygons import Array

# No more of the depth's pixels than this are read, and the map has no more cells than this. Both bound the cost.
_MAX_POINTS, _MAX_CELLS = 400_000, 200_000
# A thing extends to where it has this share of the least height, so that one of just that height is not ragged.
EXTENT_SHARE = 0.65
# A point is a flying pixel, between an edge and what lies behind it, if the depth changes by more than this share a
# pixel, and by so many times more than on a level face.
_FLYING_SHARE, _FLYING_RATIO = 0.008, 2.5
# That change is measured over this many pixels to each side, since a stereo camera smears an edge.
_FLYING_REACH = 3
# A cell with this many points holds an upright side. A cell outside it with under this share of them is its noise.
_SIDE_POINTS, _FRINGE_SHARE = 10, 0.4
# Two things differ in height by more than this many cells' widths, and by so many times the least height.
_STEP_CELLS, _STEP_HEIGHTS = 2.5, 1.5
# A thing's top has at least this many cells with no step. Smaller patches are ledges and noise on its sides.
_MIN_CORE_CELLS = 12
# A piece is a wall, a rim or a side if its top fills less than this share of its convex hull.
_MIN_CORE_SHARE = 0.3
# The minimum number of a piece's cells.
MIN_CELLS = 16
# It may join a piece that is within six cells of it, if what lies between them is hidden.
_GAP = np.ones((7, 7), np.uint8)
# The structuring element for a cell and its eight neighbours.
_SQUARE = np.ones((3, 3), np.uint8)
# The structuring element for a cell and its four neighbours.
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class HeightMap:
    """The (h, w) height of the highest point over each cell, in metres, or 0. A cell is `cell` pixels of the view.

    `ground` marks the cells in which the bare table shows, and `labels` numbers the pieces from 1.
    """

    heights: Array
    ground: Array
    labels: Array
    cell: float


@subroutine
def _is_behind(depth: float, first: float, second: float, jump: float) -> bool:
    """Returns whether either neighbour has a reading that is nearer than a depth by more than `jump`."""
    return 0 < first < depth - jump or 0 < second < depth - jump


@compiled
def _rasterised(
    depth: Array, rays: Array, matrix: Array, offset: Array, limits: Array, step: int, shape: Array
) -> Array:
    """Returns three maps: the greatest height, the number of raised points, and that of points on the table.

    `limits` has the least height at depth 0 and for each metre more, the depth's noise, and the focal length.
    """
    maps = np.zeros((3, shape[0], shape[1]), np.float32)
    rows, columns = depth.shape
    for row in range(0, rows, step):
        for column in range(0, columns, step):
            z = depth[row, column]
            if z <= 0:
                continue
            x, y = rays[row, column, 0] * z, rays[row, column, 1] * z
            across = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + offset[0]
            down = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + offset[1]
            if not (0 <= across < shape[1] and 0 <= down < shape[0]):
                continue
            i, j = int(down), int(across)
            height = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + offset[2]
            least = limits[0] + limits[1] * z
            if height < least:
                maps[2, i, j] += abs(height) < least / 2
            elif height < 0.9 * offset[2]:
                slope = max(_FLYING_SHARE, _FLYING_RATIO * z / (limits[3] * (offset[2] - height)))
                jump = z * (_FLYING_REACH * slope + limits[2] * z)
                above, below = (
                    depth[max(row - _FLYING_REACH, 0), column],
                    depth[min(row + _FLYING_REACH, rows - 1), column],
                )
                left, right = (
                    depth[row, max(column - _FLYING_REACH, 0)],
                    depth[row, min(column + _FLYING_REACH, columns - 1)],
                )
                if not (_is_behind(z, above, below, jump) or _is_behind(z, left, right, jump)):
                    maps[0, i, j] = max(maps[0, i, j], height)
                    maps[1, i, j] += 1
    return maps


def height_map(view: DepthView) -> HeightMap:
    """Returns the map of what stands in the view."""
    assert view.depth is not None
    (left, top, right, bottom), placement = view.box, view.placement
    depth = view.depth if view.mask is None else np.where(view.mask > 0, np.float32(0), view.depth)
    window, step = np.s_[top:bottom, left:right], math.ceil(math.sqrt((right - left) * (bottom - top) / _MAX_POINTS))
    # A cell is large enough for a level face to have a point in each, however obliquely it is seen.
    middle = complex(*view.size) / 2
    point = step * view.depth_of(middle) / placement.lens.fx / view.to_scene.scale
    cell = max(point * min(max(abs(view.stretch_at(middle)), 2), 3), math.sqrt(np.prod(view.size) / _MAX_CELLS))
    (matrix, offset), scale = view.from_camera(), np.array([1 / cell, 1 / cell, 1])
    least, farther = (EXTENT_SHARE * view.least_height(z) for z in (0.0, 1.0))
    heights, counts, ground = _rasterised(
        np.ascontiguousarray(depth[window]), np.ascontiguousarray(pixel_rays(placement.lens)[window]),
        matrix * scale[:, None], (offset + np.array([0.5, 0.5, 0])) * scale,
        np.array([least, farther - least, view.noise, placement.lens.fx]), step,
        np.array([math.ceil(side / cell) for side in view.size[::-1]]),
    )  # fmt: skip
    np.copyto(heights, cv2.morphologyEx(heights, cv2.MORPH_CLOSE, _SQUARE), where=(counts == 0) & (ground == 0))
    side = cv2.dilate(counts, _SQUARE)
    heights[(side >= _SIDE_POINTS) & (counts < _FRINGE_SHARE * side) & (cv2.erode(heights, _CROSS) == 0)] = 0
    # Specks and streaks are noise, but a thin wall has many points.
    wide = cv2.dilate(cv2.erode((heights > 0).view(np.uint8), _SQUARE), _SQUARE)
    heights *= (wide > 0) | (counts >= _FRINGE_SHARE * _SIDE_POINTS)
    rise = max(
        _STEP_CELLS * cell * view.to_scene.scale, _STEP_HEIGHTS * float(view.least_height(view.depth_of(middle)))
    )
    return HeightMap(heights, ground > 0, _pieces(heights, ground == 0, rise), cell)


def _pieces(heights: Array, unseen: Array, rise: float) -> Array:
    """Numbers the things in a map. They are apart, or their heights differ by a step of `rise` where they meet.

    `unseen` marks the cells in which the table does not show.
    """
    raised = heights > 0
    lowest = cv2.erode(np.where(raised, heights, np.float32(1e3)), _CROSS)
    smooth = raised & (cv2.dilate(heights, _CROSS) - lowest < rise)
    cores = _components(smooth & (cv2.erode(raised.view(np.uint8), _CROSS) > 0), _MIN_CORE_CELLS, MAX_REGIONS)
    labels = grown(cores, raised)
    # Thin things, such as a pen or a cup's rim, have no core.
    if (rest := raised & (labels == 0)).any():
        joined = cv2.dilate(rest.view(np.uint8), _SQUARE).view(bool)
        thin = _components(joined, MIN_CELLS, MAX_REGIONS - int(labels.max())) * rest
        labels[thin > 0] = thin[thin > 0] + labels.max()
    return _merged(labels, cores, heights, unseen, rise)


def _components(marked: Array, least: int, limit: int) -> Array:
    """Numbers the largest connected components that have at least so many cells."""
    count, parts = cv2.connectedComponents(marked.view(np.uint8), connectivity=4)
    sizes = np.bincount(parts[marked], minlength=count)
    kept = np.argsort(-sizes, kind="stable")[: min(limit, np.count_nonzero(sizes >= least))]
    numbers = np.zeros(count, np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    return numbers.take(parts)


def grown(seeds: Array, within: Array) -> Array:
    """Spreads each label over the cells of `within` that are nearest to it."""
    labels = seeds.copy()
    while True:
        wider = cv2.dilate(labels, _CROSS)
        if not (new := within & (labels == 0) & (wider > 0)).any():
            return labels
        cv2.copyTo(wider, new.view(np.uint8), labels)


def touching(labels: Array) -> list[tuple[int, int]]:
    """Returns the pairs of labels that touch, with the longest border first."""
    higher = cv2.dilate(labels, _CROSS)
    border = (higher != labels) & (labels > 0)
    codes, lengths = np.unique(256 * labels[border].astype(np.intp) + higher[border], return_counts=True)
    return [divmod(code, 256) for code in codes[np.argsort(-lengths)].tolist()]


def _merged(labels: Array, cores: Array, heights: Array, unseen: Array, rise: float) -> Array:
    """Joins touching pieces that are equally high, and joins walls and rims to the rest of their thing."""
    if not (near := touching(np.where((labels == 0) & unseen, cv2.dilate(labels, _GAP), labels))):
        return labels
    sizes, tops, is_wall = np.zeros(256), np.zeros(256), np.zeros(256, bool)
    windows, pairs = find_objects(labels), touching(labels)
    for label in {label for pair in (*near, *pairs) for label in pair}:
        own = labels[window := windows[label - 1]] == label
        levels = np.sort(heights[window][own])
        sizes[label], tops[label] = len(levels), levels[int(0.9 * len(levels))]
        upper = np.count_nonzero(own & (cores[window] > 0) & (heights[window] > tops[label] / 2))
        hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(own.view(np.uint8))))
        is_wall[label] = upper < _MIN_CORE_SHARE * max(hull, len(levels))
    owners = np.arange(256, dtype=np.uint8)
    for pair in dict.fromkeys((*pairs, *near)):
        small, large = sorted(owners[list(pair)].tolist(), key=sizes.__getitem__)
        step = tops[small] - tops[large]
        if pair in pairs:
            joins = abs(step) < rise / 2 or ((is_wall[small] or is_wall[large]) and step < rise)
        else:
            walls = int(is_wall[small]) + int(is_wall[large])
            joins = step < rise if walls == 2 else walls == 1 and abs(step) < rise
        if joins:
            owners[owners == small] = large
    return cv2.LUT(labels, owners)
