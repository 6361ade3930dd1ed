"""The relation model φ_R as a torch module, for training. `interaction_network.py` runs its weights."""

import torch
from torch import Tensor, nn

from vividnet_ros.physics.planar.networks.interaction_network import FEATURES, MIRRORED_FEATURES, WIDTH


class RelationModel(nn.Module):
    """A multilayer perceptron that gives an impulse as a point in the friction cone (6.1)."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(FEATURES, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(),
            nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 2),
        )  # fmt: skip

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the scaled normal impulse, and the share of the maximum friction that acts, from -1 to 1.

        The output is averaged with that for the mirrored contact, so that a head-on impact comes out exactly straight.
        """
        flipped = torch.cat((-features[:, :MIRRORED_FEATURES], features[:, MIRRORED_FEATURES:]), dim=1)
        direct, mirrored = self.layers(features), self.layers(flipped)
        return (direct[:, 0] + mirrored[:, 0]).clamp(-6, 6).mul(0.5).exp(), (direct[:, 1] - mirrored[:, 1]).tanh()
