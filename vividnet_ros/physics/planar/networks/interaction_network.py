"""The interaction network (6.1): a learnt model of the impulse that two bodies exchange in an impact.

A contact is described in its own frame, where +x is the normal from sender to receiver (table 6.1). The bodies' masses,
shapes and joints affect an impact only through its compliance: the change of its relative velocity per unit of impulse.
That has three parts: `normal` for an impulse along the normal, `tangent` for one along the surface, and their
`coupling`.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row, row_type
from vividnet_ros.physics.planar.vectors import clamp, dot
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.weight_files import SHIPPED_WEIGHTS, read_weights

# The number of the network's inputs, and of those, listed first, that change sign when a contact is mirrored.
FEATURES, MIRRORED_FEATURES = 6, 3
# The units in each hidden layer. The network runs at every impact, so it is kept small. The shipped weights have this
# width.
WIDTH = 64
# The shape of the working memory: a layer's input and its output, each for the contact and for its mirror image.
SCRATCH_SHAPE = (2, 2, WIDTH)
# The weights and biases of the four layers, numbered as in torch's module.
_WEIGHTS = row_type(
    **{
        f"{name}{2 * layer}": (np.float32, shape)
        for layer, sizes in enumerate(((WIDTH, FEATURES), (WIDTH, WIDTH), (WIDTH, WIDTH), (2, WIDTH)))
        for name, shape in (("weight", sizes), ("bias", sizes[:1]))
    }
)


class InteractionNetwork:
    """Holds the pre-trained relation model φ_R. `weights` is the table of one row that the compiled code reads."""

    def __init__(self, path: Path = SHIPPED_WEIGHTS / "relations.npz") -> None:
        self.weights = np.zeros(1, _WEIGHTS)
        for name, values in read_weights(path).items():
            _, layer, part = name.split(".")
            self.weights[part + layer] = values


@subroutine
def compliance(
    inverse_mass: Any, sender_inverse_inertia: Any, sender_arm: Any, receiver_inverse_inertia: Any, receiver_arm: Any
) -> tuple[Any, Any, Any]:
    """Returns the compliance between bodies that have no joints, for one contact or for arrays of them.

    `inverse_mass` is the sum of the two bodies'. The arms lead from their centres of mass to the contact.
    """
    a, b, i, j = sender_arm, receiver_arm, sender_inverse_inertia, receiver_inverse_inertia
    normal, tangent = i * a.imag**2 + j * b.imag**2, i * a.real**2 + j * b.real**2
    return inverse_mass + normal, inverse_mass + tangent, -i * a.real * a.imag - j * b.real * b.imag


@subroutine
def features(
    normal: Any, tangent: Any, coupling: Any, velocity: Any, restitution: Any, friction: Any
) -> tuple[Any, ...]:
    """Returns the network's dimensionless inputs, for one contact or for arrays of them.

    `velocity` is that of the receiver's surface relative to the sender's. For the output (push, share), the impulse is
    `scale × push × (1 + i × friction × share)`, where `scale` would just stop the approach without friction.
    """
    ratio = np.sqrt(tangent / normal)
    slip, cone = velocity.imag / ratio / -velocity.real, friction * ratio
    lopsided = coupling / (normal * ratio)
    return np.arctan(slip), np.arcsinh(slip) / 2, lopsided, restitution, np.arctan(cone), np.log(cone + 0.02) / 2


@subroutine
def impulse_of(
    weights: Row,
    normal: float,
    tangent: float,
    coupling: float,
    velocity: complex,
    restitution: float,
    friction: float,
    scratch: Array,
) -> complex:
    """Returns the impulse on the receiver. The sender takes the opposite one, which conserves momentum."""
    # An impact aimed straight at a pivot has no compliance, so a small floor prevents a division by zero.
    floor = 1e-6 * (normal + tangent) + 1e-150
    normal, tangent = normal + floor, tangent + floor
    inputs = features(normal, tangent, coupling, velocity, restitution, friction)
    for index in range(FEATURES):
        scratch[0, 0, index] = inputs[index]
        scratch[0, 1, index] = -inputs[index] if index < MIRRORED_FEATURES else inputs[index]
    _silu(_linear(weights.weight0, weights.bias0, scratch, 0), scratch)
    _silu(_linear(weights.weight2, weights.bias2, scratch, 1), scratch)
    _silu(_linear(weights.weight4, weights.bias4, scratch, 0), scratch)
    _linear(weights.weight6, weights.bias6, scratch, 1)
    push = math.exp(clamp(float(scratch[0, 0, 0] + scratch[0, 1, 0]), -6.0, 6.0) / 2)
    impulse = -velocity.real / normal * push * complex(1, friction * math.tanh(scratch[0, 0, 1] - scratch[0, 1, 1]))
    # The network's small errors must not create energy, so an impulse is limited to the perfectly elastic one.
    stored = normal * impulse.real**2 + 2 * coupling * impulse.real * impulse.imag + tangent * impulse.imag**2
    return impulse * min(max(-2 * dot(impulse, velocity), 0.0) / (stored + 1e-300), 1.0)


@subroutine
def _linear(weight: Array, bias: Array, scratch: Array, half: int) -> int:
    """Applies a layer to this half of the working memory, and returns the other half, which holds the result."""
    for unit in range(weight.shape[0]):
        direct = mirrored = bias[unit]
        for index in range(weight.shape[1]):
            direct += weight[unit, index] * scratch[half, 0, index]
            mirrored += weight[unit, index] * scratch[half, 1, index]
        scratch[1 - half, 0, unit], scratch[1 - half, 1, unit] = direct, mirrored
    return 1 - half


@subroutine
def _silu(half: int, scratch: Array) -> None:
    for side in range(2):
        for unit in range(WIDTH):
            value = scratch[half, side, unit]
            scratch[half, side, unit] = value / (np.float32(1) + quick_exp(-value))


@subroutine
def quick_exp(x: Any) -> Any:
    """Returns exp(x) to about five digits near 0, in the precision of `x`. A loop over `math.exp` is not vectorised."""
    one = np.float32(1)
    x = min(max(x, np.float32(-16)), np.float32(16)) * np.float32(1 / 16)
    power = one + x * (
        one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * (np.float32(1 / 24) + x * np.float32(1 / 120))))
    )
    for _ in range(4):
        power *= power
    return power
