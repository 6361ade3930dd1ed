"""Keeps the taught symbol of a one-primitive object through frames in which a highlight, blur or cover spoils it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.appearance.histories import LookHistories
from vividnet_ros.capsules.appearance.look import activation
from vividnet_ros.capsules.semantic.exposure import colour_gap, exposure_change, table_brightness
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.semantic.parts import COLOUR_TOLERANCE
from vividnet_ros.capsules.semantic.solids.composite import like_its_part
from vividnet_ros.scene.model import COLOURS, Instance, Sighting

# Each frame in which an object is recognised keeps its symbol for this many further frames. So one false recognition
# soon fades, while an object recognised in one frame of six keeps its symbol.
_FRAMES_PER_RECOGNITION = 5
# The maximum number of frames saved up, about a second of video. It bounds how long an outdated symbol can last.
_MAX_FRAMES = 30
# The same for a solid, about a minute. It may show a side that no lesson has seen for as long as it is turned that way.
_MAX_SOLID_FRAMES = 900
# An object whose colour changes by this many times the colour tolerance loses its symbol at once, as when a lamp turns
# green. It is above 1, so that a highlight does not have that effect.
_OTHER_COLOUR = 1.6


class _KeptSymbol(NamedTuple):
    """The composite that a track was last recognised as, and for how many more frames it is kept."""

    composite: Instance
    frames_left: int


class SymbolPersistence:
    """Remembers each track's recent symbol. Any change of the knowledge clears that memory.

    A track that has looks keeps its symbol for as long as an earlier view of the same object is recognised.
    """

    def __init__(self) -> None:
        self._symbols: dict[int, _KeptSymbol] = {}
        self._revision, self._histories = 0, LookHistories()

    def update(self, roots: Sequence[Instance], network: CapsuleNetwork) -> list[Instance]:
        """Returns the roots, with each unrecognised primitive wrapped in its track's recent symbol, if it has one."""
        if network.knowledge.revision != self._revision:
            self._symbols, self._revision = {}, network.knowledge.revision
        before, self._symbols, found = self._symbols, {}, []
        self._histories.add(leaf for root in roots for leaf in root.leaves() if leaf.sighting is not Sighting.FILLED)
        for root in roots:
            leaf, *others = root.leaves()
            previous = before.get(leaf.track)
            if root.look and (known := self._by_earlier_view(root, network)):
                found.append(known)
                continue
            if root.parts and not others and not (leaf.look and network.gallery.match(leaf.look)):
                earned = previous.frames_left if previous and previous.composite.symbol == root.symbol else 0
                most = _MAX_SOLID_FRAMES if leaf.solid else _MAX_FRAMES
                self._symbols[leaf.track] = _KeptSymbol(root, min(earned + _FRAMES_PER_RECOGNITION, most))
            elif (
                previous
                and previous.frames_left
                and not root.parts
                and _same_colour(previous.composite.leaves()[0], leaf)
            ):
                self._symbols[leaf.track] = previous._replace(frames_left=previous.frames_left - 1)
                found.append(_fitted_around(previous.composite, leaf))
                continue
            found.append(root)
        return found

    def _by_earlier_view(self, leaf: Instance, network: CapsuleNetwork) -> Instance | None:
        """Returns the composite that the primitive is by its track's newest view that is recognised, if any."""
        matches = (network.gallery.match(view.look) for view in reversed(self._histories.of(leaf.track)))
        if not (match := next(filter(None, matches), None)) or network.gallery.denies(
            leaf.look, match.route.lesson.symbol_id
        ):
            return None
        return match.route.instance(leaf, activation(match.similarity))


def _same_colour(known: Instance, leaf: Instance) -> bool:
    change = exposure_change(*table_brightness([known, leaf]))
    return bool(colour_gap(np.array(known.colour), np.array(leaf.colour), change) < _OTHER_COLOUR * COLOUR_TOLERANCE)


def _fitted_around(composite: Instance, leaf: Instance) -> Instance:
    """Returns the composite, and any levels nested in it, with `leaf` as its primitive and at that one's pose."""
    part = _fitted_around(composite.parts[0], leaf) if composite.parts[0].parts else leaf
    shared = ("x", "y", "angle", "width", "height", "visible", "sighting", "last_seen_ns")
    attributes = {**composite.attributes, **dict(zip(COLOURS, leaf.colour, strict=True))}
    fitted = replace(composite, parts=(part,), attributes=attributes, **{name: getattr(leaf, name) for name in shared})
    return like_its_part(fitted) if leaf.solid else fitted
