"""Marks: primitives that are printed on other primitives, and move with them."""

import cmath
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import geometry


def is_only_marks(item: Instance) -> bool:
    """Whether the instance is a mark, or a composite made only of marks."""
    return all(leaf.is_mark for leaf in item.leaves())


def unmarked_leaves(item: Instance) -> list[Instance]:
    """Returns the instance's primitives, without the marks that are printed on them, unless it has only marks."""
    leaves = item.leaves()
    return [leaf for leaf in leaves if not leaf.is_mark] or leaves


def carrier_of(mark: Instance, leaves: Iterable[Instance]) -> Instance | None:
    """Returns the topmost primitive beneath the mark, or None. A mark has the layer of what it is printed on."""
    near = [
        leaf
        for leaf in leaves
        if not leaf.is_mark and leaf.layer <= mark.layer and abs(leaf.centre - mark.centre) < leaf.width + leaf.height
    ]
    ranked = sorted(near, key=lambda leaf: (-leaf.layer, abs(leaf.centre - mark.centre)))
    return next((leaf for leaf in ranked if geometry.outer_distance(leaf, np.array([mark.centre]))[0] < 0), None)


def carried(item: Instance, before: Instance, after: Instance, scale: float = 1.0) -> Instance:
    """Returns a mark's pose and motion after its carrier has moved from `before` to `after` and grown by `scale`."""
    turn = after.angle - before.angle if after.symbol == before.symbol else 0.0
    arm = (item.centre - before.centre) * cmath.rect(scale, turn)
    return item.moved(after.centre + arm, turn, scale).moving(after.velocity + 1j * after.spin * arm, after.spin)


def unmarked(scene: Observation) -> Observation:
    """Returns the scene without its marks. The other primitives stay the same Python objects, so their `id`s hold."""

    def bare(items: tuple[Instance, ...]) -> tuple[Instance, ...]:
        return tuple(
            replace(item, parts=bare(item.parts)) if item.parts else item for item in items if not is_only_marks(item)
        )

    return replace(scene, objects=bare(scene.objects)) if any(item.is_mark for item in scene.walk()) else scene
