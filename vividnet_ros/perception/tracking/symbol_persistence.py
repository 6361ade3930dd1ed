"""Keeps the name of a thing that is one primitive through frames in which a highlight, blur or cover spoils it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.exposure import colour_gap, exposure_change, table_brightness
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.semantic.parts import COLOUR
from vividnet_ros.scene.model import COLOURS, Instance

# Each frame in which it is recognised earns a name so many more without, up to the most.
_EARNED, _MOST_FRAMES = 5, 30
# A thing whose colour has changed by this many windows is no longer what it was, as a lamp that turns green.
_OTHER_COLOUR = 1.6


class _Name(NamedTuple):
    whole: Instance
    frames_left: int


class SymbolPersistence:
    def __init__(self) -> None:
        self._names: dict[int, _Name] = {}
        self._revision = 0

    def kept(self, roots: Sequence[Instance], network: CapsuleNetwork) -> list[Instance]:
        """The roots, with each bare primitive under the name that its track has earned."""
        if network.knowledge.revision != self._revision:
            self._names, self._revision = {}, network.knowledge.revision
        before, self._names, found = self._names, {}, []
        for root in roots:
            leaf, *others = root.leaves()
            name = before.get(leaf.track)
            if root.parts and not others:
                earned = name.frames_left if name and name.whole.symbol == root.symbol else 0
                self._names[leaf.track] = _Name(root, min(earned + _EARNED, _MOST_FRAMES))
            elif name and name.frames_left and not root.parts and _same_colour(name.whole.leaves()[0], leaf):
                self._names[leaf.track] = name._replace(frames_left=name.frames_left - 1)
                found.append(_around(name.whole, leaf))
                continue
            found.append(root)
        return found


def _same_colour(known: Instance, leaf: Instance) -> bool:
    change = exposure_change(*table_brightness([known, leaf]))
    return bool(colour_gap(np.array(known.colour), np.array(leaf.colour), change) < _OTHER_COLOUR * COLOUR)


def _around(whole: Instance, leaf: Instance) -> Instance:
    """The whole, and any between it and its primitive, fitted round this one."""
    part = _around(whole.parts[0], leaf) if whole.parts[0].parts else leaf
    shared = ("x", "y", "angle", "width", "height", "visible", "sighting", "last_seen_ns")
    attributes = {**whole.attributes, **dict(zip(COLOURS, leaf.colour, strict=True))}
    return replace(whole, parts=(part,), attributes=attributes, **{name: getattr(leaf, name) for name in shared})
