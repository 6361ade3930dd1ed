"""Predicts where hidden objects will be in the next frame, for the tracker."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.estimation.belief import Belief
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
# The simulation is abandoned at this many time steps, which take about a millisecond.
_MAX_TIME_STEPS = 200


def predict_hidden(
    predictor: Predictor, scene: Observation, seconds: float, lags: Mapping[int, float]
) -> dict[int, list[float]]:
    """Returns the STATE of each track in `lags` after `seconds`, or nothing if that would take too long to compute.

    `lags` gives the seconds by which each hidden track's velocity is out of date. A negative one, which an
    earlier prediction can leave, counts as 0.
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
    world, body_lags = prediction_scene.body_batch.world, np.zeros(len(prediction_scene.tracks))
    body_lags[prediction_scene.assembly.body_of] = [
        max(lags.get(leaf.track, 0.0), 0.0) for leaf in prediction_scene.assembly.leaves
    ]
    # Bring the out-of-date velocities up to the present, by the acceleration that has acted since.
    if body_lags.any():
        alone = world._replace(scenes=world.scenes.copy())
        alone.scenes["piece_pairs"] = 0
        velocities = simulate(predictor.network, alone, np.array([body_lags.max()])).states[:, 0, 3:5] @ (1, 1j)
        world.bodies["velocity"] += (velocities - world.bodies["velocity"]) * body_lags / body_lags.max()
    states, _, abandoned = simulate(predictor.network, world, np.array([seconds]), _MAX_TIME_STEPS)
    if abandoned:
        return {}
    listed = prediction_scene.item_states(states[:, 0]).tolist()
    return {item.track: state for item, state in zip(prediction_scene.items, listed, strict=True) if item.track in lags}
