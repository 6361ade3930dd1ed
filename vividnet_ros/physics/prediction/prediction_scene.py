"""Turns a belief into bodies for the engine, and the bodies' states back into the states of the scene's instances."""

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
    """The bodies of a belief, with their starting velocities, and the mapping from bodies to instances.

    `items` are the instances whose states are listed: the scene's objects, and then the parts that move on joints, or
    with `parts` every primitive of a composite. `tracks` has a track for each body, by which contacts are reported.
    It is 0 for the ground and for the `fingers`.
    """

    def __init__(self, belief: Belief, model: PhysicsModel, parts: bool = False, fingers: int = 0) -> None:
        self.assembly = assembly = Assembly(belief.scene, model)
        for leaf, body in zip(assembly.leaves, assembly.body_of.tolist(), strict=True):
            if leaf.track in belief.held:
                assembly.hold_still(body)
        roots = belief.scene.objects
        owners = list(map(assembly.main_body, roots))
        listed_parts = [
            leaf
            for root, owner in zip(roots, owners, strict=True)
            for leaf in root.leaves()
            if root.parts and (parts or assembly.body_under(leaf) != owner)
        ]
        self.items = [*roots, *listed_parts]
        self.parts = tuple(item.track for item in self.items[len(roots) :])
        self._owners = owners + list(map(assembly.body_under, listed_parts))
        self.body_batch = body_batch_of(assembly, fingers=fingers)
        bodies = self.body_batch.world.bodies
        self.centres = np.array([item.centre for item in self.items])
        self._angles = np.array([item.angle for item in self.items])
        self._offsets = self.centres - bodies["position"][self._owners]
        members = defaultdict(list)
        for item, owner in zip(self.items, self._owners, strict=True):
            members[owner].append(item)
        self.tracks = np.zeros(len(bodies), np.int64)
        velocities, spins = bodies["velocity"], bodies["spin"]
        for index, body_items in members.items():
            solid_items = [item for item in body_items if not is_only_marks(item)] or body_items
            velocity, spin = _motion(solid_items, (body := assembly.bodies[index]).centre)
            driven = assembly.driven.item(index)
            velocities[index], spins[index] = velocity * (body.moves or driven), spin * (body.turns or driven)
            self.tracks[index] = solid_items[0].track

    def item_states(self, states: Array) -> Array:
        """Converts the bodies' (…, bodies, STATE) states to the items' (…, items, STATE) states."""
        states = states[..., self._owners, :]
        if len(off_centre := np.flatnonzero(self._offsets)):
            arms = self._offsets[off_centre] * np.exp(1j * states[..., off_centre, 2])
            swept = 1j * states[..., off_centre, 5] * arms
            for column, change in zip((0, 1, 3, 4), (arms.real, arms.imag, swept.real, swept.imag), strict=True):
                states[..., off_centre, column] += change
        states[..., 2] += self._angles
        return states


def _motion(items: Sequence[Instance], centre: complex) -> tuple[complex, float]:
    """Returns the velocity at `centre`, and the spin, of the rigid body that the items make up."""
    if len(items) > 1:
        return rigid_motion(centre, items)
    return items[0].velocity + 1j * items[0].spin * (centre - items[0].centre), items[0].spin
