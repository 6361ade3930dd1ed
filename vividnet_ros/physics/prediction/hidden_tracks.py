"""Where things that are out of sight will be by the next frame, for the tracker."""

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

# A frame must not wait for a crowd, a long gap between frames, or a pile that is slow to settle.
_MAX_PRIMITIVES, _MAX_DURATION_S, _MAX_STRIDES = 24, 0.5, 40


def predict_hidden(
    predictor: Predictor, scene: Observation, seconds: float, lags: Mapping[int, float]
) -> dict[int, list[float]]:
    """The STATE of each of these primitives so many seconds on. It is empty where that would take too long."""
    scene = unmarked(scene)
    hidden = [leaf for leaf in scene.leaves() if leaf.track in lags]
    fastest = max(abs(leaf.velocity) for leaf in scene.leaves())

    def matters(item: Instance) -> bool:
        reach = abs(complex(item.width, item.height)) / 2 + 2 * fastest * seconds
        return any(abs(item.centre - leaf.centre) < reach + max(leaf.width, leaf.height) for leaf in hidden)

    near = replace(scene, objects=tuple(item for item in scene.objects if predictor.model.pulls or matters(item)))
    if seconds > _MAX_DURATION_S or not 0 < len(near.leaves()) <= _MAX_PRIMITIVES:
        return {}
    prediction_scene, strides = (
        PredictionScene(Belief(near), predictor.model, parts=True),
        iter(range(_MAX_STRIDES, 0, -1)),
    )
    world, behind = prediction_scene.body_batch.world, np.zeros(len(prediction_scene.tracks))
    behind[prediction_scene.assembly.body_of] = [lags.get(leaf.track, 0.0) for leaf in prediction_scene.assembly.leaves]
    if (late := behind > 0).any():
        gained = Forces(world, Mobility(world)).acceleration(np.where(late, behind, seconds)).linear * behind
        world.bodies.velocity += gained * late
    states = simulate(predictor.network, world, np.array([[seconds]]), lambda _: next(strides) == 1).states
    if next(strides, None) is None:
        return {}
    listed = prediction_scene.listed(states[:, 0]).tolist()
    return {item.track: state for item, state in zip(prediction_scene.items, listed, strict=True) if item.track in lags}
