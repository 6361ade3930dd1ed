"""Trains the encoder in two stages: on flat drawings, and then on lit solids mixed with them."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.capsules.training import batches
from vividnet_ros.capsules.training.batches import Batch
from vividnet_ros.capsules.training.muon import Muon
from vividnet_ros.capsules.unet import BEYOND, HOLLOW, REACHING, UNet

_FLAT_STEPS, _MIXED_STEPS = 20_000, 24_000
STEPS = _FLAT_STEPS + _MIXED_STEPS
_MASK_WORTH = (1.5, 2.5, 0.5)
# Each stage has its own peak rate and its own schedule.
_FLAT_RATE, _MIXED_RATE = 4e-3, 3e-3
_WARM_UP = 100
# The rate falls to almost nothing over this last share of a stage's steps.
_COOLING = 0.8
# Windows and whole scenes have different statistics, and inference has one set for both. So for this last share of
# the second stage, the batch norms keep the ones that they have.
_FIXED_NORMS = 0.5
_SAVE_EVERY = 250


def _loss(network: UNet, batch: Batch, with_setting: bool) -> Tensor:
    """Flat scenes have no arms and no room, so `with_setting` is false for them."""
    masks, votes = network(batch.inputs.permute(0, 3, 1, 2))
    masks = functional.pixel_shuffle(masks, 2)
    worth = batch.weight[:, None] * torch.tensor(_MASK_WORTH, device=masks.device)[:, None, None]
    outlines = functional.binary_cross_entropy_with_logits(masks, batch.masks.permute(0, 3, 1, 2).float(), worth)
    symbols, hollow, weight, reaching, beyond = (layer[:, 2::4, 2::4] for layer in batch[2:])

    def wrong(channel: int, truth: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(votes[:, channel], truth.float(), reduction="none")

    naming = functional.cross_entropy(votes[:, :4], symbols.long() - 1, ignore_index=-1, reduction="none")
    voting = 0.2 * naming + 0.2 * wrong(HOLLOW, hollow) * (symbols > 0)
    if with_setting:
        voting = voting + 0.2 * wrong(REACHING, reaching) * (reaching | (symbols > 0)) + 0.1 * wrong(BEYOND, beyond)
    return outlines + (voting * weight).mean()


def _schedule(step: int, steps: int) -> float:
    return min(1, (step + 1) / _WARM_UP) * min(1, 0.01 + (1 - step / steps) / _COOLING)


def train(output: Path, steps: int = STEPS, seed: int = 0, device: str = "cpu") -> Iterator[tuple[int, float]]:
    """Writes weights to `output`, and yields each finished step's number and loss."""
    torch.manual_seed(seed)
    network = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Muon(network.parameters())
    run = checkpoints.Run(output, network, optimiser, steps=steps, seed=seed)
    flat, mixed, flat_steps = batches.flat(seed), batches.mixed(seed), steps * _FLAT_STEPS // STEPS
    for step in range(run.resume(), steps):
        if step == flat_steps:
            optimiser.state.clear()
        if step >= steps - _FIXED_NORMS * (steps - flat_steps):
            for module in network.modules():
                module.training = not isinstance(module, nn.BatchNorm2d)
        if step < flat_steps:
            batch, rate = flat(step), _FLAT_RATE * _schedule(step, flat_steps)
        else:
            batch, rate = mixed(step - flat_steps), _MIXED_RATE * _schedule(step - flat_steps, steps - flat_steps)
        loss = _loss(network, Batch(*(layer.to(device) for layer in batch)), step >= flat_steps)
        run.descend(loss, rate)
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            run.save(step + 1)
        yield step + 1, loss.item()
