"""An adjective or a verb of one route: a path through its examples, graded from 0 to 1 (5.2.5, 5.2.6)."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.attributes.interpolation import Key, Step
from vividnet_ros.scene.planar.polygons import Array

# The number of samples between the values 0 and 1. The encoder picks a sample, so it reads values in steps of about
# 0.025. More samples would read them more finely, but slow every search.
_SAMPLES = 40
# About the most samples on all of an attribute's paths together. It bounds the search where there are many examples.
_MAX_SAMPLES = 200
# A verb is circular if the step from its last pose back to its first is shorter than this many times its mean step.
# Evenly spaced poses round a circle give 1, and three poses along a line give 2.
_MAX_CLOSING_STEP = 1.25


class AttributeExample(NamedTuple):
    """The parts in one example of an attribute. `degree` is the attribute's value there, if it was stated."""

    key: Key
    degree: float | None = None


class PathSegment(NamedTuple):
    """One step of an attribute's path.

    It begins at the signed distance `start` from the rest pose, where the parts have already swung by `swings` radians,
    and runs in the direction `sign`, which is 1 or -1. It may be extrapolated to `max_share` times its length.
    """

    step: Step
    start: float
    sign: int
    swings: Array
    max_share: float = 1.0

    def distance(self, share: Array | float) -> Array:
        """Returns the signed distance from the rest pose after this share of the step."""
        return np.asarray(self.start + self.sign * self.step.length * share)


class KeyFrame(NamedTuple):
    """The parts at one value of an attribute, and how far each has swung from its rest pose, in radians."""

    key: Key
    swings: Array


class DegreeScale:
    """A piecewise linear map between distances along an attribute's path and its values from 0 to 1.

    The value is 0 at `reference`, which is the rest pose unless the first example was said to lack the attribute. It is
    1 at `full_distance` from there, which is the furthest example unless that has a lower stated degree. An example
    with a stated degree has that value.
    """

    def __init__(self, distances: Sequence[float], degrees: Sequence[float | None]) -> None:
        self.reference = distances[0] if degrees[0] == 0 else 0.0
        offsets = [abs(distance - self.reference) for distance in distances]
        outermost = max((0.0, *distances), key=lambda distance: abs(distance - self.reference)) - self.reference
        self.furthest, self._sign = abs(outermost), math.copysign(1, outermost)
        stated = {
            offset: degree for offset, degree in zip(offsets, degrees, strict=True) if degree is not None and offset
        }
        # If the furthest example was said to be half open, for instance, the value 1 lies twice as far.
        at_the_end = [
            offset / max(degree, 0.25) for offset, degree in stated.items() if degree and offset > 0.9 * self.furthest
        ]
        self.full_distance = max(self.furthest, *at_the_end[-1:], 0.0)
        places, values = zip(*sorted(({0.0: 0.0, self.full_distance: 1.0} | stated).items()), strict=True)
        self._distances, self._values = np.array(places), np.maximum.accumulate(values)

    def value(self, distance: Array | float) -> Array:
        return np.interp(np.abs(distance - self.reference), self._distances, self._values)

    def along(self, distance: float) -> float:
        """Returns the value at this distance, or 0 on the side of the reference away from the furthest example."""
        return float(self.value(distance)) if (distance - self.reference) * self._sign > 0 else 0.0

    def distance(self, value: float) -> float:
        return self.reference + self._sign * float(np.interp(value, self._values, self._distances))


