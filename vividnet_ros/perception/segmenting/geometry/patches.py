"""Cuts the raised points into nearly flat patches, by region growing. A curved surface becomes a row of facets."""

import math
from typing import NamedTuple

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.perception.segmenting.geometry.patch_cuts import cut, plain_areas, tiers
from vividnet_ros.perception.segmenting.geometry.surfels import SUMS, Surfels, add_point, max_step, plane_of
from vividnet_ros.scene.planar.polygons import Array

# A point joins a patch if it is within this many metres of its plane, plus 1.5 standard deviations.
_FLATNESS = 0.0012
# Its normal must also be within this angle of the patch's. The angle is wider in the second round, for rough things.
_NORMAL_ANGLE, _ROUGH_NORMAL_ANGLE = (math.radians(24), math.radians(50))
# The fewest points of a patch. Fewer give no usable normal.
_MIN_POINTS = 12
# The points on creases, whose normals are blurred, join a patch up to this many steps away.
_SPREAD_ROUNDS = 4
# Such a point may be this many times further from the plane than one that joined by its normal.
_SPREAD_SLACK = 3.0
# The difference in colour, in levels, that counts as much as the tolerance of flatness where two patches compete.
COLOUR_LEVELS = 60.0
_NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))


class Patches(NamedTuple):
    """The P patches of a grid. Row 0 of each table is unused, since label 0 means no patch."""

    labels: Array  # (h, w)
    planes: Array  # (P + 1, 4): the normal towards the camera, and the offset
    counts: Array
    centres: Array  # (P + 1, 3)
    heights: Array  # the mean height above the surface
    colours: Array  # (P + 1, 3): the mean BGR
    plain: Array  # whether it has one plain colour
    tracks: Array  # the expected solid that most of it lies on, counted from 1, or 0
    members: Array  # the flat indices of the grid's points, patch by patch
    starts: Array  # where each patch begins in `members`

    def points_of(self, patches: list[int]) -> Array:
        """Returns the flat indices of these patches' points."""
        return np.concatenate([self.members[self.starts[patch] :][: self.counts[patch]] for patch in patches])


def patches_of(grid: Surfels, solids: Array, distinct: Array) -> Patches:
    """Returns the grid's patches. Even in one plane, different plain colours and distinct solids are kept apart.

    `solids` has the expected solid that each point lies on, and `distinct` marks the pairs that are separate objects.
    """
    raised = np.flatnonzero(grid.raised)
    seeds, focal = raised[np.argsort(grid.roughness.ravel()[raised])], grid.lens[0]
    labels = np.zeros(grid.raised.shape, np.int32)
    _grow(labels, seeds, grid.points, grid.normals, grid.raised, focal, grid.noise, _NORMAL_ANGLE)
    planes, _, colours = _describe(labels, grid.points, grid.colours)
    _spread(labels, raised, planes, colours, grid.points, grid.colours, focal, grid.noise)
    pieces, (hues, shades) = tiers(labels, planes, grid), plain_areas(grid)
    _grow(labels, seeds, grid.points, grid.normals, grid.raised, focal, grid.noise, _ROUGH_NORMAL_ANGLE)
    for areas in (solids * distinct.any(axis=0)[solids] if distinct.any() else None, shades, pieces):
        if areas is not None:
            cut(labels, areas)
    plain = cut(labels, hues)
    planes, centres, colours = _describe(labels, grid.points, grid.colours)
    _spread(labels, raised, planes, colours, grid.points, grid.colours, focal, grid.noise)
    members = raised[labels.ravel()[raised] > 0]
    members, count = members[np.argsort(labels.ravel()[members].astype(np.uint16), kind="stable")], len(planes)
    owners = labels.ravel()[members]
    counts = np.bincount(owners, minlength=count)
    heights = np.bincount(owners, grid.heights.ravel()[members], count) / np.maximum(counts, 1)
    votes = np.bincount(owners * len(distinct) + solids.ravel()[members], minlength=count * len(distinct))
    return Patches(
        labels, planes, counts, centres, heights, colours, np.isin(np.arange(count), plain),
        votes.reshape(count, -1).argmax(axis=1), members, np.cumsum(counts) - counts,
    )  # fmt: skip


@subroutine
def tolerance_at(depth: float, noise: float) -> float:
    """Returns how far a point at this depth may lie from its patch's plane."""
    return _FLATNESS + 1.5 * noise * depth * depth


@subroutine
def offset_from(planes: Array, patch: int, points: Array, row: int, column: int) -> float:
    """Returns a point's signed distance from a patch's plane, positive on the camera's side."""
    total = planes[patch, 3]
    for axis in range(3):
        total += planes[patch, axis] * points[row, column, axis]
    return total


