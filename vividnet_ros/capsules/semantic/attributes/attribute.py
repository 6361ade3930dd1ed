"""An adjective or a verb of one route: a path through its key-frames, graded from 0 to 1 (5.2.5, 5.2.6)."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.attributes.interpolation import Key, Step
from vividnet_ros.scene.planar.polygons import Array

# Samples from 0 to 1, and on all of an attribute's paths together.
_SAMPLES, _MOST_SAMPLES = 40, 200
# A verb is circular if the way from its last pose to its first is no longer than this many of its usual steps.
_CLOSING = 1.25


class AttributeExample(NamedTuple):
    """`degree` is the attribute's value there, if the operator said so."""

    key: Key
    degree: float | None = None


class PathSegment(NamedTuple):
    """A step that starts at this signed distance from the rest pose, after these swings, and goes this way.

    It may be followed past its end, as far as `reach` times its length.
    """

    step: Step
    start: float
    way: int
    swings: Array
    reach: float = 1.0

    def distance(self, share: Array | float) -> Array:
        return np.asarray(self.start + self.way * self.step.length * share)


class KeyFrame(NamedTuple):
    """The parts at one value, and how far each has swung from its rest pose."""

    key: Key
    swings: Array


class DegreeScale:
    """Values by distance from a reference: the furthest example is 1, and a stated degree holds where it was stated.

    The reference is at 0, unless the first example was said to lack the attribute.
    """

    def __init__(self, distances: Sequence[float], degrees: Sequence[float | None]) -> None:
        self.reference = distances[0] if degrees[0] == 0 else 0.0
        far = [abs(distance - self.reference) for distance in distances]
        outermost = max((0.0, *distances), key=lambda distance: abs(distance - self.reference)) - self.reference
        self.furthest, self._way = abs(outermost), math.copysign(1, outermost)
        stated = {own: degree for own, degree in zip(far, degrees, strict=True) if degree is not None and own}
        # If the furthest example is only half open, the whole way is twice as far.
        at_the_end = [own / max(degree, 0.25) for own, degree in stated.items() if degree and own > 0.9 * self.furthest]
        self.whole = max(self.furthest, *at_the_end[-1:], 0.0)
        places, values = zip(*sorted(({0.0: 0.0, self.whole: 1.0} | stated).items()), strict=True)
        self._places, self._values = np.array(places), np.maximum.accumulate(values)

    def value(self, distance: Array | float) -> Array:
        return np.interp(np.abs(distance - self.reference), self._places, self._values)

    def along(self, distance: float) -> float:
        """The value, where only the way towards the furthest example counts."""
        return float(self.value(distance)) if (distance - self.reference) * self._way > 0 else 0.0

    def distance(self, value: float) -> float:
        return self.reference + self._way * float(np.interp(value, self._values, self._places))


class Attribute:
    """A verb's examples lie along one path. Each of an adjective's lies on a ray of its own from the rest pose.

    `frames` sample the paths, beginning with the rest pose, and `values` grades them.
    """

    def __init__(self, name: str, verb: bool, rest: Key, room: Array, examples: Sequence[AttributeExample]) -> None:
        self.name, self.verb, self.circular = name, verb, False
        keys, degrees = [rest, *(example.key for example in examples)], [example.degree for example in examples]
        self.legs, distances = (self._chain if verb else self._rays)(keys, room, degrees[0] == 0)
        self.legs = [leg for leg in self.legs if leg.step.length]
        self._scale = scale = DegreeScale(distances, degrees + [None] * self.circular)
        self.length = scale.whole
        for index, leg in enumerate(self.legs):
            if math.isclose(abs(leg.distance(1) - scale.reference), scale.furthest):
                self.legs[index] = leg._replace(reach=1 + (scale.whole - scale.furthest) / leg.step.length)
        lengths = [leg.reach * leg.step.length for leg in self.legs]
        spacing = max(self.length / _SAMPLES, sum(lengths) / _MOST_SAMPLES)
        self.frames, places = [KeyFrame(rest, np.zeros(len(rest)))], [0.0]
        for leg, length in zip(self.legs, lengths, strict=True):
            shares = np.linspace(0, leg.reach, 1 + math.ceil(length / spacing - 1e-6))[1:]
            self.frames += [_frame(leg, share) for share in shares.tolist()]
            places += leg.distance(shares).tolist()
        self.values = scale.value(np.array(places))
        if self.circular:
            self.frames, self.values = self.frames[:-1], self.values[:-1]

    def at(self, value: float) -> KeyFrame:
        """The decoder, on the path that goes furthest."""
        scale = self._scale
        legs = sorted(self.legs, key=lambda leg: -abs(leg.distance(1) - scale.reference))
        distance = scale.distance(value % 1 if self.circular else value)
        shares = [(distance - leg.start) / (leg.way * leg.step.length) for leg in legs]
        on = ((leg, share) for leg, share in zip(legs, shares, strict=True) if 0 <= share <= leg.reach + 1e-6)
        return next((_frame(leg, share) for leg, share in on), self.frames[0])

    @staticmethod
    def _rays(keys: Sequence[Key], room: Array, reversed_first: bool) -> tuple[list[PathSegment], list[float]]:
        steps = [Step(keys[0], key, room) for key in keys[1:]]
        ways = [-1 if reversed_first else 1] + [1] * (len(steps) - 1)
        legs = [PathSegment(step, 0.0, way, np.zeros(len(room))) for step, way in zip(steps, ways, strict=True)]
        return legs, [float(leg.distance(1)) for leg in legs]

    def _chain(self, keys: Sequence[Key], room: Array, reversed_first: bool) -> tuple[list[PathSegment], list[float]]:
        length = cache(lambda a, b: Step(keys[a], keys[b], room).length)
        order = _ordered(len(keys), length)
        lengths = [found for a, b in pairwise(order) if (found := length(a, b))]
        if len(lengths) > 1 and not reversed_first and length(order[-1], order[0]) < _CLOSING * np.mean(lengths):
            self.circular, order = True, [*order[order.index(0) :], *order[: order.index(0)], len(keys)]
            keys = [*keys, keys[0]]
        legs, distances, middle = [], [0.0] * len(keys), order.index(0)
        for way in (1, -1):
            leg, pose = None, keys[0]
            for place in range(middle + way, len(order) if way > 0 else -1, way):
                beyond = [keys[order[i]] for i in (place + way, place - 2 * way) if 0 <= i < len(order)]
                step = Step(pose, keys[order[place]], room, beyond[0] if beyond else None)
                swings = leg.swings + leg.step.swings if leg else np.zeros(len(room))
                leg, pose = PathSegment(step, float(leg.distance(1)) if leg else 0.0, way, swings), step.end
                legs.append(leg)
                distances[order[place]] = float(leg.distance(1))
        return legs, distances[1:]


def _frame(leg: PathSegment, share: float) -> KeyFrame:
    return KeyFrame(leg.step.at(share), leg.swings + share * leg.step.swings)


def _ordered(count: int, length: Callable[[int, int], float]) -> list[int]:
    """Each pose goes where it lengthens the path least. In doubt it goes on from the last, as it was shown."""
    order = [0]
    for new in range(1, count):
        between = [2 * (length(a, new) + length(b, new) - length(a, b)) for a, b in pairwise(order)]
        order.insert(int(np.argmin([1.5 * length(order[0], new) + 1e-9, *between, length(order[-1], new)])), new)
    return order
