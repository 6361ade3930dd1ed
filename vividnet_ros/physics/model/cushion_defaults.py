"""What is assumed of a table with cushions until it has been watched: values that are usual for pool."""

from dataclasses import replace

from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.fixtures import is_cushion
from vividnet_ros.scene.model import METRES, Observation

# Rolling resistance in m/s², the rebound and grip of a cushion, and how fast the cloth stops a spin in rad/s².
USUAL = {Trait.TABLE_FRICTION: 0.1, Trait.RESTITUTION: 0.75, Trait.FRICTION: 0.1, Trait.SPIN_FRICTION: 10.0}
ASSUMED = (
    f"Until there is more, predictions assume a usual table: a rolling resistance of {USUAL[Trait.TABLE_FRICTION]:g} "
    f"m/s², and cushions with a restitution of {USUAL[Trait.RESTITUTION]:g} and a friction of {USUAL[Trait.FRICTION]:g}"
)


def has_cushions(scene: Observation) -> bool:
    return scene.unit == METRES and any(map(is_cushion, scene.objects))


def model_for(scene: Observation, model: PhysicsModel) -> PhysicsModel:
    """The model in the scene's unit. One that has learnt nothing gets the usual values where there are cushions."""
    model = model.in_unit(scene.unit)
    if model.has_learnt or not has_cushions(scene):
        return model
    numbers = model.numbers.copy()
    numbers[model.trait_places()[0, list(USUAL)]] = [trait.fitted(value) for trait, value in USUAL.items()]
    return replace(model, numbers=numbers)
