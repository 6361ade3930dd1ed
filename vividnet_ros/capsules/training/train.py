"""Trains the encoder in stages: on flat drawings, and then on lit solids mixed with them."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.capsules.primitive.unet.inputs import BEYOND, HOLLOW, REACHING
from vividnet_ros.capsules.primitive.unet.layers import UNet
from vividnet_ros.capsules.training import batches
from vividnet_ros.capsules.training.batches import SceneBatch
from vividnet_ros.capsules.training.muon import Muon


class _Stage(NamedTuple):
    """One stage of training, with `rate` as its peak learning rate and `lit_share` as its share of lit scenes.

    The batch norms are frozen for the last share `fixed_norms` of its steps, because zoom windows and whole scenes have
    different statistics, and inference has one set for both.
    """

    steps: int
    rate: float
    lit_share: float
    fixed_norms: float


# Flat drawings come first, since they are simpler and quicker to draw. The second stage keeps some of them, so that
# they are not forgotten.
_STAGES = (_Stage(20_000, 4e-3, 0.0, 0.0), _Stage(24_000, 3e-3, 0.6, 0.5))
# The default length of a run. A run of another length keeps the stages' proportions.
STEPS = sum(stage.steps for stage in _STAGES)
# The weights in the loss of silhouettes, seams and outlines. Seams are rare and decide where objects are cut apart,
# whereas outlines are only an aid to training.
_MASK_WEIGHTS = (1.5, 2.5, 0.5)
# The steps over which the learning rate rises in each stage, while the optimiser's running means are still noisy.
_WARM_UP_STEPS = 100
# The learning rate falls to almost nothing over this last share of a stage's steps, so that the weights settle.
_DECAY_SHARE = 0.8
# The steps between checkpoints, and so the most work that an interruption loses.
_SAVE_EVERY = 250


def _loss(network: UNet, batch: SceneBatch, with_surroundings: bool) -> Tensor:
    """Returns the weighted cross-entropy of the network's masks and votes.

    `with_surroundings` adds the votes on arms and on the room. It is false for flat scenes, which have neither.
    """
    masks, votes = network(batch.inputs.permute(0, 3, 1, 2))
    masks = functional.pixel_shuffle(masks, 2)
    mask_weights = batch.weight[:, None] * torch.tensor(_MASK_WEIGHTS, device=masks.device)[:, None, None]
    mask_loss = functional.binary_cross_entropy_with_logits(
        masks, batch.masks.permute(0, 3, 1, 2).float(), mask_weights
    )
    # The votes have a quarter of the picture's resolution.
    symbols, hollow, weight, reaching, beyond = (layer[:, 2::4, 2::4] for layer in batch[2:])

    def vote_loss(channel: int, truth: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(votes[:, channel], truth.float(), reduction="none")

    symbol_loss = functional.cross_entropy(votes[:, :4], symbols.long() - 1, ignore_index=-1, reduction="none")
    voting = 0.2 * symbol_loss + 0.2 * vote_loss(HOLLOW, hollow) * (symbols > 0)
    if with_surroundings:
        voting = (
            voting + 0.2 * vote_loss(REACHING, reaching) * (reaching | (symbols > 0)) + 0.1 * vote_loss(BEYOND, beyond)
        )
    return mask_loss + (voting * weight).mean()


def _schedule(step: int, steps: int) -> float:
    """Returns the share of the peak learning rate at this step: a linear warm-up, a plateau and a linear decay."""
    return min(1, (step + 1) / _WARM_UP_STEPS) * min(1, 0.01 + (1 - step / steps) / _DECAY_SHARE)


def train(output: Path, steps: int = STEPS, seed: int = 0, device: str = "cpu") -> Iterator[tuple[int, float]]:
    """Trains the U-Net and writes its weights to `output`, resuming from a checkpoint if there is one.

    Yields each finished step's number and loss.
    """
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
            run.optimiser_step(loss, stage.rate * _schedule(step - start, end - start))
            if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
                run.save(step + 1)
            yield step + 1, loss.item()
