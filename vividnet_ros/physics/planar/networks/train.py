"""Pre-trains the relation model on simulated impacts, over a wide range of masses and materials."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.physics.planar.networks.interaction_network import RelationModel, Relations, give
from vividnet_ros.sim.impacts import Impacts, impacts

STEPS = 30_000
_IMPACTS_A_STEP = 4
_BATCH = 512
_RATE = 4e-3
_LEAST_PUSH = 0.2
_SAVE_EVERY = 2000


def relations(seen: Impacts) -> Relations:
    yielding = give(seen.inverse_mass, seen.inverse_inertia, seen.arms)
    return Relations(*yielding, seen.velocity, seen.restitution, seen.friction)


def train(output: Path, steps: int = STEPS, seed: int = 0, device: str = "cpu") -> Iterator[tuple[int, float]]:
    """Writes weights to `output`, and yields each finished step's number and loss."""
    torch.manual_seed(seed)
    model = RelationModel().to(device)
    run = checkpoints.Run(output, model, torch.optim.Adam(model.parameters(), _RATE), steps=steps, seed=seed)
    first = run.resume()
    if first == steps:
        return
    seen = impacts(np.random.default_rng(seed), _BATCH + _IMPACTS_A_STEP * steps)
    features, scale, friction = relations(seen).features()
    columns = (features, friction, seen.impulse.real / scale, seen.impulse.imag / scale)
    # In about one grazing, high-friction impact in a thousand, pymunk's solver swings to no impulse at all.
    solved = seen.impulse.real > _LEAST_PUSH * scale
    examples = [torch.tensor(column[solved], dtype=torch.float32, device=device) for column in columns]
    for step in range(first, steps):
        chosen = torch.from_numpy(np.random.default_rng((seed, step)).integers(solved.sum(), size=_BATCH))
        inputs, cone, normal, tangent = (column[chosen] for column in examples)
        push, share = model(inputs)
        errors = torch.stack((push - normal, push * cone * share - tangent)) / normal
        loss = functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.01)
        run.descend(loss, _RATE * (0.5 + 0.5 * math.cos(math.pi * step / steps)))
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            run.save(step + 1)
        yield step + 1, loss.item()
