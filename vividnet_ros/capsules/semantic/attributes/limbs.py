"""The parts that a verb moves as one body, and the joint that they move on (6.3)."""

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.attributes.attribute import Attribute, KeyFrame
from vividnet_ros.capsules.semantic.attributes.interpolation import Key, pivot_of
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import LIMB, MOUNTING


class Limb(NamedTuple):
    """In the rest pose, it swings about `pivot`, or else slides along `axis`."""

    slots: tuple[int, ...]
    pivot: complex = 0j
    axis: complex = 0j


def limbs(verbs: Sequence[Attribute], room: Array) -> list[Limb]:
    """Each comes after any that carries it."""
    found = sorted((limb for verb in verbs for limb in _moved_by(verb, room)), key=lambda limb: -len(limb.slots))
    owners = {slot: index for index, limb in enumerate(found) for slot in limb.slots}
    own = [limb._replace(slots=tuple(s for s in limb.slots if owners[s] == i)) for i, limb in enumerate(found)]
    # Where everything moves, the first limb is what the others are held by.
    return [limb for limb in own if limb.slots][len(owners) == len(room) :]


def _moved_by(verb: Attribute, room: Array) -> Iterator[Limb]:
    step = max((leg.step for leg in verb.legs), key=lambda step: step.length)
    if not step.rigid:
        return
    start, end = (np.array([part.centre for part in key]) for key in (step.start, step.end))
    left = [slot for slot in range(len(room)) if step.swings[slot] or start[slot] != end[slot]]
    while left:
        first, swing = left[0], float(step.swings[left[0]])
        misses = np.abs(end[first] + cmath.rect(1, swing) * (start - start[first]) - end)
        slots = tuple(slot for slot in left if step.swings[slot] == swing and misses[slot] < room[slot] / 2)
        left = [slot for slot in left if slot not in slots]
        path = np.array([frame.key[first].centre for frame in verb.frames])
        if swing:
            limb = Limb(slots, pivot_of(step.start[first], step.end[first], swing))
            strays = np.abs(path - limb.pivot)
        else:
            limb = Limb(slots, axis=(end[first] - start[first]) / abs(end[first] - start[first]))
            strays = (path / limb.axis).imag
        if np.ptp(strays) < room[first]:
            yield limb


def jointed(
    parts: Sequence[Instance], own: Sequence[Limb], rest: Key, frame: KeyFrame, origin: complex, similarity: complex
) -> tuple[Instance, ...]:
    """The parts, with each limb's number on its primitives and its joint on the largest of them.

    The parts' own limbs are numbered after these, so that a number is unique in the whole tree.
    """
    words: dict[int, dict[str, float]] = {}
    for number, limb in enumerate(own, 1):
        leaves = [leaf for slot in limb.slots for leaf in parts[slot].leaves() if LIMB not in leaf.attributes]
        words |= {id(leaf): {LIMB: number} for leaf in leaves}
        slot, main = limb.slots[0], max(leaves, key=lambda leaf: leaf.size)
        spin = cmath.rect(1, frame.swings[slot])
        pivot = origin + similarity * (frame.key[slot].centre + spin * (limb.pivot - rest[slot].centre))
        arm = main.size * spin * limb.axis * similarity / abs(similarity) if limb.axis else pivot - main.centre
        arm *= cmath.rect(1, -main.angle)
        words[id(main)] |= {"sliding" if limb.axis else "pinned": 1.0, "pivot_x": arm.real, "pivot_y": arm.imag}
    count = len(own)
    for part in parts:
        inner = [leaf for leaf in part.leaves() if LIMB in leaf.attributes]
        words |= {id(leaf): {LIMB: count + leaf.attributes[LIMB]} for leaf in inner if count}
        count += round(max((leaf.attributes[LIMB] for leaf in inner), default=0))

    def told(item: Instance) -> Instance:
        if item.parts:
            return replace(item, parts=tuple(map(told, item.parts)))
        return replace(item, attributes={**item.attributes, **words[id(item)]}) if id(item) in words else item

    return tuple(map(told, parts) if words else parts)


def unjointed(leaf: Instance) -> Instance:
    if LIMB not in leaf.attributes:
        return leaf
    return replace(leaf, attributes={name: value for name, value in leaf.attributes.items() if name not in MOUNTING})
