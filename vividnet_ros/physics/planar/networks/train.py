"""Pre-trains the relation model on simulated impacts, over a wide range of masses and materials."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from vividnet_ros import checkpoints
from vividnet_ros.physics.planar.networks.interaction_network import compliance, features
from vividnet_ros.physics.planar.networks.relation_model import RelationModel
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim.impacts import Impacts, impacts

# The default number of training steps. Fewer steps finish sooner, and leave larger errors in the impulses.
STEPS = 30_000
# The size of the training set, in impacts for each training step. pymunk simulates impacts one at a time, so they are
# made once and reused in many batches.
_IMPACTS_PER_STEP = 4
# The impacts in one training step. The network is tiny, so a large batch costs little and steadies the gradient.
_BATCH_SIZE = 512
# Adam's initial learning rate. It falls to 0 along a cosine, so it can start high and still end with a precise fit.
_LEARNING_RATE = 4e-3
# An example is dropped as a failure of pymunk's solver if its normal impulse is below this share of the impulse that
# would just stop the approach. A larger share would also drop real impacts with high friction.
_MIN_PUSH = 0.2
# The training steps between checkpoints, which is the most work that an interruption can lose.
_SAVE_EVERY = 2000


def compliances(simulated: Impacts) -> tuple[Array, Array, Array]:
    """Returns the three parts of each simulated impact's compliance."""
    inertia, arms = simulated.inverse_inertia.T, simulated.arms.T
    return compliance(simulated.inverse_mass.sum(axis=1), inertia[0], arms[0], inertia[1], arms[1])


def train(output: Path, steps: int = STEPS, seed: int = 0, device: str = "cpu") -> Iterator[tuple[int, float]]:
    """Trains the relation model and writes its weights to `output`. Yields each finished step's number and loss.

    An interrupted run resumes from its last checkpoint.
    """
    torch.manual_seed(seed)
    model = RelationModel().to(device)
    run = checkpoints.Run(output, model, torch.optim.Adam(model.parameters(), _LEARNING_RATE), steps=steps, seed=seed)
    first = run.resume()
    if first == steps:
        return
    simulated = impacts(np.random.default_rng(seed), _BATCH_SIZE + _IMPACTS_PER_STEP * steps)
    parts = compliances(simulated)
    described = np.column_stack(features(*parts, simulated.velocity, simulated.restitution, simulated.friction))
    scale = -simulated.velocity.real / parts[0]
    columns = (described, simulated.friction, simulated.impulse.real / scale, simulated.impulse.imag / scale)
    # In about one grazing, high-friction impact in a thousand, pymunk's solver ends with no impulse at all.
    solved = simulated.impulse.real > _MIN_PUSH * scale
    examples = [torch.tensor(column[solved], dtype=torch.float32, device=device) for column in columns]
    for step in range(first, steps):
        chosen = torch.from_numpy(np.random.default_rng((seed, step)).integers(solved.sum(), size=_BATCH_SIZE))
        inputs, cone, normal, tangent = (column[chosen] for column in examples)
        push, share = model(inputs)
        errors = torch.stack((push - normal, push * cone * share - tangent)) / normal
        loss = functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.01)
        run.optimiser_step(loss, _LEARNING_RATE * (0.5 + 0.5 * math.cos(math.pi * step / steps)))
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            run.save(step + 1)
        yield step + 1, loss.item()
