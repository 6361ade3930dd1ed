"""Checks whether a capsule has as many attributes as its examples have ways to differ (5.2.7).

The thesis counts boxes, which takes a densely sampled space. A capsule has a handful of examples, so the dimension here
is the rank of the directions in which they leave the rest pose.
"""

from collections import defaultdict
from enum import Enum

from vividnet_ros.capsules.semantic.attributes.interpolation import Step, is_new
from vividnet_ros.capsules.semantic.capsule import Capsule
from vividnet_ros.capsules.semantic.route import Route
from vividnet_ros.scene.planar.polygons import Array


class DimensionCheck(str, Enum):
    """How the number of a capsule's attributes compares with its dimension."""

    TOO_FEW = "too few"
    BALANCED = "balanced"
    TOO_MANY = "too many"


def directions(route: Route, name: str) -> list[Array]:
    """Returns the directions in which the named attribute's paths leave the route's rest pose."""
    return [
        segment.step.vector
        for attribute in route.space.attributes
        if attribute.name == name
        for segment in attribute.segments
        if not segment.start
    ]


def dimension(capsule: Capsule, further: tuple[Route, Step] | None = None) -> int:
    """Returns the number of independent ways in which the capsule's examples differ.

    Position and heading do not count, and size counts only if an adjective describes it. `further` is one more example,
    as a step from a route's rest pose.
    """
    known: dict[Route, list[Array]] = defaultdict(list)

    def gain(route: Route, found: list[Array]) -> int:
        """Records the directions that are new to the route, and returns how many there were."""
        before = len(known[route])
        for direction in found:
            known[route] += [direction] * is_new(direction, known[route])
        return len(known[route]) - before

    routes = capsule.routes
    count = int(any(route.size_adjectives for route in routes))
    for name in capsule.taught_attributes:
        count += max(max(gain(route, directions(route, name)), bool(route.fixed[name])) for route in routes)
    # A further route with the same parts as an earlier one is a difference that no attribute describes yet.
    for index, plain in enumerate(routes):
        if not plain.lesson.attribute and (nearest := capsule.nearest(plain.lesson.parts, routes[:index])):
            route, _, key = nearest
            count += gain(route, [Step(route.slots.items, key, route.slots.tolerances).vector])
    return count + (gain(further[0], [further[1].vector]) if further else 0)


def check_dimension(capsule: Capsule, further: tuple[Route, Step] | None = None) -> DimensionCheck:
    """Compares the number of attributes that were taught for the capsule with its `dimension`."""
    spare = len(capsule.taught_attributes) - dimension(capsule, further)
    return DimensionCheck.TOO_MANY if spare > 0 else DimensionCheck.TOO_FEW if spare < 0 else DimensionCheck.BALANCED
