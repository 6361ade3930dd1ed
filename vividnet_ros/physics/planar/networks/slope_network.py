"""The network for the acceleration that a warped or draughty table causes at each position, for training."""

import torch
from torch import Tensor, nn

from vividnet_ros.physics.planar.networks.learnt_networks import WIDTH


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
            nn.Linear(2, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 2)
        )
        for name, value in (("low", -torch.ones(2)), ("high", torch.ones(2)), ("strength", torch.ones(1))):
            self.register_buffer(name, value)

    def forward(self, places: Tensor) -> Tensor:
        return self.layers((2 * (places - self.low) / (self.high - self.low) - 1).clamp(-1, 1)) * self.strength