class Attribute:
    """An adjective or a verb, as paths from a route's rest pose through the examples.

    A verb's examples lie along one path. Each example of an adjective has a path of its own. `frames` are samples of
    the paths, beginning with the rest pose, and `values` has the attribute's value at each frame. A `circular` verb
    ends where it began.
    """

    def __init__(
        self, name: str, verb: bool, rest: Key, tolerances: Array, examples: Sequence[AttributeExample]
    ) -> None:
        self.name, self.verb, self.circular = name, verb, False
        keys, degrees = [rest, *(example.key for example in examples)], [example.degree for example in examples]
        self.segments, distances = (self._chain if verb else self._rays)(keys, tolerances, degrees[0] == 0)
        self.segments = [segment for segment in self.segments if segment.step.length]
        self._scale = scale = DegreeScale(distances, degrees + [None] * self.circular)
        self.length = scale.full_distance
        # Extend the furthest segment to where the value reaches 1.
        for index, segment in enumerate(self.segments):
            if math.isclose(abs(segment.distance(1) - scale.reference), scale.furthest):
                self.segments[index] = segment._replace(
                    max_share=1 + (scale.full_distance - scale.furthest) / segment.step.length
                )
        lengths = [segment.max_share * segment.step.length for segment in self.segments]
        spacing = max(self.length / _SAMPLES, sum(lengths) / _MAX_SAMPLES)
        self.frames, places = [KeyFrame(rest, np.zeros(len(rest)))], [0.0]
        for segment, length in zip(self.segments, lengths, strict=True):
            shares = np.linspace(0, segment.max_share, 1 + math.ceil(length / spacing - 1e-6))[1:]
            self.frames += [_frame(segment, share) for share in shares.tolist()]
            places += segment.distance(shares).tolist()
        self.values = scale.value(np.array(places))
        if self.circular:
            self.frames, self.values = self.frames[:-1], self.values[:-1]

    def at(self, value: float) -> KeyFrame:
        """Decodes a value into parts. Where several paths have that value, it uses the one that goes furthest."""
        scale = self._scale
        segments = sorted(self.segments, key=lambda segment: -abs(segment.distance(1) - scale.reference))
        distance = scale.distance(value % 1 if self.circular else value)
        shares = [(distance - segment.start) / (segment.sign * segment.step.length) for segment in segments]
        containing = (
            (segment, share)
            for segment, share in zip(segments, shares, strict=True)
            if 0 <= share <= segment.max_share + 1e-6
        )
        return next((_frame(segment, share) for segment, share in containing), self.frames[0])

    @staticmethod
    def _rays(keys: Sequence[Key], tolerances: Array, first_is_zero: bool) -> tuple[list[PathSegment], list[float]]:
        """Returns an adjective's segments, one from the rest pose to each example, and the examples' distances."""
        steps = [Step(keys[0], key, tolerances) for key in keys[1:]]
        signs = [-1 if first_is_zero else 1] + [1] * (len(steps) - 1)
        segments = [
            PathSegment(step, 0.0, sign, np.zeros(len(tolerances))) for step, sign in zip(steps, signs, strict=True)
        ]
        return segments, [float(segment.distance(1)) for segment in segments]

    def _chain(
        self, keys: Sequence[Key], tolerances: Array, first_is_zero: bool
    ) -> tuple[list[PathSegment], list[float]]:
        """Returns a verb's segments, which link its examples in order, and the examples' signed distances.

        If the path closes, this sets `circular` and adds a last segment back to the rest pose.
        """
        length = cache(lambda a, b: Step(keys[a], keys[b], tolerances).length)
        order = _ordered(len(keys), length)
        lengths = [found for a, b in pairwise(order) if (found := length(a, b))]
        if (
            len(lengths) > 1
            and not first_is_zero
            and length(order[-1], order[0]) < _MAX_CLOSING_STEP * np.mean(lengths)
        ):
            self.circular, order = True, [*order[order.index(0) :], *order[: order.index(0)], len(keys)]
            keys = [*keys, keys[0]]
        segments, distances, middle = [], [0.0] * len(keys), order.index(0)
        # Walk outwards from the rest pose, in both directions along the path.
        for sign in (1, -1):
            segment, pose = None, keys[0]
            for place in range(middle + sign, len(order) if sign > 0 else -1, sign):
                beyond = [keys[order[i]] for i in (place + sign, place - 2 * sign) if 0 <= i < len(order)]
                step = Step(pose, keys[order[place]], tolerances, beyond[0] if beyond else None)
                swings = segment.swings + segment.step.swings if segment else np.zeros(len(tolerances))
                segment = PathSegment(step, float(segment.distance(1)) if segment else 0.0, sign, swings)
                pose = step.end
                segments.append(segment)
                distances[order[place]] = float(segment.distance(1))
        return segments, distances[1:]


def _frame(segment: PathSegment, share: float) -> KeyFrame:
    return KeyFrame(segment.step.at(share), segment.swings + share * segment.step.swings)


def _ordered(count: int, length: Callable[[int, int], float]) -> list[int]:
    """Orders poses along a path by cheapest insertion, with a bias towards the order in which they were shown."""
    order = [0]
    for new in range(1, count):
        between = [2 * (length(a, new) + length(b, new) - length(a, b)) for a, b in pairwise(order)]
        order.insert(int(np.argmin([1.5 * length(order[0], new) + 1e-9, *between, length(order[-1], new)])), new)
    return order
