"""Finds how far a plane's table extends: what shows of it, and what the objects on it hide."""

from collections.abc import Sequence

import cv2
import numpy as np

from vividnet_ros.perception.camera.lens import MAX_RANGE_ON_RECTANGLE
from vividnet_ros.perception.depth.point_grid import PointGrid, axes_of, plane_of, position_of
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Points up to this many metres above a plane may be of things that stand on it. A table is farther above the floor.
MAX_OBJECT_HEIGHT = 0.35
# A cell shows that there is no table if it lies this many tolerances behind the plane, which noise does not reach.
BEYOND = -2.0
# The most pieces of a plane that are considered, keeping the largest.
_MAX_PIECES = 12
# Two pieces are joined by this many lines, each with this many samples, to look for a gap between them.
_LINES, _LINE_SAMPLES = 24, 80
# They are of one table if no more than this share of those lines cross a gap. A few may cut a concave edge.
_MAX_GAP_SHARE = 0.1
# Neighbouring cells are of one thing if their depths differ by less than this share.
_MAX_DEPTH_STEP = 0.03
# A thing is on the table if it comes this close to the bare table's outline, in metres. A chair stands farther off.
_TOUCH = 0.015
# A thing extends the outline by no more than this, in metres, which is about an object's size.
_MAX_EXTENSION = 0.3
# A thing with more than this share of its cells below the plane stands beside the table.
_MAX_SHARE_BELOW = 0.03
# The outline stops this far before a wall, in metres, so that the wall's own points are off the table.
_WALL_CLEARANCE = 0.01
# An outline is simplified to within this many metres.
_OUTLINE_TOLERANCE = 0.002
# An outline is replaced if it is out by this share of the camera's height. A smaller change may be noise.
_MIN_CHANGE = 0.04
# The corners of a polygon that bounds the range.
_RANGE_CORNERS = np.exp(2j * np.pi * np.arange(24) / 24)
# The structuring element for a cell and its eight neighbours.
_SQUARE = np.ones((3, 3), np.uint8)


def convex_hull(places: Array) -> Array:
    """Returns the convex hull of complex places, running from +x towards +y."""
    middle = complex(places[0])
    hull = cv2.convexHull(polygons.as_pairs(places - middle))
    simple = polygons.simplified(hull, _OUTLINE_TOLERANCE)
    return middle + (simple if len(simple) > 2 else hull[:, 0] @ np.array([1, 1j]))


def inset(outline: Array, places: Array) -> Array:
    """Returns how far inside a convex outline each place is. It is negative outside, and too small near corners."""
    inward = 1j * polygons.unit(polygons.next_corners(outline) - outline)
    along = polygons.as_pairs(inward) @ polygons.as_pairs(places - outline[0]).T
    return (along - polygons.dot(outline - outline[0], inward).astype(np.float32)[:, None]).min(axis=0)


