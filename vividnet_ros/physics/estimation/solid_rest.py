"""Decides which solids are at rest. The fit of a partly hidden solid jumps now and then, which looks like a speed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.estimation.belief import MIN_PAST_FRAMES, Belief
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.symmetry import turn_between

# A solid this fast, in m/s, is moving even if it has only just started or turned back. A jump of the fit is slower.
_SURE_SPEED = 0.3
# A slower one must have gone this many metres, in two steps in a row whose directions have at least this cosine.
_MIN_STEP, _MIN_COSINE = 0.001, 0.5
# A velocity has not been edited if it is within this of the one that was seen. Memory rounds it by less.
_SAME_VELOCITY = 0.003


def solid_belief(start: Observation, past: Sequence[Observation]) -> Belief:
    """Returns `start` and the last of the `past` frames, without the velocities that those frames do not bear out."""
    if len(past) < MIN_PAST_FRAMES:
        return Belief(start, seen=past[-1] if past else None)
    histories = [{item.track: item.solid for item in frame.objects if item.solid} for frame in past]
    jittering = {
        track: solid
        for track, solid in histories[-1].items()
        if any(_twist(solid)) and not _is_moving([frame[track] for frame in histories if track in frame])
    }

    def steadied(item: Instance) -> Instance:
        seen = jittering.get(item.track)
        return (
            _stopped(item)
            if seen and item.solid and math.dist(_twist(item.solid), _twist(seen)) < _SAME_VELOCITY
            else item
        )

    start, seen = (replace(scene, objects=tuple(map(steadied, scene.objects))) for scene in (start, past[-1]))
    return Belief(start, seen=seen)


def _twist(solid: Solid) -> tuple[float, ...]:
    return solid.velocity + solid.angular_velocity


def _stopped(item: Instance) -> Instance:
    solid = item.solid and replace(item.solid, velocity=(0.0, 0.0, 0.0), angular_velocity=(0.0, 0.0, 0.0))
    return replace(item, vx=0.0, vy=0.0, spin=0.0, solid=solid, parts=tuple(map(_stopped, item.parts)))


def _is_moving(history: Sequence[Solid]) -> bool:
    """Returns whether a solid is fast, or has gone one way in its last three frames or through all of them."""
    now = history[-1]
    if len(history) < MIN_PAST_FRAMES or math.hypot(*now.velocity) > _SURE_SPEED:
        return True
    for first, middle in ((history[-3], history[-2]), (history[0], history[len(history) // 2])):
        for one, other in zip(_steps(first, middle), _steps(middle, now), strict=True):
            lengths = np.linalg.norm((one, other), axis=1)
            if lengths.min() > _MIN_STEP and one @ other > _MIN_COSINE * lengths.prod():
                return True
    return False


def _steps(before: Solid, after: Solid) -> tuple[Array, Array]:
    """Returns how far a solid's centre has moved, and its turn as a vector as long as the way of its rim."""
    turn = turn_between(before, after) if before.shape == after.shape else np.zeros(3)
    return np.subtract(after.position, before.position), turn * sorted(after.size)[1] / 2
