"""The loss and the gradient descent that train a capsule network."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vividnet_ros.capsules.marks.capsnet import CapsNet, margin_loss

# The positive examples in a training step. More would steady the gradient, but make each step slower on a CPU.
BATCH = 64
# The peak learning rate for each size of network. The published network is far larger and has no batch norms, so it
# needs smaller steps.
RATES = {"small": 6e-3, "published": 5e-4}
# The share of the steps over which the learning rate rises from 0, while Adam's estimates of the gradient are still
# poor.
_WARM_UP_SHARE = 0.05
# The weight of the reconstruction loss, the summed squared error of the pixels. The published 0.0005 leaves a small
# decoder's drawings blurred.
RECONSTRUCTION = 0.005


class MarkBatch(NamedTuple):
    """A training batch of (batch, 1, side, side) pictures, each of which shows any number of marks, or none.

    For each mark, `owners` has its picture's index, `classes` its class, and `alone` a picture of that mark by itself.
    """

    pictures: Tensor
    owners: Tensor
    classes: Tensor
    alone: Tensor

    @classmethod
    def of(cls, pictures: Tensor, classes: Tensor) -> "MarkBatch":
        """Returns a batch whose first pictures show one mark each, of these classes. The rest are negatives."""
        return cls(pictures, torch.arange(len(classes), device=classes.device), classes, pictures[: len(classes)])


def capsule_loss(network: CapsNet, batch: MarkBatch, reconstruction: float = RECONSTRUCTION) -> Tensor:
    """Returns the margin loss, plus the decoder's squared error weighted by `reconstruction`."""
    capsules = network(batch.pictures)
    lengths = capsules.norm(dim=-1)
    present = torch.zeros_like(lengths).index_put_((batch.owners, batch.classes), lengths.new_ones(()))
    loss = margin_loss(lengths, present)
    if not reconstruction:
        return loss
    drawn = network.decode(capsules[batch.owners, batch.classes], batch.classes)
    return loss + reconstruction * (drawn - batch.alone).square().sum() / len(drawn)


def descend(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> Iterator[float]:
    """Trains the network with AdamW, a linear warm-up and cosine decay, and yields each step's loss.

    The network is left in evaluation mode.
    """
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.99), weight_decay=0.05, foreach=True)
    network.train()
    for step in range(steps):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = rate * min(done / _WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)
        optimiser.zero_grad()
        torch.autograd.backward(value := loss())
        optimiser.step()
        yield value.item()
    network.eval()
