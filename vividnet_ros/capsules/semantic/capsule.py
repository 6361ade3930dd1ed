"""A semantic capsule, built from its lessons (5.2.4), and the reading of a stored parse-tree by today's capsules."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.capsules.semantic import fragments
from vividnet_ros.capsules.semantic.alignment import Alignment, align, alike
from vividnet_ros.capsules.semantic.attributes.attribute import Attribute, AttributeExample, DegreeScale
from vividnet_ros.capsules.semantic.attributes.configuration_space import ConfigurationSpace
from vividnet_ros.capsules.semantic.attributes.interpolation import Key, Step
from vividnet_ros.capsules.semantic.attributes.limbs import unjointed
from vividnet_ros.capsules.semantic.attributes.morphing import morphed
from vividnet_ros.capsules.semantic.hypotheses import HypothesisGenerator
from vividnet_ros.capsules.semantic.parts import Parts
from vividnet_ros.capsules.semantic.route import ACTIVE, Activation, Route
from vividnet_ros.scene.model import Instance

# Two examples are of the same thing if no part differs by more than this share of a window.
SAME_EXAMPLE = 0.3
# The least change of size, as a logarithm, that an adjective can be about.
_SIZED = 0.15
# Another attribute is taken out of an example if it reads at least this there.
_PRESENT = 0.15
# A counter-example wins a draw. A route is left out if another's attributes explain it this well, for each part.
_DRAW, _EXPLAINED = 0.03, 0.08
_MOST_GUESSES = 8
_NO_VIEW = np.zeros(0, complex)


class Part(NamedTuple):
    """An instance, and the same as a parent's route compares it."""

    item: Instance
    compared: Instance


def table_of(parts: Sequence[Part]) -> Parts:
    return replace(Parts.of([part.compared for part in parts]), items=tuple(part.item for part in parts))


def read_again(
    items: Sequence[Instance], capsules: Mapping[int, "Capsule"], kept: Collection[int] | None = None
) -> list[Part]:
    """The instances as these capsules read them, every primitive being taken as seen.

    A whole that they do not recognise, or whose symbol id is not among those `kept`, falls into its parts.
    """
    found = []
    for item in items:
        if not item.parts:
            leaf = replace(unjointed(item), p=1.0, visible=1.0)
            found.append(Part(leaf, leaf))
        elif (kept is None or item.symbol_id in kept) and (reading := reading_of(item, capsules)):
            route = reading[0].route
            whole = replace(route.instance(*reading), track=item.track, label=item.label)
            found.append(Part(whole, route.as_part(reading[0], whole)))
        else:
            found += read_again(item.parts, capsules, kept)
    return found


def reading_of(item: Instance, capsules: Mapping[int, "Capsule"]) -> tuple[Activation, Parts] | None:
    """How a whole's own capsule explains all of its parts, if it does."""
    if capsule := capsules.get(item.symbol_id):
        table = table_of(read_again(item.parts, capsules, capsule.part_ids))
        best = max(_explanations(capsule.proposer, table), key=lambda own: own.p, default=None)
        return (best, table) if best and best.p >= ACTIVE and min(best.rows) >= 0 else None
    return None


def _explanations(proposer: HypothesisGenerator, table: Parts) -> list[Activation]:
    """The activations that leave no part of the table out."""
    guesses = proposer(table, _NO_VIEW, absences=False)[:_MOST_GUESSES]
    found = (own.route.activate(table, own.choice, own.origin, own.similarity, _NO_VIEW) for own in guesses)
    return [own for own in found if own and set(own.rows) >= set(range(len(table.items)))]


