"""The classical capsule network of Sabour, Frosst and Hinton's *Dynamic Routing Between Capsules*."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from vividnet_ros.capsules.marks.ink import SIDE

# The dimensions of a primary capsule and of a class's capsule, as in the paper.
PRIMARY_DIMENSIONS, DIMENSIONS = 8, 16
# The paper's margins: a capsule should be longer than the first if its class is present, and else under the second.
_PRESENT, _ABSENT = 0.9, 0.1
# The paper's weight on the loss of absent classes. They are the majority, and would otherwise shrink every capsule.
_ABSENT_WEIGHT = 0.5


def squash(vectors: Tensor) -> Tensor:
    """Scales each vector along the last axis from length n to n² / (1 + n²), keeping its direction."""
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * (squared + 1e-12).sqrt() / (1 + squared)


def route(predictions: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """Runs routing-by-agreement on (parts, batch, classes, dimensions) predictions.

    Returns the (batch, classes, dimensions) capsules, and the (parts, batch, classes) coupling coefficients.
    """
    # The gradient flows through the last round only, which halves the cost of a training step.
    fixed, logits = predictions.detach(), predictions.new_zeros(predictions.shape[:3])
    for _ in range(rounds - 1):
        capsules = squash((logits.softmax(-1)[..., None] * fixed).sum(0))
        logits = logits + (fixed * capsules).sum(-1)
    coupling = logits.softmax(-1)
    return squash((coupling[..., None] * predictions).sum(0)), coupling


def margin_loss(lengths: Tensor, present: Tensor) -> Tensor:
    """Returns the paper's margin loss for (batch, classes) capsule lengths. `present` is 1 or 0 for each."""
    short, long = (_PRESENT - lengths).relu().square(), (lengths - _ABSENT).relu().square()
    return (present * short + _ABSENT_WEIGHT * (1 - present) * long).sum(1).mean()


def convolutions(size: str) -> nn.Sequential:
    """Builds the convolutional layers. Each primary capsule is eight of their output channels at one place."""
    if size == "published":
        return nn.Sequential(nn.Conv2d(1, 256, 9), nn.ReLU(), nn.Conv2d(256, 256, 9, 2))
    layers: list[nn.Module] = []
    for (before, after), stride in zip(pairwise((1, 16, 32, 32, 64)), (1, 2, 1, 2), strict=True):
        layers += [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Conv2d(64, 48, 3))


class CapsNet(nn.Module):
    """A capsule network with one output capsule for each class, and a decoder that draws a capsule's picture.

    Pictures are (batch, 1, side, side), with ink 1 and background 0. `rounds` is the number of routing iterations.
    """

    dimensions = DIMENSIONS

    def __init__(self, classes: int, size: str = "small", rounds: int = 3, side: int = SIDE) -> None:
        super().__init__()
        self.classes, self.rounds, self.side = classes, rounds, side
        self.convolutions = convolutions(size).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        with torch.no_grad():
            parts = self.convolutions.eval()(torch.zeros(1, 1, side, side)).numel() // PRIMARY_DIMENSIONS
        # At this scale, an evenly coupled capsule starts with a length that neither vanishes nor saturates.
        spread = 0.15 * classes / parts**0.5
        self.matrices = nn.Parameter(spread * torch.randn(parts, PRIMARY_DIMENSIONS, classes * DIMENSIONS))
        widths = (classes * DIMENSIONS, *((512, 1024) if size == "published" else (128, 256)))
        hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        self.decoder = nn.Sequential(*hidden, nn.Linear(widths[-1], side**2), nn.Sigmoid())
        self.train()

    def forward(self, pictures: Tensor) -> Tensor:
        """Returns the (batch, classes, dimensions) capsules of the pictures. This is the thesis's encoder γ."""
        features = self.convolutions(pictures.contiguous(memory_format=torch.channels_last))
        primary = squash(features.permute(0, 2, 3, 1).reshape(len(pictures), -1, PRIMARY_DIMENSIONS))
        predictions = torch.bmm(primary.transpose(0, 1), self.matrices).unflatten(-1, (self.classes, DIMENSIONS))
        return route(predictions, self.rounds)[0]

    def decode(self, capsules: Tensor, classes: Tensor) -> Tensor:
        """Draws a picture from each of (batch, dimensions) capsules of these classes. This is the decoder g."""
        masked = nn.functional.one_hot(classes, self.classes)[..., None] * capsules[:, None]
        return self.decoder(masked.flatten(1)).reshape(-1, 1, self.side, self.side)
