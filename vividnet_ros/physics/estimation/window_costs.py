"""The robust cost of a window's roll-outs, and its quadratic approximation, in compiled code.

`states` are (trials, rows, frames, STATE). `seen` and `weights` are the (rows, frames, 3) measured poses and one over
their standard deviations, and may have more frames.
"""

import math

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.scene.planar.polygons import Array

# The scale of the Cauchy loss: a frame has half the weight when its error is this many times the window's typical
# error. A smaller value would discount plain noise, and a larger one would let a misread frame bend the fit.
_OUTLIER_RATIO = 4.0
# The weight of a frame, where an independent measurement has 1. Perception's errors last for a few frames, so full
# weight would make the fit overconfident.
_FRAME_WEIGHT = 0.3


@subroutine
def _square(states: Array, seen: Array, weights: Array, trial: int, row: int, frame: int) -> float:
    """Returns one pose's squared error in variances, or -1 if it was not measured."""
    total, measured = 0.0, False
    for axis in range(3):
        measured |= weights[row, frame, axis] > 0
        total += ((states[trial, row, frame, axis] - seen[row, frame, axis]) * weights[row, frame, axis]) ** 2
    return total if measured else -1.0


@subroutine
def _mean_loss(states: Array, seen: Array, weights: Array, scale: float, trial: int) -> tuple[float, int]:
    """Returns a trial's mean Cauchy loss, and the number of measured poses."""
    total, count = 0.0, 0
    for row in range(states.shape[1]):
        for frame in range(states.shape[2]):
            square = _square(states, seen, weights, trial, row, frame)
            if square != -1:
                total, count = total + scale * math.log(1 + square / scale), count + 1
    return total / max(count, 1), count


@compiled
def costs(states: Array, seen: Array, weights: Array, scale: float) -> Array:
    """Returns each trial's cost. `scale` is the squared scale of the Cauchy loss.

    The cost grows only as the logarithm of the mean loss. So a window that no law explains, such as one with a hand's
    push, hardly affects the parameters.
    """
    found = np.zeros(len(states))
    for trial in range(len(states)):
        loss, count = _mean_loss(states, seen, weights, scale, trial)
        found[trial] = _FRAME_WEIGHT * count * math.log(1 + loss)
    return found


@compiled
def linearised(states: Array, seen: Array, weights: Array, differences: Array) -> tuple[Array, Array, float]:
    """Linearises the cost at the first trial. Each further trial differs from that by one of the `differences`.

    Returns a matrix whose first row holds the weighted errors and whose others hold their derivatives, each row's mean
    squared error in variances, and the squared scale of the Cauchy loss.
    """
    trials, rows, frames, _ = states.shape
    squares, misfit, count = np.zeros(rows * frames), np.zeros(rows), 0
    for row in range(rows):
        first = count
        for frame in range(frames):
            square = _square(states, seen, weights, 0, row, frame)
            if square != -1:
                # An insertion sort, for the median.
                place, count = count, count + 1
                while place and squares[place - 1] > square:
                    squares[place], place = squares[place - 1], place - 1
                squares[place] = square
                misfit[row] += square
        misfit[row] /= max(count - first, 1)
    scale = _OUTLIER_RATIO**2 * (1 + squares[count // 2])
    window_weight = _FRAME_WEIGHT / (1 + _mean_loss(states, seen, weights, scale, 0)[0])
    found, column = np.zeros((trials, 3 * count)), 0
    for row in range(rows):
        for frame in range(frames):
            square = _square(states, seen, weights, 0, row, frame)
            if square == -1:
                continue
            for axis in range(3):
                weight = weights[row, frame, axis] * math.sqrt(window_weight / (1 + square / scale))
                nominal = states[0, row, frame, axis]
                found[0, column] = (nominal - seen[row, frame, axis]) * weight
                for trial in range(1, trials):
                    found[trial, column] = (states[trial, row, frame, axis] - nominal) * weight / differences[trial - 1]
                column += 1
    return found, misfit, scale