@compiled
def _grow(
    labels: Array, seeds: Array, points: Array, normals: Array, raised: Array, focal: float, noise: float, angle: float
) -> None:
    """Grows a patch from each seed that has none yet, and refits its plane as it grows."""
    (down, across), least_cosine = labels.shape, math.cos(angle)
    label, queue, sums = labels.max() + 1, np.empty(len(seeds), np.int64), np.zeros(SUMS)
    tried = np.zeros(labels.shape, np.bool_)
    for seed in seeds:
        row, column = divmod(seed, across)
        if labels[row, column] or tried[row, column]:
            continue
        x, y, z = float(normals[row, column, 0]), float(normals[row, column, 1]), float(normals[row, column, 2])
        offset = -(x * points[row, column, 0] + y * points[row, column, 1] + z * points[row, column, 2])
        labels[row, column], queue[0], done, size, refit_at = label, seed, 0, 1, 2 * _MIN_POINTS
        sums[:] = 0
        while done < size:
            row, column = divmod(queue[done], across)
            depth, done = points[row, column, 2], done + 1
            add_point(sums, points[row, column, 0], points[row, column, 1], depth)
            if done == refit_at:
                x, y, z, offset = plane_of(sums)
                refit_at += refit_at // 4
            step, tolerance = max_step(depth, focal, noise), tolerance_at(depth, noise)
            for rows, columns in _NEIGHBOURS:
                i, j = row + rows, column + columns
                if (
                    0 <= i < down
                    and 0 <= j < across
                    and raised[i, j]
                    and not labels[i, j]
                    and abs(points[i, j, 2] - depth) < step
                    and x * normals[i, j, 0] + y * normals[i, j, 1] + z * normals[i, j, 2] > least_cosine
                    and abs(x * points[i, j, 0] + y * points[i, j, 1] + z * points[i, j, 2] + offset) < tolerance
                ):
                    labels[i, j], queue[size], size = label, i * across + j, size + 1
        if size >= _MIN_POINTS:
            label += 1
            continue
        for member in queue[:size]:
            row, column = divmod(member, across)
            labels[row, column], tried[row, column] = 0, True


@compiled
def _describe(labels: Array, points: Array, colours: Array) -> tuple[Array, Array, Array]:
    """Returns each patch's plane, its centre and its mean colour."""
    count = labels.max() + 1
    sums, planes, centres, means = (
        np.zeros((count, SUMS)),
        np.zeros((count, 4)),
        np.zeros((count, 3)),
        np.zeros((count, 3)),
    )
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            label = labels[row, column]
            if label:
                add_point(sums[label], points[row, column, 0], points[row, column, 1], points[row, column, 2])
                for axis in range(3):
                    centres[label, axis] += points[row, column, axis]
                    means[label, axis] += colours[row, column, axis]
    for patch in range(1, count):
        planes[patch, 0], planes[patch, 1], planes[patch, 2], planes[patch, 3] = plane_of(sums[patch])
        for axis in range(3):
            centres[patch, axis] /= max(sums[patch, 0], 1.0)
            means[patch, axis] /= max(sums[patch, 0], 1.0)
    return planes, centres, means


@compiled
def _spread(
    labels: Array, raised: Array, planes: Array, means: Array, points: Array, colours: Array, focal: float, noise: float
) -> None:
    """Gives each point that has no patch to the neighbouring patch whose plane and colour fit it best."""
    down, across = labels.shape
    chosen, costs = np.zeros(len(raised), np.int32), np.full(len(raised), np.inf)
    free = np.empty(len(raised), np.int64)
    count = 0
    for index in raised:
        if not labels[index // across, index % across]:
            free[count], count = index, count + 1
    for _ in range(_SPREAD_ROUNDS):
        for place in range(count):
            row, column = divmod(free[place], across)
            depth = points[row, column, 2]
            for rows, columns in _NEIGHBOURS:
                i, j = row + rows, column + columns
                if not (0 <= i < down and 0 <= j < across and labels[i, j]) or labels[i, j] == chosen[place]:
                    continue
                cost = abs(offset_from(planes, labels[i, j], points, row, column)) / tolerance_at(depth, noise)
                if cost < _SPREAD_SLACK and abs(points[i, j, 2] - depth) < 2 * max_step(depth, focal, noise):
                    for channel in range(3):
                        cost += abs(colours[row, column, channel] - means[labels[i, j], channel]) / COLOUR_LEVELS
                    if cost < costs[place]:
                        chosen[place], costs[place] = labels[i, j], cost
        for place in range(count):
            labels[free[place] // across, free[place] % across] = chosen[place]
