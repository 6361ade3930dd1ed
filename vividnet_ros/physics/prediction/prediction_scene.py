"""A believed scene set in motion, and the way back from its bodies to its objects."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.body_batch import body_batch_of
from vividnet_ros.scene.marks import is_only_marks
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.geometry import rigid_motion
from vividnet_ros.scene.planar.polygons import Array


class PredictionScene:
    """`items` are the instances whose states are listed: the scene's objects, and then the parts that move on
    joints, or with `parts` all of them. `tracks` name the bodies."""

    def __init__(self, belief: Belief, model: PhysicsModel, parts: bool = False) -> None:
        self.assembly = assembly = Assembly(belief.scene, model)
        for leaf, body in zip(assembly.leaves, assembly.body_of.tolist(), strict=True):
            if leaf.track in belief.held:
                assembly.hold_still(body)
        roots = belief.scene.objects
        owners = list(map(assembly.main_body, roots))
        loose = [
            leaf
            for root, owner in zip(roots, owners, strict=True)
            for leaf in root.leaves()
            if root.parts and (parts or assembly.body_under(leaf) != owner)
        ]
        self.items = [*roots, *loose]
        self.parts = tuple(item.track for item in self.items[len(roots) :])
        self._owners = owners + list(map(assembly.body_under, loose))
        self.body_batch = body_batch_of(assembly)
        bodies = self.body_batch.world.bodies
        self.centres = np.array([item.centre for item in self.items])
        self._angles = np.array([item.angle for item in self.items])
        self._offsets = self.centres - bodies.position[self._owners]
        members = defaultdict(list)
        for item, owner in zip(self.items, self._owners, strict=True):
            members[owner].append(item)
        self.tracks = np.zeros(len(bodies), np.int64)
        for index, every in members.items():
            own = [item for item in every if not is_only_marks(item)] or every
            velocity, spin = _motion(own, assembly.bodies[index].centre)
            moves, turns = (own[index] | assembly.driven[index] for own in (bodies.moves, bodies.turns))
            bodies.velocity[index], bodies.spin[index] = velocity * moves, spin * turns
            self.tracks[index] = own[0].track

    def listed(self, states: Array) -> Array:
        """The items' (…, items, STATE) states, from the bodies' own."""
        states = states[..., self._owners, :]
        if len(off := np.flatnonzero(self._offsets)):
            arms = self._offsets[off] * np.exp(1j * states[..., off, 2])
            swept = 1j * states[..., off, 5] * arms
            for column, change in zip((0, 1, 3, 4), (arms.real, arms.imag, swept.real, swept.imag), strict=True):
                states[..., off, column] += change
        states[..., 2] += self._angles
        return states


def _motion(items: Sequence[Instance], centre: complex) -> tuple[complex, float]:
    """The velocity at `centre` and the spin of the body that these make up."""
    if len(items) > 1:
        return rigid_motion(centre, items)
    return items[0].velocity + 1j * items[0].spin * (centre - items[0].centre), items[0].spin
