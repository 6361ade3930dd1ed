"""Marks: primitives that are printed on others, and so go wherever those go."""

import cmath
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import geometry


def is_print(item: Instance) -> bool:
    """Whether it is a mark, or a taught object that has no other primitives."""
    return all(leaf.is_mark for leaf in item.leaves())


def carrier_of(mark: Instance, leaves: Iterable[Instance]) -> Instance | None:
    """The topmost primitive beneath the mark. A mark has the layer of what it is printed on."""
    near = [
        leaf
        for leaf in leaves
        if not leaf.is_mark and leaf.layer <= mark.layer and abs(leaf.centre - mark.centre) < leaf.width + leaf.height
    ]
    ranked = sorted(near, key=lambda leaf: (-leaf.layer, abs(leaf.centre - mark.centre)))
    return next((leaf for leaf in ranked if geometry.outer_distance(leaf, np.array([mark.centre]))[0] < 0), None)


def carried(item: Instance, before: Instance, after: Instance, scale: float = 1.0) -> Instance:
    """Print that lay on `before`, where it is and as it moves on `after`."""
    turn = after.angle - before.angle if after.symbol == before.symbol else 0.0
    arm = (item.centre - before.centre) * cmath.rect(scale, turn)
    return item.moved(after.centre + arm, turn, scale).moving(after.velocity + 1j * after.spin * arm, after.spin)


def unmarked(scene: Observation) -> Observation:
    """Without its marks. The other primitives are the very same objects."""

    def bare(items: tuple[Instance, ...]) -> tuple[Instance, ...]:
        return tuple(replace(own, parts=bare(own.parts)) if own.parts else own for own in items if not is_print(own))

    return replace(scene, objects=bare(scene.objects)) if any(item.is_mark for item in scene.walk()) else scene