def bare_cells(sides: Array, weights: Array) -> Array:
    """Marks the cells of one table: the plane's piece with the most weight, and those that no gap parts from it.

    `sides` is from `PointGrid.sides`.
    """
    on = (np.abs(sides) < 1).view(np.uint8)
    # Opening removes the thin lines in which the plane cuts walls and objects.
    count, pieces = cv2.connectedComponents(cv2.morphologyEx(on, cv2.MORPH_OPEN, _SQUARE), connectivity=4)
    cells = np.flatnonzero(pieces)
    owners, kept = pieces.take(cells), np.zeros(count, bool)
    order = np.argsort(-np.bincount(owners, weights.take(cells), count)[1:])[:_MAX_PIECES] + 1
    kept[order[:1]] = True
    if count > 2:
        gaps, shares = sides < BEYOND, np.linspace(0, 1, _LINE_SAMPLES)[:, None, None]

        def spread(piece: int) -> Array:
            own = cells[owners == piece]
            return np.array(np.divmod(own[np.arange(_LINES) * len(own) // _LINES], sides.shape[1]))

        starts = spread(order[0])
        for piece in order[1:].tolist():
            lines = np.rint(starts + shares * (spread(piece) - starts)).astype(np.intp)
            kept[piece] = gaps[lines[:, 0], lines[:, 1]].any(axis=0).mean() <= _MAX_GAP_SHARE
    return kept.take(pieces)


def table_outline(grid: PointGrid, pose: Pose, noise: float, bare: Array, walls: Sequence[Array]) -> Array:
    """Returns the convex outline of the table whose cells are `bare`, with what the things on it hide.

    `walls` are the large upright planes in view.
    """
    (places, heights), sides = grid.located(pose), grid.sides(plane_of(pose), noise)
    seen = convex_hull(places[bare])
    rest = np.abs(sides) > 1
    for wall in walls:
        rest &= np.abs(grid.sides(wall, noise)) > -BEYOND
    steps = cv2.dilate(grid.inverse, _SQUARE) - grid.inverse > _MAX_DEPTH_STEP * grid.inverse
    count, things = cv2.connectedComponents((rest & ~steps).view(np.uint8), connectivity=4)
    over = (things > 0) & (heights > 0) & (heights < MAX_OBJECT_HEIGHT)
    feet, owners = places[over], things[over]
    shown = grid.at(sides, pose, feet, np.inf)
    below = np.bincount(things[sides < BEYOND], minlength=count) / np.bincount(things.ravel()).clip(1)
    possible = (below[owners] < _MAX_SHARE_BELOW) & ~(shown < BEYOND) & (inset(seen, feet) > -_MAX_EXTENSION)
    # The foot of a thing that the border cuts may be out of view. It is on the table if it hides the table.
    hidden = pose.origin + (feet - pose.origin) / np.maximum(1 - heights[over] / abs(pose.z), 0.01)
    cut, outline = np.isinf(shown), seen
    stands = np.bincount(owners[cut][inset(seen, hidden[cut]) > -_TOUCH], minlength=count) > 1
    # In a second round, things may stand on what the first ones hide.
    for _ in range(2):
        stands |= np.bincount(owners[inset(outline, feet) > -_TOUCH], minlength=count) > 1
        outline = convex_hull(np.append(seen, feet[possible & stands[owners]]))
    for wall in walls:
        outline = _before_wall(outline, pose, wall, seen, noise)
    return within_range(outline, pose)


def updated_outline(
    grid: PointGrid, pose: Pose, noise: float, bare: Array, earlier: Array, walls: Sequence[Array]
) -> Array:
    """Returns the table's outline with what this frame adds, and without what it shows not to be there.

    `bare` marks some of the table's cells. If little has changed, the earlier outline is returned as it is.
    """
    sides = grid.sides(plane_of(pose), noise)
    bare = bare_cells(sides, bare)
    if not bare.any():
        return earlier
    outline, rim = table_outline(grid, pose, noise, bare, walls), np.append(earlier, polygons.resample(earlier, 64))
    # The table's own edge always has cells beside it that lie behind the plane.
    absent = cv2.erode((sides < BEYOND).view(np.uint8), _SQUARE).view(bool)
    outline = within_range(convex_hull(np.append(outline, rim[~grid.at(absent, pose, rim, False)])), pose)
    change = max(-inset(earlier, outline).min(), -inset(outline, earlier).min())
    return outline if change > _MIN_CHANGE * abs(pose.z) else earlier


def _before_wall(outline: Array, pose: Pose, wall: Array, seen: Array, noise: float) -> Array:
    """Cuts an outline off at an upright plane, unless the table was `seen` beyond it, as it is round a large box."""
    normal = axes_of(pose) @ wall
    ahead = complex(*normal[:2]) / abs(complex(*normal[:2]))
    distance = (1 + normal[2] * position_of(pose)[2]) / abs(complex(*normal[:2]))
    clearance = _WALL_CLEARANCE + 3 * noise * (distance**2 + pose.z**2)
    if polygons.dot(seen - pose.origin, np.array(ahead)).max() > distance + 2 * clearance:
        return outline
    reach = 2 * float(np.abs(outline - pose.origin).max())
    before = distance - clearance + reach * np.array([-1j, 1j, -2 + 1j, -2 - 1j])
    return intersection(outline, pose.origin + ahead * before)


def within_range(outline: Array, pose: Pose) -> Array:
    """Cuts an outline off where a camera would see it too obliquely."""
    return intersection(outline, pose.origin + MAX_RANGE_ON_RECTANGLE * abs(pose.z) * _RANGE_CORNERS)


def intersection(outline: Array, bound: Array) -> Array:
    """Returns the part of a convex outline inside a convex bound, or the whole outline if there is none."""
    if inset(bound, outline).min() >= 0:
        return outline
    area, shared = cv2.intersectConvexConvex(*(polygons.as_pairs(each - outline[0]) for each in (outline, bound)))
    return convex_hull(outline[0] + shared.reshape(-1, 2) @ np.array([1, 1j])) if area > 0 else outline
