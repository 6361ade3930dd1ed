"""Predicts where hidden objects will be in the next frame, for the tracker."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.planar.forces import Forces
from vividnet_ros.physics.planar.mobility import Mobility
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import Instance, Observation

# The maximum number of primitives that are simulated. The frame waits for the result, so in a larger crowd hidden
# objects just go straight on.
_MAX_PRIMITIVES = 24
# The longest gap between frames that is simulated, in seconds. A longer one would delay the frame too much.
_MAX_DURATION_S = 0.5
# The simulation is abandoned at this many time steps. That allows several bounces, but not a pile that is slow to
# settle.
_MAX_TIME_STEPS = 40


def predict_hidden(
    predictor: Predictor, scene: Observation, seconds: float, lags: Mapping[int, float]
) -> dict[int, list[float]]:
    """Returns the STATE of each track in `lags` after `seconds`, or nothing if that would take too long to compute.

    `lags` gives the seconds by which each hidden track's velocity is out of date.
    """
    scene = unmarked(scene)
    hidden = [leaf for leaf in scene.leaves() if leaf.track in lags]
    fastest = max(abs(leaf.velocity) for leaf in scene.leaves())

    def may_touch_hidden(item: Instance) -> bool:
        reach = abs(complex(item.width, item.height)) / 2 + 2 * fastest * seconds
        return any(abs(item.centre - leaf.centre) < reach + max(leaf.width, leaf.height) for leaf in hidden)

    near = replace(
        scene, objects=tuple(item for item in scene.objects if predictor.model.pulls or may_touch_hidden(item))
    )
    if seconds > _MAX_DURATION_S or not 0 < len(near.leaves()) <= _MAX_PRIMITIVES:
        return {}
    prediction_scene = PredictionScene(Belief(near), predictor.model, parts=True)
    steps_left = iter(range(_MAX_TIME_STEPS, 0, -1))
    world, body_lags = prediction_scene.body_batch.world, np.zeros(len(prediction_scene.tracks))
    body_lags[prediction_scene.assembly.body_of] = [
        lags.get(leaf.track, 0.0) for leaf in prediction_scene.assembly.leaves
    ]
    # Bring the out-of-date velocities up to the present, by the acceleration that has acted since.
    if (lagging := body_lags > 0).any():
        gained = Forces(world, Mobility(world)).acceleration(np.where(lagging, body_lags, seconds)).linear * body_lags
        world.bodies.velocity += gained * lagging
    states = simulate(predictor.network, world, np.array([[seconds]]), lambda _: next(steps_left) == 1).states
    if next(steps_left, None) is None:
        return {}
    listed = prediction_scene.item_states(states[:, 0]).tolist()
    return {item.track: state for item, state in zip(prediction_scene.items, listed, strict=True) if item.track in lags}
