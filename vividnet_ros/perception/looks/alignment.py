"""Aligns a sparse template with a picture: a search over shifts, and then Gauss-Newton steps on a similarity.

A template is an (N, 7) array. A row has a point's x and y from the object's centre, its blue, green and red, the
difference in grey levels that it tolerates, and its weight. A pose is the centre's x and y, and the real and imaginary
parts of scale × exp(i × angle).
"""

import math
from typing import Any

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.scene.planar.polygons import Array

# The columns of a template.
X, Y, BLUE, TOLERANCE, WEIGHT = 0, 1, 2, 5, 6
# The search uses one point in this many.
_SEARCH_STEP = 4
# What a shift costs in the search, for each pixel from the guess. Among equal fits the nearest wins.
_SHIFT_COST = 0.003
# The Gauss-Newton steps.
_STEPS = 8
# How strongly the shift, the turn and the scale are held back, in squared grey levels a squared pixel. The turn of a
# plain disc then stays as it was, and a hand over an object does not shrink it.
_SHIFT_DAMPING, _TURN_DAMPING, _SCALE_DAMPING = 0.5, 6.0, 60.0


@subroutine
def _sampled(picture: Array, x: float, y: float, channel: int) -> tuple[Any, Any, Any]:
    """Returns the interpolated value at a point inside the picture, and its slopes along x and y."""
    column, row = int(x), int(y)
    across, down = x - column, y - row
    a, b = np.float64(picture[row, column, channel]), np.float64(picture[row, column + 1, channel])
    c, d = np.float64(picture[row + 1, column, channel]), np.float64(picture[row + 1, column + 1, channel])
    upper, lower = a + across * (b - a), c + across * (d - c)
    return upper + down * (lower - upper), (b - a) + down * ((d - c) - (b - a)), lower - upper


@subroutine
def _place(picture: Array, point: Array, x: float, y: float, real: float, imag: float) -> tuple[float, float, bool]:
    """Returns where a template's point lies at a pose, and whether that is inside the picture."""
    u, v = x + real * point[X] - imag * point[Y], y + imag * point[X] + real * point[Y]
    return u, v, 0 <= u < picture.shape[1] - 1 and 0 <= v < picture.shape[0] - 1


@subroutine
def _misfit(picture: Array, point: Array, u: float, v: float) -> float:
    """Returns the point's greatest difference from the picture in any channel, in tolerances."""
    largest = 0.0
    for channel in range(3):
        largest = max(largest, abs(_sampled(picture, u, v, channel)[0] - point[BLUE + channel]))
    return largest / point[TOLERANCE]


@subroutine
def _cost(picture: Array, template: Array, x: float, y: float, real: float, imag: float) -> float:
    total, weights = 0.0, 0.0
    for index in range(0, len(template), _SEARCH_STEP):
        point = template[index]
        u, v, inside = _place(picture, point, x, y, real, imag)
        total += point[WEIGHT] * (min(_misfit(picture, point, u, v) / 2, 1.0) if inside else 0.5)
        weights += point[WEIGHT]
    return total / weights


@compiled
def compared(picture: Array, template: Array, pose: Array) -> Array:
    """Returns (N, 4): each point's misfit in tolerances, or -1 outside the picture, and the picture's colour there."""
    found = np.full((len(template), 4), -1.0)
    for index in range(len(template)):
        u, v, inside = _place(picture, template[index], pose[0], pose[1], pose[2], pose[3])
        if inside:
            found[index, 0] = _misfit(picture, template[index], u, v)
            for channel in range(3):
                found[index, 1 + channel] = _sampled(picture, u, v, channel)[0]
    return found


@compiled
def aligned(picture: Array, template: Array, guess: Array, last: Array, reach: int) -> Array:
    """Returns the best pose within `reach` pixels of the guess. The `last` pose is tried as well."""
    x, y, real, imag = last[0], last[1], last[2], last[3]
    least, spacing = _cost(picture, template, x, y, real, imag) + _SHIFT_COST, 2
    for down in range(-(reach // spacing) * spacing, reach + 1, spacing):
        for across in range(-(reach // spacing) * spacing, reach + 1, spacing):
            cost = _cost(picture, template, guess[0] + across, guess[1] + down, guess[2], guess[3])
            cost += _SHIFT_COST * math.hypot(across, down)
            if cost < least:
                least, x, y, real, imag = cost, guess[0] + across, guess[1] + down, guess[2], guess[3]
    radius = math.sqrt((template[:, X] ** 2 + template[:, Y] ** 2).mean()) + 1
    turned, scaled, row = 0.0, 0.0, np.zeros(4)
    for _ in range(_STEPS):
        system, weights = np.zeros((4, 5)), 1e-9
        for point in template:
            u, v, inside = _place(picture, point, x, y, real, imag)
            if inside:
                weight = point[WEIGHT] / (1 + _misfit(picture, point, u, v) ** 2) ** 2
                weights += weight
                for channel in range(3):
                    value, row[0], row[1] = _sampled(picture, u, v, channel)
                    row[2] = (row[1] * (u - x) - row[0] * (v - y)) / radius
                    row[3] = (row[0] * (u - x) + row[1] * (v - y)) / radius
                    for i in range(4):
                        system[i, 4] += weight * row[i] * (point[BLUE + channel] - value)
                        for j in range(4):
                            system[i, j] += weight * row[i] * row[j]
        for i, damping in enumerate((_SHIFT_DAMPING, _SHIFT_DAMPING, _TURN_DAMPING, _SCALE_DAMPING)):
            system[i, i] += damping * weights
        system[2, 4] -= _TURN_DAMPING * weights * turned
        system[3, 4] -= _SCALE_DAMPING * weights * scaled
        _solve(system)
        x, y, turned, scaled = x + system[0, 4], y + system[1, 4], turned + system[2, 4], scaled + system[3, 4]
        angle, factor = system[2, 4] / radius, 1 + system[3, 4] / radius
        cosine, sine = factor * math.cos(angle), factor * math.sin(angle)
        real, imag = real * cosine - imag * sine, real * sine + imag * cosine
    return np.array([x, y, real, imag])


@subroutine
def _solve(system: Array) -> None:
    """Solves a positive definite (4, 5) system by Gauss-Jordan elimination. The result is its last column."""
    for pivot in range(4):
        for j in range(4, pivot - 1, -1):
            system[pivot, j] /= system[pivot, pivot]
        for i in range(4):
            if i != pivot:
                for j in range(4, pivot - 1, -1):
                    system[i, j] -= system[i, pivot] * system[pivot, j]
