"""Writes a remembered or imagined scene as an MJCF file, as a prediction would start from it."""

from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.physics.estimation.solid_rest import solid_belief
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.spatial.hypotheses import Hypotheses
from vividnet_ros.physics.spatial.mjcf import Layout, mjcf_of
from vividnet_ros.physics.spatial.rigid_bodies import Mount, gravity_in
from vividnet_ros.physics.spatial.stepping import start_world
from vividnet_ros.physics.spatial.world import quietly
from vividnet_ros.scene.model import Observation, has_solids


def scene_as_mjcf(scene: Observation, past: Sequence[Observation], model: PhysicsModel) -> str:
    """Returns the settled scene, in which what is held is static. `past` ends with the frame that it stems from."""
    if not scene.objects:
        return mjcf_of(Layout((), gravity_in(scene, model)), for_users=True) + "\n"
    belief = solid_belief(scene, past if has_solids(scene) else ())
    with quietly():
        hypothesis = Hypotheses(belief.scene, belief.seen, model).likeliest
        states = start_world(hypothesis.layout, hypothesis.settled).states()
    bodies = [
        replace(body, state=state, mount=Mount.STATIC if index in hypothesis.held else body.mount)
        for index, (body, state) in enumerate(zip(hypothesis.layout.bodies, states, strict=True))
    ]
    return mjcf_of(replace(hypothesis.layout, bodies=bodies), for_users=True) + "\n"
