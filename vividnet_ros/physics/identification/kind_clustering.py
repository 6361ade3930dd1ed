"""Sorts the tracks of some clips into kinds, keeping those that are known."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.physics.model.kind_matching import look_of, unlikeness
from vividnet_ros.physics.model.physics_model import BodyKind, PhysicsModel
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.clip import Clip

MOST_KINDS = 40
# A look that is seen for fewer frames is a flicker or a misreading.
_LEAST_FRAMES = 30


def kinds_in(model: PhysicsModel, clips: Sequence[Clip]) -> tuple[BodyKind, ...]:
    """The model's kinds, and a new one for each look that none of them has. The most seen look is taken first."""
    leaves = [leaf for clip in clips for leaf in clip.leaves]
    frames = np.concatenate([clip.measured.sum(axis=0) for clip in clips])
    if model.kinds:
        frames = frames * (unlikeness(leaves, [kind.look for kind in model.kinds]).min(axis=1) >= 1)
    apart, found = unlikeness(leaves, leaves), list[Instance]()
    while len(found) < MOST_KINDS:
        support = np.maximum(1 - apart**2, 0) @ frames * (frames > 0)
        typical = int(support.argmax())
        if support[typical] < _LEAST_FRAMES:
            break
        found.append(look_of(leaves[typical]))
        frames = frames * (apart[typical] >= 1)
    # When there are too many, those go that have been seen to do least and that nothing is stated of.
    stated = {said.kind for said in model.statements} | {said.values.get("holder") for said in model.statements}
    ranked = sorted(model.kinds, key=lambda kind: (kind.id not in stated, -kind.impacts, -kind.moving))
    room = max(MOST_KINDS - len(found), sum(kind.id in stated or kind.impacts > 0 for kind in ranked))
    kept = sorted(ranked[:room], key=lambda kind: kind.id)
    first = 1 + max((kind.id for kind in model.kinds), default=0)
    new = (BodyKind(first + index, look) for index, look in enumerate(found))
    return (*kept, *new)[:MOST_KINDS]
