"""Where things that are out of sight will be by the next frame, for the tracker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.belief import Belief
from vividnet_ros.physics.cast import Cast
from vividnet_ros.physics.engine.simulation import simulate
from vividnet_ros.physics.predictor import Predictor
from vividnet_ros.scene.model import Instance, Observation

# A frame must not wait for a crowd, a long gap between frames, or a pile that is slow to settle.
_MOST_PRIMITIVES, _LONGEST_S, _MOST_STRIDES = 24, 0.5, 40


def foresee(predictor: Predictor, scene: Observation, seconds: float, tracks: Sequence[int]) -> dict[int, list[float]]:
    """The STATE of each of these primitives so many seconds on. It is empty where that would take too long."""
    hidden = [leaf for leaf in scene.leaves() if leaf.track in tracks]
    fastest = max(abs(leaf.velocity) for leaf in scene.leaves())

    def matters(item: Instance) -> bool:
        reach = abs(complex(item.width, item.height)) / 2 + 2 * fastest * seconds
        return any(abs(item.centre - leaf.centre) < reach + max(leaf.width, leaf.height) for leaf in hidden)

    near = replace(scene, objects=tuple(item for item in scene.objects if predictor.model.pulls or matters(item)))
    if seconds > _LONGEST_S or not 0 < len(near.leaves()) <= _MOST_PRIMITIVES:
        return {}
    cast, strides = Cast(Belief(near), predictor.model, parts=True), iter(range(_MOST_STRIDES, 0, -1))
    states = simulate(predictor.network, cast.stage.world, np.array([[seconds]]), lambda _: next(strides) == 1).states
    if next(strides, None) is None:
        return {}
    listed = cast.listed(states[:, 0]).tolist()
    return {item.track: state for item, state in zip(cast.items, listed, strict=True) if item.track in tracks}
