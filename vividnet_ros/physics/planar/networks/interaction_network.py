"""The interaction network (6.1)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.scene.planar.polygons import Array

_WIDTH = 64


def give(inverse_mass: Array, inverse_inertia: Array, arms: Array) -> tuple[Array, Array, Array]:
    """The first three fields of `Relations`, for (N, 2) free senders and receivers with these arms to the contact."""
    linear, x, y = inverse_mass.sum(axis=1), arms.real, arms.imag
    turning = [(inverse_inertia * product).sum(axis=1) for product in (y * y, x * x, -x * y)]
    return linear + turning[0], linear + turning[1], turning[2]


class Relations(NamedTuple):
    """N contacts (table 6.1), each in its own frame: +x is the normal, from sender to receiver.

    The first three fields say how far the contact yields to a unit impulse. They are all that an
    impact feels of the two bodies' masses, shapes and joints.
    """

    normal: Array
    tangent: Array
    coupling: Array  # Along the surface, for an impulse along the normal.
    velocity: Array  # Of the receiver's surface against the sender's.
    restitution: Array
    friction: Array

    def features(self) -> tuple[Array, Array, Array]:
        """The network's input, free of length, mass and time, with the two scales that turn its output into an impulse.

        An impulse is `normal × (a + i × slant × b)` for the output (a, b).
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
    """φ_R (6.1): a contact's impulse, as a point in its friction cone."""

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
        """The push along the normal, and the share of the cone's width used along the surface.

        Averaging with the mirror image makes a head-on impact come out exactly straight.
        """
        # A step has so few contacts that calling each layer as a module would cost more than its arithmetic.
        hidden = (features * self._mirror).flatten(0, 1)
        for weight, bias in self._weights[:-1]:
            hidden = functional.silu(functional.linear(hidden, weight, bias))
        own, mirrored = functional.linear(hidden, *self._weights[-1]).chunk(2)
        push, share = torch.addcmul(own, mirrored, self._parity).unbind(1)
        return push.clamp(-6, 6).mul(0.5).exp(), share.tanh()


class InteractionNetwork:
    def __init__(self, weights: Path = checkpoints.SHIPPED / "relations.npz") -> None:
        self.relation_model = RelationModel()
        checkpoints.load_weights(self.relation_model, weights)

    def effects(self, relations: Relations) -> Array:
        """The impulse on each receiver, in its contact's frame. The sender takes the opposite, which keeps momentum."""
        # A blow straight at a pivot moves nothing, and must not be divided by that.
        least = 1e-6 * (relations.normal + relations.tangent) + 1e-150
        normal, tangent, coupling = relations.normal + least, relations.tangent + least, relations.coupling
        features, scale, friction = relations._replace(normal=normal, tangent=tangent).features()
        with torch.inference_mode():
            push, share = (output.numpy() for output in self.relation_model(torch.from_numpy(features)))
        impulse = scale * push * (1 + 1j * friction * share)
        # The network's small errors must not add up to energy from nowhere, so an impulse stops at the elastic one.
        stored = normal * impulse.real**2 + 2 * coupling * impulse.real * impulse.imag + tangent * impulse.imag**2
        taken = -2 * (impulse * relations.velocity.conj()).real
        return impulse * np.minimum(np.maximum(taken, 0) / (stored + 1e-300), 1)