class Capsule:
    """`lessons` teach its symbol or deny it, and `below` has the capsules that their parts may be of.

    Of a lesson and a counter-example about the same thing, the later holds. It may so be left with no route.
    """

    def __init__(self, symbol_id: int, lessons: Sequence[Lesson], below: Mapping[int, "Capsule"]) -> None:
        self.symbol_id, self.lessons, self.below = symbol_id, tuple(lessons), below
        standing = [lesson for lesson in lessons if not any(self._overrules(later, lesson) for later in lessons)]
        taught = [lesson for lesson in standing if lesson.symbol_id == symbol_id]
        self.symbol = taught[0].symbol if taught else ""
        self.routes = [self._route(lesson) for lesson in taught if not lesson.attribute]
        self.routes += [
            self._route(replace(lesson, parts=(view,))) for lesson in taught for view in _views(lesson, taught)
        ]
        self.verbs = {lesson.attribute: lesson.verb for lesson in reversed(taught) if lesson.attribute}
        self.own = tuple(dict.fromkeys(lesson.attribute for lesson in taught if lesson.attribute))
        for name in self.own:
            self._learn(name, [lesson for lesson in taught if lesson.attribute == name])
        self.routes = [route for route in self.routes if not self._explained(route)]
        self.part_ids = {int(number) for route in self.routes for number in route.slots.symbols}
        self.circular = frozenset(own.name for route in self.routes for own in route.space.attributes if own.circular)
        for child in (below[number] for number in sorted(self.part_ids) if number in below):
            self.verbs, self.circular = child.verbs | self.verbs, self.circular | child.circular
        for route in self.routes:
            route.fixed, route.circular = dict.fromkeys(self.verbs, 0.0) | route.fixed, self.circular
        denials = [self._route(lesson, self.part_ids) for lesson in standing if lesson.denies == symbol_id]
        self._denials = HypothesisGenerator(denials) if denials else None

    @cached_property
    def proposer(self) -> HypothesisGenerator:
        return HypothesisGenerator(self.routes)

    def denies(self, activation: Activation, table: Parts) -> bool:
        """Whether these parts are more like a counter-example than like the route that read them."""
        if not self._denials:
            return False
        own, claimed = activation.route.misfit(activation, table), table.take([r for r in activation.rows if r >= 0])
        return any(other.route.misfit(other, claimed) < own + _DRAW for other in _explanations(self._denials, claimed))

    def nearest(
        self, items: Sequence[Instance], routes: Sequence[Route], earlier: Mapping[Route, Sequence[Step]] | None = None
    ) -> tuple[Route, Alignment, Key] | None:
        """Of the routes with the same parts, the one that needs least change, and the parts in its frame.

        `earlier` has the steps to an attribute's other examples, on the routes to be preferred.
        """
        found, earlier = list[tuple[float, tuple[Route, Alignment, Key]]](), earlier or {}
        for route in routes:
            seen = [part.compared for part in read_again(items, self.below, set(route.slots.symbols.tolist()))]
            if sorted(part.symbol_id for part in seen) == sorted(route.slots.symbols.tolist()):
                alignment = align(route.slots, Parts.of(seen), earlier.get(route, ()), route.home)
                if alignment.complete:
                    cost = alignment.cost - (route in earlier) + 0.3 * len(found)
                    found.append((cost, (route, alignment, alignment.key(seen))))
        return min(found, key=lambda entry: entry[0])[1] if found else None

    def _overrules(self, later: Lesson, lesson: Lesson) -> bool:
        opposed = (later.denies == self.symbol_id) != (lesson.denies == self.symbol_id)
        return opposed and later.id > lesson.id and alike(lesson.parts, later.parts, SAME_EXAMPLE)

    def _route(self, lesson: Lesson, kept: Collection[int] | None = None) -> Route:
        return Route(lesson, [part.compared for part in read_again(lesson.parts, self.below, kept)])

    def _learn(self, name: str, lessons: Sequence[Lesson]) -> None:
        """An example that no route has the parts for founds one. A verb goes on from there, as from its first pose."""
        verb, steps = self.verbs[name], defaultdict[Route, list[Step]](list)
        examples: dict[Route, list[tuple[AttributeExample, float]]] = defaultdict(list)
        for lesson in lessons:
            routes = [route for route in self.routes if verb or name not in route.fixed]
            if not (nearest := self.nearest(lesson.parts, routes, steps)):
                self.routes.append(self._route(lesson))
                self.routes[-1].fixed[name] = 1.0 if lesson.degree is None else lesson.degree
                continue
            route, alignment, key = nearest
            step = Step(route.slots.items, _without_others(route, key, verb), route.slots.room)
            examples[route].append((AttributeExample(step.end, lesson.degree), math.log(abs(alignment.similarity))))
            steps[route].append(step)
        for route, own in examples.items():
            if any(step.length for step in steps[route]):
                route.fixed.pop(name, None)
                route.learn(Attribute(name, verb, route.slots.items, route.slots.room, [example for example, _ in own]))
            elif max(abs(size) for _, size in own) > _SIZED:
                route.sizings[name] = DegreeScale([size for _, size in own], [example.degree for example, _ in own])

    def _explained(self, plain: Route) -> bool:
        """Whether a route was only a pose or style of another, whose attribute has been named since."""
        supple = [route for route in self.routes if route.space.free]
        if not supple or plain.lesson.attribute or plain.space.free or plain.sizings:
            return False
        readings = (own for own in _explanations(HypothesisGenerator(supple), plain.slots) if min(own.rows) >= 0)
        return any(own.route.misfit(own, plain.slots) < _EXPLAINED * len(own.rows) for own in readings)


def _views(lesson: Lesson, taught: Sequence[Lesson]) -> tuple[Instance, ...]:
    """Its further looks, each one primitive. Pieces that an attribute tells apart are no fragments."""
    if fragments.groups_in(lesson.parts) != [list(range(len(lesson.parts)))] or any(own.attribute for own in taught):
        return lesson.views
    return (*lesson.views, fragments.joined(lesson.parts))


def _without_others(route: Route, key: Key, verb: bool) -> Key:
    """An adjective's example in the rest pose, or a verb's in the plain style."""
    others = [own for own in route.space.free if own.verb != verb]
    if not others:
        return key
    space, slots = ConfigurationSpace(route.slots, route.reach, others), np.arange(len(key))
    choice = space.encode(space.at_rest, slots, Parts.of(key), slots, 1 + 0j)[0]
    frame = space.decode(
        tuple(
            own if abs(a.values[own] - a.values[0]) > _PRESENT else 0 for a, own in zip(space.free, choice, strict=True)
        )
    )
    seen = Step(frame.key, key, route.slots.room).end
    return tuple(map(morphed, seen, frame.key, route.slots.items, (-frame.swings).tolist()))
