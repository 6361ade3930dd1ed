"""Moves solids to their footprints, for a scene in which a caller has changed only the planar fields."""

import cmath
import math
from dataclasses import replace

from vividnet_ros.scene.model import Instance, Observation, has_solids
from vividnet_ros.scene.solid import mapped
from vividnet_ros.scene.spatial.footprint import with_solid

# A footprint has been edited if it is this many of its sizes, or radians, from its solid's. Memory's rounding and the
# simplified outline of a blob move it by less.
_MIN_CHANGE = 0.01


def following_footprints(scene: Observation) -> Observation:
    """Returns the scene with each solid primitive where its `x`, `y` and `angle` say that it is.

    A program that knows nothing of solids moves an object by those fields alone.
    """
    return replace(scene, objects=tuple(map(_following, scene.objects))) if has_solids(scene) else scene


def _following(item: Instance) -> Instance:
    if item.parts or not item.solid:
        return replace(item, parts=tuple(map(_following, item.parts)))
    implied = with_solid(item, item.solid)
    turn = math.remainder(item.angle - implied.angle, math.tau)
    if max(abs(item.centre - implied.centre) / item.size, abs(turn)) < _MIN_CHANGE:
        return item
    rotation = cmath.rect(1, turn)
    return replace(item, solid=mapped(item.solid, item.centre - rotation * implied.centre, rotation))
