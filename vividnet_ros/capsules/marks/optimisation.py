"""Training a capsule network: its loss, and the descent on that."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vividnet_ros.capsules.marks.capsnet import CapsNet, margin_loss

BATCH = 64
RATES = {"small": 6e-3, "published": 5e-4}
_WARM_UP = 0.05
# On the summed squared error of the pixels. The published 0.0005 blurs a small decoder's drawings.
RECONSTRUCTION = 0.005


class MarkBatch(NamedTuple):
    """Each of the (batch, 1, side, side) pictures shows any number of things, even none.

    For each thing, `owners` has its picture, `classes` its class, and `alone` how it would look by itself.
    """

    pictures: Tensor
    owners: Tensor
    classes: Tensor
    alone: Tensor

    @classmethod
    def of(cls, pictures: Tensor, classes: Tensor) -> "MarkBatch":
        """One thing in each of the first pictures, and nothing known in the rest."""
        return cls(pictures, torch.arange(len(classes), device=classes.device), classes, pictures[: len(classes)])


def capsule_loss(network: CapsNet, batch: MarkBatch, reconstruction: float = RECONSTRUCTION) -> Tensor:
    capsules = network(batch.pictures)
    lengths = capsules.norm(dim=-1)
    present = torch.zeros_like(lengths).index_put_((batch.owners, batch.classes), lengths.new_ones(()))
    loss = margin_loss(lengths, present)
    if not reconstruction:
        return loss
    drawn = network.decode(capsules[batch.owners, batch.classes], batch.classes)
    return loss + reconstruction * (drawn - batch.alone).square().sum() / len(drawn)


def descend(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> Iterator[float]:
    """Yields each step's loss, and leaves the network ready for use."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.99), weight_decay=0.05, foreach=True)
    network.train()
    for step in range(steps):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        optimiser.zero_grad()
        torch.autograd.backward(value := loss())
        optimiser.step()
        yield value.item()
    network.eval()
