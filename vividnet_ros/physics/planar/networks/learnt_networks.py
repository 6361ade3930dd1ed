"""Runs the networks that are learnt from watching: the table's slope, and the residuals of φ_R and φ_O (6.1).

A residual network adds what the named laws leave out. It reads a speed and a direction, and the embeddings of the kinds
concerned, which are added to its one hidden layer.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row, row_type
from vividnet_ros.physics.planar.networks.interaction_network import quick_exp
from vividnet_ros.physics.planar.vectors import TINY, clamp, norm
from vividnet_ros.scene.planar.polygons import Array

# The units in each hidden layer. A small network stays smooth where little motion was seen. The width is part of the
# stored format.
WIDTH = 16
# The maximum number of kinds in a model. Each adds ten parameters to the fit, which solves a dense system.
MAX_KINDS = 40
# The shapes of the slope network's arrays, by their names in torch. They are part of the stored format.
SLOPE_SHAPES = {
    "low": (2,), "high": (2,), "strength": (1,),
    "layers.0.weight": (WIDTH, 2), "layers.0.bias": (WIDTH,),
    "layers.2.weight": (WIDTH, WIDTH), "layers.2.bias": (WIDTH,),
    "layers.4.weight": (2, WIDTH), "layers.4.bias": (2,),
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Residual:
    """The weights of a residual network. The last three arrays have a row for each row of the model's traits.

    `speeds` are the lowest and highest that were seen, and others are read as the nearer of those. The network applies
    only to the kinds that it has `seen`. It may add energy to a kind only below that kind's `driven_speeds`.
    `explained` is the share of the error of held-out predictions that it removed.
    """

    speeds: Array
    hidden: Array  # (WIDTH, 3)
    output: Array  # (2, WIDTH)
    embeddings: Array  # (rows, WIDTH)
    seen: Array
    driven_speeds: Array
    explained: float = 0.0

    @staticmethod
    def shapes(rows: int) -> dict[str, tuple[int, ...]]:
        """Returns the shape of each array, for a model with this many rows of traits."""
        by_row = {"embeddings": (rows, WIDTH), "seen": (rows,), "driven_speeds": (rows,)}
        return {"speeds": (2,), "hidden": (WIDTH, 3), "output": (2, WIDTH)} | by_row

    def for_rows(self, rows: Sequence[int]) -> "Residual":
        """Returns the network for a model whose rows of traits were these before. It has not seen row 0."""
        return replace(self, **{name: getattr(self, name)[rows] for name in ("embeddings", "seen", "driven_speeds")})


_RESIDUAL = row_type(**{name: (float, shape) for name, shape in Residual.shapes(1 + MAX_KINDS).items()})
_LEARNT = row_type(
    impact=_RESIDUAL,
    motion=_RESIDUAL,
    **{name.replace(".", "_"): (float, shape) for name, shape in SLOPE_SHAPES.items()},
    has_slope=bool,
)


def packed(slope: Mapping[str, Array], impact: Residual | None, motion: Residual | None) -> Array:
    """Returns the networks as the table of one row that the compiled code reads."""
    learnt = np.zeros(1, _LEARNT)
    learnt["has_slope"] = bool(slope)
    for name, weights in slope.items():
        learnt[name.replace(".", "_")] = weights
    for part, residual in (("impact", impact), ("motion", motion)):
        for name in Residual.shapes(0) if residual else ():
            weights = getattr(residual, name)
            learnt[part][name][0, : len(weights)] = weights
    return learnt


@subroutine
def _tanh(x: float) -> float:
    return 1 - 2 / (1 + quick_exp(2 * x))


@subroutine
def slope_at(learnt: Row, place: complex, scratch: Array) -> complex:
    """Returns the acceleration that the table causes at a place. See `SlopeModel`."""
    x = clamp(2 * (place.real - learnt.low[0]) / (learnt.high[0] - learnt.low[0]) - 1, -1.0, 1.0)
    y = clamp(2 * (place.imag - learnt.low[1]) / (learnt.high[1] - learnt.low[1]) - 1, -1.0, 1.0)
    for unit in range(WIDTH):
        total = learnt.layers_0_weight[unit, 0] * x + learnt.layers_0_weight[unit, 1] * y
        scratch[0, 0, unit] = _tanh(total + learnt.layers_0_bias[unit])
    found = complex(learnt.layers_4_bias[0], learnt.layers_4_bias[1])
    for unit in range(WIDTH):
        total = learnt.layers_2_bias[unit]
        for index in range(WIDTH):
            total += learnt.layers_2_weight[unit, index] * scratch[0, 0, index]
        found += complex(learnt.layers_4_weight[0, unit], learnt.layers_4_weight[1, unit]) * _tanh(total)
    return found * learnt.strength[0]


@subroutine
def speed_input(speed: Any, low: float, high: float) -> Any:
    """Scales speeds from `low` to `high` to inputs from -1 to 1. The square root spreads out the slow ones."""
    root = np.sqrt(np.minimum(np.maximum(speed, low), high))
    return 2 * (root - math.sqrt(low)) / (math.sqrt(high) - math.sqrt(low) + TINY) - 1


@subroutine
def _residual(network: Row, speed: float, direction: complex, first: int, second: int) -> complex:
    """Returns the network's two outputs as one complex number. A `second` kind of 0 adds nothing."""
    pace, real, imaginary = speed_input(speed, network.speeds[0], network.speeds[1]), 0.0, 0.0
    for unit in range(WIDTH):
        total = network.embeddings[first, unit] + network.embeddings[second, unit] + network.hidden[unit, 0] * pace
        value = _tanh(total + network.hidden[unit, 1] * direction.real + network.hidden[unit, 2] * direction.imag)
        real, imaginary = real + network.output[0, unit] * value, imaginary + network.output[1, unit] * value
    return complex(real, imaginary)


@subroutine
def motion_residual(network: Row, velocity: complex, kind: int) -> complex:
    """Returns what φ_O's residual adds to a body's acceleration, divided by its velocity over the table.

    So the real part speeds the body up, and the imaginary part turns its path. A body at rest stays at rest.
    """
    speed = norm(velocity)
    return _residual(network, speed, velocity * (1 / (speed + TINY)), kind, 0)


@subroutine
def impact_residual(network: Row, velocity: complex, sender_kind: int, receiver_kind: int) -> complex:
    """Returns what φ_R's residual adds to an impact's restitution, plus i times what it adds to its friction.

    It reads the closing speed, and the angle of incidence. `velocity` is in the contact's frame.
    """
    incidence = complex(-velocity.real, abs(velocity.imag))
    return _residual(network, incidence.real, incidence * (1 / (norm(incidence) + TINY)), sender_kind, receiver_kind)
