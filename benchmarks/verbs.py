"""Compares a verb that is taught from two or three pictures with the thesis's trained encoder.

Both read the same detections. teaching.py runs this as one of its parts.
"""

import time
from itertools import pairwise

import numpy as np
import torch
from support.taught_objects import crank, door, drawer, gate, gripper, placed
from torch import nn

from vividnet_ros.capsules.semantic.parts import Parts

# The random poses at which each verb is tested.
POSES = 40
# Each mechanism, the poses that teach its verb after the rest pose, and whether its motion is a closed cycle.
LESSONS = ((door, (1,), 0), (gate, (0.4, 1), 0), (drawer, (1,), 0), (gripper, (1,), 0), (crank, (1 / 3, 2 / 3), 1))


def anywhere(rng, parts):
    """Returns the parts at a random position near the picture's middle, with a random angle and scale."""
    return placed(parts, complex(*rng.uniform((260, 210), (380, 270))), rng.uniform(0, 7), rng.uniform(0.85, 1.25))


def feature_vector(parts):
    """Returns the encoder's input: the parts' outlines, and their positions about their middle, free of scale."""
    table = Parts.of(parts)
    places = (table.centres - table.centres.mean()) / table.sizes.mean()
    return np.concatenate((places, table.signatures.ravel())).view(float)


def trained_encoder(rng, thing, circular):
    """Trains the thesis's encoder of four layers with tanh (5.4). Returns a function from parts to the verb's value.

    Its task is easier than ours: it trains on true poses, and need not find key-frames or pair the parts.
    """
    torch.manual_seed(0)
    values = rng.uniform(size=2000)
    inputs = np.array([feature_vector(anywhere(rng, thing(value))) for value in values])
    targets = np.column_stack((np.cos(2 * np.pi * values), np.sin(2 * np.pi * values))) if circular else values[:, None]
    inputs, targets = torch.tensor(inputs).float(), torch.tensor(targets).float()
    widths = (inputs.shape[1], 64, 64, 64)
    hidden = (layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.Tanh()))
    model = nn.Sequential(*hidden, nn.Linear(64, targets.shape[1]))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for batch in torch.randint(len(inputs), (1500, 128)):
        optimiser.zero_grad()
        (model(inputs[batch] + 0.01 * torch.randn(128, inputs.shape[1])) - targets[batch]).square().mean().backward()
        optimiser.step()

    def read(parts):
        output = model(torch.tensor(feature_vector(parts)).float()).tolist()
        return np.arctan2(output[1], output[0]) / (2 * np.pi) if circular else output[0]

    return read


def figures(rng, camera, new_system):
    for thing, poses, circular in LESSONS:
        system, name = new_system(), thing.__name__
        system.teach(camera(placed(thing(0), 320 + 240j)), name)
        pictures, began = [camera(anywhere(rng, thing(value))) for value in poses], time.perf_counter()
        for picture in pictures:
            system.teach(picture, f"this {name} is moving")
        middle, peer = time.perf_counter(), trained_encoder(rng, thing, circular)
        seconds, errors = (middle - began, time.perf_counter() - middle), []
        for value in rng.uniform(size=POSES):
            scene = system.see(camera(truth := anywhere(rng, thing(value))))
            paired = [min(scene.leaves(), key=lambda leaf, real=real: abs(leaf.centre - real.centre)) for real in truth]
            value_read = next((item.attributes["moving"] for item in scene.objects if item.parts), np.inf)
            errors.append(
                [
                    abs((e + 0.5) % 1 - 0.5 if circular and e < 9 else e)
                    for e in (value_read - value, peer(paired) - value)
                ]
            )
        ours, theirs = np.array(errors).T
        note = f"mean {ours.mean():.3f}, taught in {seconds[0]:.2f} s; trained encoder {theirs.max():.3f}, "
        yield (
            f"{name}: worst error of its verb",
            ours.max(),
            0.1,
            note + f"mean {theirs.mean():.3f}, {seconds[1]:.1f} s",
        )
