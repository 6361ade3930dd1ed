"""Fits known outlines to the edges near them, and searches for an outline that is not where it was expected.

A pose is a row of x, y, angle, width and height, in frame pixels. An outline is given in its own frame, with its width
and height scaled to 1, so that one model serves every shape.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.scene.planar.polygons import Array

# The number of values in a pose, and of the first ones among them, which leave its size as it is.
POSE, RIGID_POSE = 5, 3
# The size is fitted only if this share of the outline is free, along both axes. Otherwise an edge on one side cannot
# tell growth from motion.
_MIN_SIZING_COVERAGE = 0.9
# The scale of the robust weights in each round of a fit, in tolerances. The first is wide enough to take in an outline
# that was placed a few pixels off, and the last ignores stray edges.
_ANNEALING = (12.0, 4.0, 1.5, 1.5)
# The damping of a fit, in points. It leaves whatever the edges do not fix, such as a disc's angle, as it was expected.
_DAMPING = 0.02
# The search compares every this-many-th point of the outline, which is ample to place it to a working pixel.
_SEARCH_STRIDE = 4
# It compares colours this many working pixels inside and outside the outline, which is just past the edge's blur.
_SEARCH_DEPTH = 1.5
# The cap on a colour difference in the search, in grey levels summed over the channels. It limits what a highlight or
# a neighbour of very different colour can count for.
_MAX_DIFFERENCE = 90.0
# The cost of each working pixel of distance, in the same unit, so that the nearest of two lookalikes is found.
_DISTANCE_COST = 6.0


class PoseFits(NamedTuple):
    """The fitted poses of R outlines, and an (R,) array for each measure of the fits. Lengths are in frame pixels."""

    poses: Array  # (R, POSE)
    coverage: Array  # the share of the outline that is free
    agreement: Array  # the share of that which lies on an edge
    roughness: Array  # the RMS distance from those edges
    shift: Array  # the furthest that a point was moved along its normal


@compiled
def placed(poses: Array, points: Array) -> Array:
    """Returns the (R, N) points of R outlines, moved from their own frames to these poses."""
    result = np.empty_like(points)
    for row in range(len(points)):
        x, y, angle, width, height = poses[row]
        heading = cmath.rect(1.0, angle)
        for index, point in enumerate(points[row]):
            result[row, index] = complex(x, y) + heading * complex(point.real * width, point.imag * height)
    return result


@subroutine
def _normal(tangent: complex, width: float, height: float) -> complex:
    """Returns the outward unit normal of an outline of this size, in its own axes."""
    x, y = tangent.imag * height, -tangent.real * width
    length = math.sqrt(x * x + y * y)
    return complex(x / length, y / length)


@compiled
def normals_at(poses: Array, tangents: Array) -> Array:
    """Returns the (R, N) outward unit normals of R outlines at these poses."""
    result = np.empty_like(tangents)
    for row in range(len(tangents)):
        heading = cmath.rect(1.0, poses[row, 2])
        for index, tangent in enumerate(tangents[row]):
            result[row, index] = heading * _normal(tangent, poses[row, 3], poses[row, 4])
    return result


@subroutine
def _share(jacobian: Array, part: Array, whole: Array) -> float:
    """Returns the share that the weights `part` have of `whole`, among the points that fix the worse of the two axes.

    A bar's few end points thus count for as much as its long sides.
    """
    least = 1.0
    for axis in range(2):
        some, total = 0.0, 1e-9
        for index in range(len(part)):
            some += part[index] * jacobian[index, axis] ** 2
            total += whole[index] * jacobian[index, axis] ** 2
        least = min(least, some / total)
    return least


@compiled
def _solved(jacobian: Array, weights: Array, offsets: Array, count: int) -> Array:
    """Returns the damped weighted least-squares change of a pose, of which only the first `count` values may change."""
    system, change = np.zeros((POSE, POSE + 1)), np.zeros(POSE)
    for row in range(count):
        system[row, row] = _DAMPING
        for index in range(len(weights)):
            weighted = weights[index] * jacobian[index, row]
            system[row, POSE] += weighted * offsets[index]
            for column in range(count):
                system[row, column] += weighted * jacobian[index, column]
    # Gauss-Jordan elimination, which needs no pivoting since the matrix is positive definite.
    for pivot in range(count):
        for row in range(count):
            factor = (row != pivot) * system[row, pivot] / system[pivot, pivot]
            for column in range(POSE + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(count):
        change[row] = system[row, POSE] / system[row, row]
    return change


@compiled
def fit_poses(
    poses: Array,
    points: Array,
    tangents: Array,
    offsets: Array,
    evidence: Array,
    free: Array,
    allowed: Array,
    max_unknowns: int,
) -> PoseFits:
    """Fits R poses to the edges that were found `offsets` along the outlines' normals, by reweighted least squares.

    Only `free` points count, in proportion to their `evidence`. `allowed` is each outline's tolerance.
    `max_unknowns` is `POSE`, or `RIGID_POSE` to hold every size.
    """
    fitted, measures, count = poses.copy(), np.zeros((4, len(poses))), points.shape[1]
    coverage, agreement, roughness, furthest = measures[0], measures[1], measures[2], measures[3]
    jacobian, weights, counted, support = np.empty((count, POSE)), np.empty(count), np.empty(count), np.empty(count)
    for row in range(len(poses)):
        angle, width, height = poses[row, 2:]
        size = math.sqrt(width * height)
        for index, point in enumerate(points[row]):
            normal = _normal(tangents[row, index], width, height)
            turning = (point.real * width * normal.imag - point.imag * height * normal.real) / size
            jacobian[index, 0], jacobian[index, 1], jacobian[index, 2] = normal.real, normal.imag, turning
            jacobian[index, 3], jacobian[index, 4] = normal.real * point.real, normal.imag * point.imag
            counted[index] = free[row, index]
        coverage[row] = _share(jacobian, counted, np.ones(count))
        unknowns = RIGID_POSE if coverage[row] < _MIN_SIZING_COVERAGE else max_unknowns
        residuals, change = offsets[row].copy(), np.zeros(POSE)
        for scale in _ANNEALING:
            for index in range(count):
                misfit = residuals[index] / (scale * allowed[row])
                weights[index] = counted[index] * evidence[row, index] / (1 + misfit**2) ** 2
            change = _solved(jacobian, weights, offsets[row], unknowns)
            for index in range(count):
                residuals[index] = offsets[row, index]
                for value in range(POSE):
                    residuals[index] -= jacobian[index, value] * change[value]
        squares, total = 0.0, 1e-9
        for index in range(count):
            misfit = abs(residuals[index]) / allowed[row]
            support[index] = counted[index] * (evidence[row, index] > 0) / (1 + (misfit / 1.5) ** 4)
            squares, total = squares + counted[index] * min(misfit, 3.0) ** 2, total + counted[index]
            furthest[row] = max(furthest[row], abs(offsets[row, index] - residuals[index]))
        agreement[row] = _share(jacobian, support, counted)
        roughness[row] = allowed[row] * math.sqrt(squares / total)
        shift = cmath.rect(1.0, angle) * complex(change[0], change[1])
        change[0], change[1], change[2] = shift.real, shift.imag, change[2] / size
        for value in range(POSE):
            fitted[row, value] += change[value]
    return PoseFits(fitted, coverage, agreement, roughness, furthest)


@subroutine
def _difference(picture: Array, place: complex, colour: Array) -> float:
    """Returns the capped difference between a colour and the pixel nearest to a place."""
    y = min(max(int(place.imag + 0.5), 0), picture.shape[0] - 1)
    x = min(max(int(place.real + 0.5), 0), picture.shape[1] - 1)
    total = 0.0
    for channel in range(3):
        total += abs(picture[y, x, channel] - colour[channel])
    return min(total, _MAX_DIFFERENCE)


@compiled
def best_shift(picture: Array, points: Array, normals: Array, colour: Array, reach: int) -> complex:
    """Returns the shift, of up to `reach` pixels, that best gives an outline this BGR colour inside and not outside."""
    best, least = 0j, math.inf
    for down in range(-reach, reach + 1):
        for across in range(-reach, reach + 1):
            shift, cost = complex(across, down), _DISTANCE_COST * math.sqrt(across**2 + down**2)
            for index in range(0, len(points), _SEARCH_STRIDE):
                place, depth = points[index] + shift, _SEARCH_DEPTH * normals[index]
                cost += _difference(picture, place - depth, colour)
                cost += _MAX_DIFFERENCE - _difference(picture, place + depth, colour)
                if cost >= least:
                    break
            else:
                best, least = shift, cost
    return best
