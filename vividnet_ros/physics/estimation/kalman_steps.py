"""The arithmetic of the Kalman filter, in compiled code. Each body has its own state and covariance."""

import math

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.scene.planar.polygons import Array

# The levels of process noise to choose from: the standard deviation by which forces that the model lacks change a
# velocity within a second, in body sizes per second. They range from nearly undisturbed motion to a hard push.
_NOISE_LEVELS = (0.02, 0.2, 1.0, 5.0, 30.0)
# The penalty on each level, in twice the negative log-likelihood. Without it, measurement noise would pass for a push.
_NOISE_PENALTIES = (0.0, 2.0, 6.0, 8.0, 10.0)


@compiled
def innovation(sightings: Array, arms: Array, owners: Array, states: Array) -> tuple[Array, Array, Array]:
    """Compares the primitives' sightings with the bodies' states, and returns three arrays with an entry for each body.

    They are the weighted squared error, the information vector (Jᵀr) and the information matrix (JᵀJ) of its pose.
    `sightings` are (primitives, 2, 3): a pose and its weights. That pose is relative to the start of the primitive's
    body, which `owners` gives, and from whose centre `arms` lead to the primitives.
    """
    squares, gradients = np.zeros(len(states)), np.zeros((len(states), 3))
    information = np.zeros((len(states), 3, 3))
    for leaf in range(len(owners)):
        body, pose = owners[leaf], sightings[leaf, 0]
        turn = states[body, 2]
        arm = arms[leaf] * complex(math.cos(turn), math.sin(turn))
        offset = complex(pose[0] - states[body, 0], pose[1] - states[body, 1]) - arm
        errors = (offset.real, offset.imag, (pose[2] - turn + math.pi) % math.tau - math.pi)
        jacobian = ((1.0, 0.0, -arm.imag), (0.0, 1.0, arm.real), (0.0, 0.0, 1.0))
        for axis in range(3):
            precision = sightings[leaf, 1, axis] ** 2
            if not precision > 0:
                continue
            squares[body] += precision * errors[axis] ** 2
            for i in range(3):
                gradients[body, i] += precision * errors[axis] * jacobian[axis][i]
                for j in range(3):
                    information[body, i, j] += precision * jacobian[axis][i] * jacobian[axis][j]
    return squares, gradients, information


@compiled
def update(
    copies: Array, gradients: Array, information: Array, scales: Array, seconds: float, samples: Array
) -> tuple[Array, Array]:
    """Updates each body at the level of process noise that best explains its sighting.

    `copies` are an ensemble's (copies, bodies, STATE) predicted states, the first of them unvaried. `scales` are the
    (bodies, 3) variances of white-noise acceleration at level 1. `samples` are (bodies, draws, STATE) uncorrelated
    numbers of variance 1. Returns the changes to the first copy's states, and samples of their errors.
    """
    bodies = copies.shape[1]
    changes, errors = np.zeros((bodies, 6)), np.zeros(samples.shape)
    predicted, covariance, best, scratch = np.zeros((6, 6)), np.zeros((6, 6)), np.zeros((6, 6)), np.zeros((4, 6))
    for body in range(bodies):
        for i in range(6):
            for j in range(6):
                total = 0.0
                for copy in copies[1:]:
                    total += (copy[body, i] - copies[0, body, i]) * (copy[body, j] - copies[0, body, j])
                predicted[i, j] = total / (len(copies) - 1)
        least = math.inf
        for level in range(len(_NOISE_LEVELS)):
            for i in range(6):
                for j in range(6):
                    power = 3 - i // 3 - j // 3
                    added = _NOISE_LEVELS[level] ** 2 * scales[body, i % 3] * seconds**power / power
                    covariance[i, j] = predicted[i, j] + added * (i % 3 == j % 3)
            cost = _narrow(covariance, information[body], scratch) + _NOISE_PENALTIES[level]
            for i in range(3):
                cost -= gradients[body, i] * _times(covariance[i], gradients[body])
            if cost < least:
                least, best, covariance = cost, covariance, best
        for i in range(6):
            changes[body, i] = _times(best[i], gradients[body])
        _draw(best, samples[body], errors[body])
    return changes, errors


@subroutine
def _times(row: Array, pose: Array) -> float:
    """Returns the dot product of the first three entries."""
    return row[0] * pose[0] + row[1] * pose[1] + row[2] * pose[2]


@subroutine
def _narrow(covariance: Array, information: Array, scratch: Array) -> float:
    """Narrows a covariance, in place, by the information on its pose. Returns the log of the shrinking of its volume.

    The information is factored into three scalar measurements, which are applied in turn.
    """
    factor, column, shrinking = scratch[:3], scratch[3], 0.0
    _cholesky(information, factor)
    for axis in range(3):
        for i in range(6):
            column[i] = _times(covariance[i], factor[:, axis])
        variance = 1 + _times(column, factor[:, axis])
        shrinking += math.log(variance)
        for i in range(6):
            for j in range(6):
                covariance[i, j] -= column[i] * column[j] / variance
    return shrinking


@subroutine
def _cholesky(matrix: Array, factor: Array) -> None:
    """Writes the lower Cholesky factor of a matrix that may be singular. `factor` may be the matrix itself."""
    for j in range(len(matrix)):
        least = 1e-12 * matrix[j, j]
        for i in range(len(matrix)):
            rest = matrix[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if i == j:
                factor[j, j] = math.sqrt(rest) if rest > max(least, 0.0) else 0.0
            else:
                factor[i, j] = rest / factor[j, j] if i > j and factor[j, j] else 0.0


@subroutine
def _draw(covariance: Array, samples: Array, errors: Array) -> None:
    """Adds to `errors` the samples, scaled to have this covariance, which is overwritten."""
    _cholesky(covariance, covariance)
    for draw in range(len(samples)):
        for i in range(6):
            for j in range(i + 1):
                errors[draw, i] += covariance[i, j] * samples[draw, j]
