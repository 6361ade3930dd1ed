"""Trains the encoder. A step's batch depends on the seed and the step alone, so a run can resume."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.capsules.training.muon import Muon
from vividnet_ros.capsules.training.scenes import Example, example
from vividnet_ros.capsules.unet import UNet, features

STEPS = 20_000
_SIDE = 160
_BATCH = 8
# Drawing a scene costs as much as learning from it, so each is shown a few times, flipped and recoloured.
_NEW_SCENES_A_STEP = 3
_POOL = 1500
_MASK_WORTH = (1.5, 2.5, 0.5)
_RATE = 4e-3
_WARM_UP = 100
# The rate falls to almost nothing over this last share of the steps.
_COOLING = 0.8
_SAVE_EVERY = 250


def _batch(scene: Callable[[int], Example], seed: int, step: int) -> list[Tensor]:
    rng = np.random.default_rng((seed, 1, step))
    newest = _BATCH + step * _NEW_SCENES_A_STEP
    rows = []
    for index in rng.integers(max(0, newest - _POOL), newest, _BATCH):
        drawn, turns, way = scene(int(index)), int(rng.integers(4)), int(rng.choice([-1, 1]))
        layers = (drawn.picture[..., rng.permutation(3)], drawn.masks, drawn.symbols, drawn.hollow, drawn.weight)
        picture, *truth = (np.ascontiguousarray(np.rot90(layer, turns)[::way]) for layer in layers)
        rows.append((features(picture), *truth))
    return [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


def _loss(network: UNet, batch: list[Tensor]) -> Tensor:
    inputs, truth, symbols, hollow, weight = batch
    masks, votes = network(inputs.permute(0, 3, 1, 2))
    masks = functional.pixel_shuffle(masks, 2)
    worth = weight[:, None] * torch.tensor(_MASK_WORTH, device=weight.device)[:, None, None]
    outlines = functional.binary_cross_entropy_with_logits(masks, truth.permute(0, 3, 1, 2).float(), worth)
    symbols, hollow, weight = (layer[:, 2::4, 2::4] for layer in (symbols, hollow, weight))
    naming = functional.cross_entropy(votes[:, :4], symbols.long() - 1, ignore_index=-1, reduction="none")
    seeing_through = functional.binary_cross_entropy_with_logits(votes[:, 4], hollow.float(), reduction="none")
    return outlines + ((0.2 * naming + 0.2 * seeing_through * (symbols > 0)) * weight).mean()


def train(output: Path, steps: int = STEPS, seed: int = 0, device: str = "cpu") -> Iterator[tuple[int, float]]:
    """Writes weights to `output`, and yields each finished step's number and loss."""
    torch.manual_seed(seed)
    network = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Muon(network.parameters())
    run = checkpoints.Run(output, network, optimiser, steps=steps, seed=seed)

    @lru_cache(maxsize=2 * _POOL)
    def scene(index: int) -> Example:
        return example(np.random.default_rng((seed, 0, index)), _SIDE)

    for step in range(run.resume(), steps):
        rate = _RATE * min(1, (step + 1) / _WARM_UP) * min(1, 0.01 + (1 - step / steps) / _COOLING)
        loss = _loss(network, [layer.to(device) for layer in _batch(scene, seed, step)])
        run.descend(loss, rate)
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            run.save(step + 1)
        yield step + 1, loss.item()
