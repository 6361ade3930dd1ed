"""Clusters the tracks of some clips into kinds by their look, and keeps the kinds that are already known."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.physics.model.kind_matching import look_of, unlikeness
from vividnet_ros.physics.model.physics_model import BodyKind, PhysicsModel
from vividnet_ros.physics.planar.networks.learnt_networks import MAX_KINDS
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.clip import Clip

# A look needs this many sightings to become a kind: a second's worth at 30 Hz. Fewer are a flicker or a misreading.
_MIN_FRAMES = 30


def kinds_in(model: PhysicsModel, clips: Sequence[Clip]) -> tuple[BodyKind, ...]:
    """Returns the model's kinds, and a new kind for each look in the clips that matches none of them.

    The clustering is greedy: the look with most sightings around it becomes a kind first.
    """
    leaves = [leaf for clip in clips for leaf in clip.leaves]
    frames = np.concatenate([clip.measured.sum(axis=0) for clip in clips])
    if model.kinds:
        frames = frames * (unlikeness(leaves, [kind.look for kind in model.kinds]).min(axis=1) >= 1)
    apart, found = unlikeness(leaves, leaves), list[Instance]()
    while len(found) < MAX_KINDS:
        support = np.maximum(1 - apart**2, 0) @ frames * (frames > 0)
        typical = int(support.argmax())
        if support[typical] < _MIN_FRAMES:
            break
        found.append(look_of(leaves[typical]))
        frames = frames * (apart[typical] >= 1)
    # If there are too many kinds, drop those with the fewest collisions and least motion, but none that the user has
    # stated properties of or that has collided.
    stated = {statement.kind for statement in model.statements} | {
        statement.values.get("holder") for statement in model.statements
    }
    ranked = sorted(model.kinds, key=lambda kind: (kind.id not in stated, -kind.impacts, -kind.moving))
    room = max(MAX_KINDS - len(found), sum(kind.id in stated or kind.impacts > 0 for kind in ranked))
    kept = sorted(ranked[:room], key=lambda kind: kind.id)
    first = 1 + max((kind.id for kind in model.kinds), default=0)
    new = (BodyKind(first + index, look) for index, look in enumerate(found))
    return (*kept, *new)[:MAX_KINDS]
