"""Default physics for a table with cushions, used until something has been learnt: the usual values for pool."""

from dataclasses import replace

from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.fixtures import is_cushion
from vividnet_ros.scene.model import METRES, Observation

# The usual values for a pool table: the rolling resistance in m/s², a cushion's restitution and friction, and the rate
# at which the cloth stops a spin in rad/s². Without them, an unlearnt model would let balls roll for ever.
POOL_DEFAULTS = {Trait.TABLE_FRICTION: 0.1, Trait.RESTITUTION: 0.75, Trait.FRICTION: 0.1, Trait.SPIN_FRICTION: 10.0}
# Tells the user which defaults apply when there was too little motion to learn from.
POOL_DEFAULTS_NOTICE = (
    "Until there is more, predictions assume a usual table: a rolling resistance of "
    f"{POOL_DEFAULTS[Trait.TABLE_FRICTION]:g} m/s², and cushions with a restitution of "
    f"{POOL_DEFAULTS[Trait.RESTITUTION]:g} and a friction of {POOL_DEFAULTS[Trait.FRICTION]:g}"
)


def has_cushions(scene: Observation) -> bool:
    """Returns whether the scene is in metres and contains a cushion."""
    return scene.unit == METRES and any(map(is_cushion, scene.objects))


def model_for(scene: Observation, model: PhysicsModel) -> PhysicsModel:
    """Returns the model in the scene's unit, with pool's defaults if it has learnt nothing and there are cushions."""
    model = model.in_unit(scene.unit)
    if model.has_learnt or not has_cushions(scene):
        return model
    numbers = model.numbers.copy()
    numbers[model.trait_indices()[0, list(POOL_DEFAULTS)]] = [
        trait.fitted(value) for trait, value in POOL_DEFAULTS.items()
    ]
    return replace(model, numbers=numbers)
