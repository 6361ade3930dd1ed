"""Measures how patches meet: at a jump in depth, or along a convex, smooth or concave crease."""

import math
from typing import NamedTuple

import numpy as np

from vividnet_ros.compiling import compiled
from vividnet_ros.perception.segmenting.geometry.patches import Patches, offset_from, tolerance_at
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.scene.planar.polygons import Array

# Two patches are neighbours across this many points with no patch, such as a camera's missing readings at an edge.
_MAX_GAP = 3
# The normals on the two sides of a border are read this many steps from it, where the crease no longer blurs them.
_NORMAL_STEPS = 2


class Borders(NamedTuple):
    """The B borders between patches."""

    pairs: Array  # (B, 2) patches, the lower first
    lengths: Array  # in points
    joined: Array  # the length along which the two surfaces meet, with no step between them
    bends: Array  # the angle between the two planes, positive for a convex crease and negative for a concave one
    kinks: Array  # the angle between the normals close to the border, which is small on a smoothly curved surface


def borders_of(grid: Surfels, patches: Patches) -> Borders:
    """Returns the borders between the patches."""
    rows = _crossings(patches.labels, patches.planes, grid.points, grid.normals, grid.lens[0], grid.noise)
    keys, border = np.unique(rows[:, 0].astype(np.int64), return_inverse=True)
    pairs, lengths = np.stack(np.divmod(keys, len(patches.planes)), axis=1), np.bincount(border)
    joined, kinks, *middle = (np.bincount(border, column) for column in rows.T[1:])
    middles = np.stack(middle, axis=1) / lengths[:, None]
    normals, inwards = patches.planes[pairs, :3], patches.centres[pairs] - middles[:, None]
    inwards /= np.linalg.norm(inwards, axis=2, keepdims=True) + 1e-9
    # At a convex crease, each patch runs away behind the other's plane.
    behind = -(normals * inwards[:, ::-1]).sum(axis=(1, 2))
    angles = np.arccos((normals[:, 0] * normals[:, 1]).sum(axis=1).clip(-1, 1))
    return Borders(pairs, lengths, joined, np.copysign(angles, behind), kinks / lengths)


@compiled
def _crossings(labels: Array, planes: Array, points: Array, normals: Array, focal: float, noise: float) -> Array:
    """Returns a row for each step from one patch to another: their key, whether they meet, the kink, and the place."""
    down, across = labels.shape
    rows, count = np.empty((2 * labels.size, 6), np.float64), 0
    for row in range(down):
        for column in range(across):
            a = labels[row, column]
            if not a:
                continue
            for south, east in ((0, 1), (1, 0)):
                i, j, steps = row + south, column + east, 1
                while i < down and j < across and not labels[i, j] and steps <= _MAX_GAP:
                    i, j, steps = i + south, j + east, steps + 1
                if i >= down or j >= across or labels[i, j] == 0 or labels[i, j] == a:
                    continue
                b = labels[i, j]
                depth, cosine, kink, apart = points[row, column, 2], 0.0, 0.0, 0.0
                near_a = max(row - _NORMAL_STEPS * south, 0), max(column - _NORMAL_STEPS * east, 0)
                near_b = min(i + _NORMAL_STEPS * south, down - 1), min(j + _NORMAL_STEPS * east, across - 1)
                near_a = near_a if labels[near_a] == a else (row, column)
                near_b = near_b if labels[near_b] == b else (i, j)
                for axis in range(3):
                    cosine += planes[a, axis] * planes[b, axis]
                    kink += normals[near_a[0], near_a[1], axis] * normals[near_b[0], near_b[1], axis]
                    apart += (points[row, column, axis] - points[i, j, axis]) ** 2
                    rows[count, 3 + axis] = (points[row, column, axis] + points[i, j, axis]) / 2
                step = max(abs(offset_from(planes, a, points, i, j)), abs(offset_from(planes, b, points, row, column)))
                # At a crease, a point lies off the other plane by its distance from the crease.
                sine = math.sqrt(max(1 - cosine * cosine, 0.0))
                allowed = 1.5 * tolerance_at(depth, noise) + (1 + steps) * sine * depth / focal
                rows[count, 0] = min(a, b) * len(planes) + max(a, b)
                rows[count, 1] = step < allowed and math.sqrt(apart) < (4 + 2 * steps) * depth / focal
                rows[count, 2], count = math.acos(min(max(kink, -1.0), 1.0)), count + 1
    return rows[:count]
