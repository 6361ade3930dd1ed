"""Finds the limbs of a composite: the parts that a verb moves as one body, and the joint that they move on (6.3)."""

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
    """Slots that move as one body. They slide along `axis`, or swing about `pivot` if `axis` is 0.

    Both are given in the rest pose.
    """

    slots: tuple[int, ...]
    pivot: complex = 0j
    axis: complex = 0j


def limbs(verbs: Sequence[Attribute], tolerances: Array) -> list[Limb]:
    """Returns the limbs that these verbs move, each after any limb that carries it.

    `tolerances` are the slots' position tolerances.
    """
    found = sorted((limb for verb in verbs for limb in _moved_by(verb, tolerances)), key=lambda limb: -len(limb.slots))
    # A slot that several verbs move belongs to the smallest of their limbs.
    owners = {slot: index for index, limb in enumerate(found) for slot in limb.slots}
    disjoint = [limb._replace(slots=tuple(s for s in limb.slots if owners[s] == i)) for i, limb in enumerate(found)]
    # If every part moves, the first limb is the base that holds the others, and is left out.
    return [limb for limb in disjoint if limb.slots][len(owners) == len(tolerances) :]


def _moved_by(verb: Attribute, tolerances: Array) -> Iterator[Limb]:
    """Yields the groups of slots that the verb moves rigidly about a pivot or along a line."""
    step = max((segment.step for segment in verb.segments), key=lambda step: step.length)
    if not step.rigid:
        return
    start, end = (np.array([part.centre for part in key]) for key in (step.start, step.end))
    remaining = [slot for slot in range(len(tolerances)) if step.swings[slot] or start[slot] != end[slot]]
    while remaining:
        first, swing = remaining[0], float(step.swings[remaining[0]])
        misses = np.abs(end[first] + cmath.rect(1, swing) * (start - start[first]) - end)
        slots = tuple(slot for slot in remaining if step.swings[slot] == swing and misses[slot] < tolerances[slot] / 2)
        remaining = [slot for slot in remaining if slot not in slots]
        path = np.array([frame.key[first].centre for frame in verb.frames])
        if swing:
            limb = Limb(slots, pivot_of(step.start[first], step.end[first], swing))
            offsets = np.abs(path - limb.pivot)
        else:
            limb = Limb(slots, axis=(end[first] - start[first]) / abs(end[first] - start[first]))
            offsets = (path / limb.axis).imag
        # The joint counts only if the verb's whole path keeps to its circle or line.
        if np.ptp(offsets) < tolerances[first]:
            yield limb


def jointed(
    parts: Sequence[Instance],
    route_limbs: Sequence[Limb],
    rest: Key,
    frame: KeyFrame,
    origin: complex,
    similarity: complex,
) -> tuple[Instance, ...]:
    """Returns the parts with their joints written into their primitives' attributes, for the physics to read.

    Each of a limb's primitives gets the limb's number, and the largest also gets the joint. Limbs inside the parts are
    numbered after these, so that a number is unique in the whole tree.
    """
    added: dict[int, dict[str, float]] = {}
    for number, limb in enumerate(route_limbs, 1):
        leaves = [leaf for slot in limb.slots for leaf in parts[slot].leaves() if LIMB not in leaf.attributes]
        added |= {id(leaf): {LIMB: number} for leaf in leaves}
        slot, main = limb.slots[0], max(leaves, key=lambda leaf: leaf.size)
        spin = cmath.rect(1, frame.swings[slot])
        pivot = origin + similarity * (frame.key[slot].centre + spin * (limb.pivot - rest[slot].centre))
        arm = main.size * spin * limb.axis * similarity / abs(similarity) if limb.axis else pivot - main.centre
        arm *= cmath.rect(1, -main.angle)
        added[id(main)] |= {"sliding" if limb.axis else "pinned": 1.0, "pivot_x": arm.real, "pivot_y": arm.imag}
    count = len(route_limbs)
    for part in parts:
        inner = [leaf for leaf in part.leaves() if LIMB in leaf.attributes]
        added |= {id(leaf): {LIMB: count + leaf.attributes[LIMB]} for leaf in inner if count}
        count += round(max((leaf.attributes[LIMB] for leaf in inner), default=0))

    def annotated(item: Instance) -> Instance:
        if item.parts:
            return replace(item, parts=tuple(map(annotated, item.parts)))
        return replace(item, attributes={**item.attributes, **added[id(item)]}) if id(item) in added else item

    return tuple(map(annotated, parts) if added else parts)


def unjointed(leaf: Instance) -> Instance:
    """Returns a limb's primitive without its limb number and joint. Any other primitive is returned as it is."""
    if LIMB not in leaf.attributes:
        return leaf
    return replace(leaf, attributes={name: value for name, value in leaf.attributes.items() if name not in MOUNTING})
