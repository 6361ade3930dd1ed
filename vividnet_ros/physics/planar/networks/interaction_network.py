"""The interaction network (6.1): a learnt model of the impulse that two bodies exchange in an impact."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.weight_files import SHIPPED_WEIGHTS

# The units in each hidden layer. The network runs at every impact, so it is kept small. The shipped weights have this
# width.
_WIDTH = 64


def compliance(inverse_mass: Array, inverse_inertia: Array, arms: Array) -> tuple[Array, Array, Array]:
    """Returns the first three fields of `Relations` for contacts between bodies that have no joints.

    Each argument is (N, 2), for the sender and the receiver. `arms` lead from their centres of mass to the contact, in
    the contact's frame.
    """
    linear, x, y = inverse_mass.sum(axis=1), arms.real, arms.imag
    turning = [(inverse_inertia * product).sum(axis=1) for product in (y * y, x * x, -x * y)]
    return linear + turning[0], linear + turning[1], turning[2]


class Relations(NamedTuple):
    """A batch of N contacts (table 6.1), each in its own frame, where +x is the normal from sender to receiver.

    The first three fields are the contact's inverse effective mass: the change of its relative velocity per unit of
    impulse. The bodies' masses, shapes and joints affect an impact only through these fields.
    """

    normal: Array  # Along the normal, for an impulse along the normal.
    tangent: Array  # Along the surface, for an impulse along the surface.
    coupling: Array  # Along the surface, for an impulse along the normal.
    velocity: Array  # Of the receiver's surface relative to the sender's.
    restitution: Array
    friction: Array

    def features(self) -> tuple[Array, Array, Array]:
        """Returns the network's (N, 6) dimensionless input, and the two factors that turn its output into impulses.

        The factors are `scale`, the normal impulse that would just stop the approach without friction, and `friction`.
        For the output (push, share), the impulse is `scale × push × (1 + i × friction × share)`.
        """
        normal, tangent, coupling = self[:3]
        ratio = np.sqrt(tangent / normal)
        slip = np.arctan2(self.velocity.imag / ratio, -self.velocity.real)
        cone = self.friction * ratio
        columns = (
            slip,
            np.arcsinh(np.tan(slip)) / 2,
            coupling / (normal * ratio),
            self.restitution,
            np.arctan(cone),
            np.log(cone + 0.02) / 2,
        )
        return np.array(columns, np.float32).T, -self.velocity.real / normal, self.friction


class RelationModel(nn.Module):
    """The relation model φ_R (6.1): a multilayer perceptron that gives an impulse as a point in the friction cone."""

    _mirror: Tensor
    _parity: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(6, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 2),
        )  # fmt: skip
        self.register_buffer("_mirror", torch.tensor([[[1.0] * 6], [[-1.0] * 3 + [1.0] * 3]]), persistent=False)
        self.register_buffer("_parity", torch.tensor([1.0, -1.0]), persistent=False)
        self._weights = [(layer.weight, layer.bias) for layer in self.layers if isinstance(layer, nn.Linear)]

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the scaled normal impulse, and the share of the maximum friction that acts, from -1 to 1.

        The output is averaged with that for the mirrored contact, so that a head-on impact comes out exactly straight.
        """
        # A step has so few contacts that calling each layer as a module would cost more than its arithmetic.
        hidden = (features * self._mirror).flatten(0, 1)
        for weight, bias in self._weights[:-1]:
            hidden = functional.silu(functional.linear(hidden, weight, bias))
        direct, mirrored = functional.linear(hidden, *self._weights[-1]).chunk(2)
        push, share = torch.addcmul(direct, mirrored, self._parity).unbind(1)
        return push.clamp(-6, 6).mul(0.5).exp(), share.tanh()


class InteractionNetwork:
    """Computes the impulses of impacts with the pre-trained relation model, on the CPU."""

    def __init__(self, weights: Path = SHIPPED_WEIGHTS / "relations.npz") -> None:
        self.relation_model = RelationModel()
        checkpoints.load_weights(self.relation_model, weights)

    def effects(self, relations: Relations) -> Array:
        """Returns the impulse on each receiver, in its contact's frame.

        The sender takes the opposite impulse, which conserves momentum.
        """
        # An impact aimed straight at a pivot has no compliance, so a small floor prevents a division by zero.
        floor = 1e-6 * (relations.normal + relations.tangent) + 1e-150
        normal, tangent, coupling = relations.normal + floor, relations.tangent + floor, relations.coupling
        features, scale, friction = relations._replace(normal=normal, tangent=tangent).features()
        with torch.inference_mode():
            push, share = (output.numpy() for output in self.relation_model(torch.from_numpy(features)))
        impulse = scale * push * (1 + 1j * friction * share)
        # The network's small errors must not create energy, so an impulse is limited to the perfectly elastic one.
        stored = normal * impulse.real**2 + 2 * coupling * impulse.real * impulse.imag + tangent * impulse.imag**2
        taken = -2 * (impulse * relations.velocity.conj()).real
        return impulse * np.minimum(np.maximum(taken, 0) / (stored + 1e-300), 1)
