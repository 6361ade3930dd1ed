"""Trains the encoder in stages: on flat drawings, and then on lit solids mixed with them."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.capsules.primitive.unet import BEYOND, HOLLOW, REACHING, UNet
from vividnet_ros.capsules.training import batches
from vividnet_ros.capsules.training.batches import SceneBatch
from vividnet_ros.capsules.training.muon import Muon


class _Stage(NamedTuple):
    """`rate` is the peak of its own schedule. The batch norms are fixed for the last `fixed_norms` of its steps.

    Windows and whole scenes have different statistics, and inference has one set for both.
    """

    steps: int
    rate: float
    lit_share: float
    fixed_norms: float


_STAGES = (_Stage(20_000, 4e-3, 0.0, 0.0), _Stage(24_000, 3e-3, 0.6, 0.5))
STEPS = sum(stage.steps for stage in _STAGES)
_MASK_WORTH = (1.5, 2.5, 0.5)
_WARM_UP = 100
# The rate falls to almost nothing over this last share of a stage's steps.
_COOLING = 0.8
_SAVE_EVERY = 250


def _loss(network: UNet, batch: SceneBatch, with_setting: bool) -> Tensor:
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
    ends = [steps * total // STEPS for total in accumulate(stage.steps for stage in _STAGES)]
    done = run.resume()
    for stage, start, end in zip(_STAGES, (0, *ends), ends, strict=False):
        batch_at = batches.mixed(seed, stage.lit_share) if stage.lit_share else batches.flat(seed)
        for step in range(max(start, done), end):
            if step == start:
                optimiser.state.clear()
            fixed = step >= end - stage.fixed_norms * (end - start)
            for module in network.modules():
                module.training = not (fixed and isinstance(module, nn.BatchNorm2d))
            batch = batch_at(step - start)
            loss = _loss(network, SceneBatch(*(layer.to(device) for layer in batch)), bool(stage.lit_share))
            run.descend(loss, stage.rate * _schedule(step - start, end - start))
            if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
                run.save(step + 1)
            yield step + 1, loss.item()
