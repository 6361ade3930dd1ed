"""The learnt part of φ_O (6.2): the acceleration that a warped or draughty table causes at each position."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array

# The units in each hidden layer. A small network stays smooth where little motion was seen. The width is part of the
# stored format, and must match `SLOPE_SHAPES`.
_WIDTH = 16


class SlopeModel(nn.Module):
    """A multilayer perceptron that maps (N, 2) positions to (N, 2) accelerations, scaled by `strength`.

    `low` and `high` are the corners of the area in which motion was seen. A position outside it gets the value at the
    nearest edge.
    """

    low: Tensor
    high: Tensor
    strength: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 2)
        )
        for name, value in (("low", -torch.ones(2)), ("high", torch.ones(2)), ("strength", torch.ones(1))):
            self.register_buffer(name, value)

    def forward(self, places: Tensor) -> Tensor:
        return self.layers((2 * (places - self.low) / (self.high - self.low) - 1).clamp(-1, 1)) * self.strength


_latest: list[tuple[Mapping[str, Array], SlopeModel]] = []


def _network(weights: Mapping[str, Array]) -> SlopeModel:
    """Returns a network with these weights. The last is cached, since building it takes longer than a prediction."""
    for known, network in _latest:
        if known is weights:
            return network
    network = SlopeModel().double()
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    _latest[:] = [(weights, network)]
    return network


def slope_function(weights: Mapping[str, Array], camera: Pose) -> Callable[[Array], Array] | None:
    """Returns a function from positions to accelerations, both in the camera's frame, or None without weights."""
    if not weights:
        return None
    network = _network(weights)

    def slope(places: Array) -> Array:
        pairs = np.asarray(camera.origin + camera.heading * places).view(float).reshape(-1, 2)
        with torch.inference_mode():
            return network(torch.from_numpy(pairs)).numpy().view(complex)[:, 0] / camera.heading

    return slope
