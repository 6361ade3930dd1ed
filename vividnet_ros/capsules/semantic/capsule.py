"""Builds a semantic capsule from its lessons (5.2.4), and re-reads stored parse-trees with the current capsules."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.appearance.gallery import Gallery
from vividnet_ros.capsules.appearance.route import AppearanceRoute, as_part, is_known_by_look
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
from vividnet_ros.capsules.semantic.route import MIN_ACTIVATION, Activation, Route
from vividnet_ros.capsules.semantic.solids.route import SolidActivation, SolidRoute
from vividnet_ros.capsules.semantic.solids.routing import SolidRouter
from vividnet_ros.capsules.semantic.solids.table import SolidTable, to_metres
from vividnet_ros.scene.model import Instance

# Two examples show the same thing if no part differs by more than this share of the usual tolerances. It has to cover
# camera noise, yet keep deliberately different examples apart.
SAME_EXAMPLE = 0.3
# The smallest change of overall size that an adjective can describe, as a logarithm: about 16%. A smaller change may
# only be noise, or a different distance from the camera.
_MIN_LOG_SIZE_CHANGE = 0.15
# Another attribute is removed from an example if its value there differs from the rest pose's by more than this, on the
# scale of 0 to 1. Removing a smaller value would only put the reading's noise into the example.
_MIN_OTHER_VALUE = 0.15
# A counter-example wins even if its misfit is this much greater than the route's, so that noise does not decide a tie.
_DENIAL_MARGIN = 0.03
# A route is dropped if another route's attributes reproduce it within this misfit for each part. That is close to
# `SAME_EXAMPLE` squared, so only what would count as the same example is dropped.
_EXPLAINED_MISFIT = 0.08
# The hypotheses that are tested on the parts of one composite. Few are needed, since there is no clutter.
_MAX_GUESSES = 8
# An empty view outline, with which no part counts as outside the view.
_NO_VIEW = np.zeros(0, complex)


class Part(NamedTuple):
    """An instance as it was seen (`item`), and as a parent's route compares it (see `Route.as_part`)."""

    item: Instance
    compared: Instance


def table_of(parts: Sequence[Part]) -> Parts:
    """Returns a table whose features are those of the compared instances, and whose items are the seen ones."""
    return replace(Parts.of([part.compared for part in parts]), items=tuple(part.item for part in parts))


def read_again(
    items: Sequence[Instance], capsules: Mapping[int, "Capsule"], kept: Collection[int] | None = None
) -> list[Part]:
    """Returns the instances as these capsules read them, with every primitive taken as fully seen.

    A composite is replaced by its parts if the capsules do not recognise it, or if its symbol id is not in `kept`.
    """
    found = []
    for item in items:
        if not item.parts:
            # A solid keeps its activation, which says how well its shape fits.
            leaf = replace(unjointed(item), p=item.p if item.solid and item.p else 1.0, visible=1.0)
            found.append(Part(leaf, leaf))
        elif (kept is None or item.symbol_id in kept) and (whole := recognised_again(item, capsules)):
            found.append(whole)
        else:
            found += read_again(item.parts, capsules, kept)
    return found


def recognised_again(item: Instance, capsules: Mapping[int, "Capsule"]) -> Part | None:
    """Returns a composite as its own capsule reads its parts now, or None if that no longer recognises it."""
    capsule = capsules.get(item.symbol_id)
    if capsule and is_known_by_look(item) and (known := capsule.gallery.recognised(read_again(item.parts, {})[0].item)):
        return Part(known := replace(known, track=item.track, label=item.label), as_part(known))
    if item.solid:
        whole = capsule and capsule.read_solids([p.item for p in read_again(item.parts, capsules, capsule.part_ids)])
        return Part(whole := replace(whole, track=item.track, label=item.label), whole) if whole else None
    if not (reading := reading_of(item, capsules)):
        return None
    route = reading[0].route
    whole = replace(route.instance(*reading), track=item.track, label=item.label)
    return Part(whole, route.as_part(reading[0], whole))


def reading_of(item: Instance, capsules: Mapping[int, "Capsule"]) -> tuple[Activation, Parts] | None:
    """Returns the best activation of a flat composite's own capsule on its parts, and those parts' table.

    Returns None unless that activation is strong enough, uses every part and lacks none.
    """
    if (capsule := capsules.get(item.symbol_id)) and capsule.routes and not any(leaf.solid for leaf in item.leaves()):
        table = table_of(read_again(item.parts, capsules, capsule.part_ids))
        best = max(_explanations(capsule.generator, table), key=lambda activation: activation.p, default=None)
        return (best, table) if best and best.p >= MIN_ACTIVATION and min(best.rows) >= 0 else None
    return None


def _explanations(generator: HypothesisGenerator, table: Parts) -> list[Activation]:
    """Returns the activations that use every part in the table."""
    guesses = generator(table, _NO_VIEW, absences=False)[:_MAX_GUESSES]
    found = (guess.route.activate(table, guess.choice, guess.origin, guess.similarity, _NO_VIEW) for guess in guesses)
    return [activation for activation in found if activation and set(activation.rows) >= set(range(len(table.items)))]


class Capsule:
    """The semantic capsule of one taught symbol: its routes, attributes and counter-examples.

    `lessons` teach the symbol or deny it, and `below` has the capsules of their parts, by symbol id. If a lesson and a
    counter-example show the same thing, the later one holds, so a capsule may end up with no route. `routes` are the
    flat ones, which alone can have attributes, and `solid_routes` are those of solids. `appearance_routes`
    and `denied_looks` come from the lessons about one primitive's look.

    `taught_attributes` names the attributes that were taught for this symbol. `attribute_is_verb` maps every attribute,
    including those inherited from parts, to whether it is a verb. `circular` names the verbs that end where they began.
    """

    def __init__(self, symbol_id: int, lessons: Sequence[Lesson], below: Mapping[int, "Capsule"]) -> None:
        self.symbol_id, self.lessons, self.below = symbol_id, tuple(lessons), below
        standing = [lesson for lesson in lessons if not any(self._overrules(later, lesson) for later in lessons)]
        taught = [lesson for lesson in standing if lesson.symbol_id == symbol_id]
        self.symbol = taught[0].symbol if taught else ""
        taught = [_by_its_look(lesson, below) for lesson in taught]
        self.appearance_routes = [AppearanceRoute(lesson) for lesson in taught if lesson.is_of_a_look]
        self.denied_looks = [lesson for lesson in standing if lesson.denies == symbol_id and lesson.is_of_a_look]
        taught = [lesson for lesson in taught if not lesson.is_of_a_look]
        self.solid_routes = [
            self._solid_route(replace(lesson, parts=parts))
            for lesson in taught
            if lesson.is_of_solids
            for parts in (lesson.parts, *zip(lesson.views))
        ]
        taught = [lesson for lesson in taught if not lesson.is_of_solids]
        self.routes = [self._route(lesson) for lesson in taught if not lesson.attribute]
        for lesson in taught:
            self.routes += [self._route(replace(lesson, parts=(view,))) for view in lesson.views]
            if _has_joint_outline(lesson, taught):
                whole = (fragments.joined(lesson.parts),)
                self.routes.append(Route(replace(lesson, parts=whole), [read_again(whole, {})[0].item], lesson.parts))
        self.attribute_is_verb = {lesson.attribute: lesson.verb for lesson in reversed(taught) if lesson.attribute}
        self.taught_attributes = tuple(dict.fromkeys(lesson.attribute for lesson in taught if lesson.attribute))
        for name in self.taught_attributes:
            self._learn(name, [lesson for lesson in taught if lesson.attribute == name])
        self.routes = [route for route in self.routes if not self._is_redundant(route)]
        self.part_ids = {int(number) for route in self.routes for number in route.slots.symbols}
        self.circular = frozenset(
            attribute.name for route in self.routes for attribute in route.space.attributes if attribute.circular
        )
        # A composite inherits the attributes of its parts.
        for child in (below[number] for number in sorted(self.part_ids) if number in below):
            self.attribute_is_verb = child.attribute_is_verb | self.attribute_is_verb
            self.circular = self.circular | child.circular
        for route in self.routes:
            route.fixed, route.circular = dict.fromkeys(self.attribute_is_verb, 0.0) | route.fixed, self.circular
        self.part_ids |= {part.symbol_id for route in self.solid_routes for part in route.slots.items}
        denied = [lesson for lesson in standing if lesson.denies == symbol_id and (taught or not lesson.is_of_a_look)]
        denials = [self._route(lesson, self.part_ids) for lesson in denied if not lesson.is_of_solids]
        self._denials = HypothesisGenerator(denials) if denials else None
        solid_denials = [self._solid_route(lesson, self.part_ids) for lesson in denied if lesson.is_of_solids]
        self._solid_denials = SolidRouter(solid_denials) if solid_denials else None

    @property
    def all_routes(self) -> list[Route | SolidRoute | AppearanceRoute]:
        return [*self.routes, *self.solid_routes, *self.appearance_routes]

    @property
    def route_parts(self) -> list[tuple[Instance, ...]]:
        """The parts that each of `all_routes` expects."""
        return [
            route.lesson.parts if isinstance(route, AppearanceRoute) else route.slots.items for route in self.all_routes
        ]

    @cached_property
    def gallery(self) -> Gallery:
        return Gallery(self.appearance_routes, self.denied_looks)

    @cached_property
    def generator(self) -> HypothesisGenerator:
        return HypothesisGenerator(self.routes)

    @cached_property
    def _router(self) -> SolidRouter:
        return SolidRouter(self.solid_routes)

    def read_solids(self, parts: Sequence[Instance]) -> Instance | None:
        """Returns the composite that these solids make, if one of the routes has them all and lacks none."""
        if not (self.solid_routes and all(part.solid for part in parts)):
            return None
        table = SolidTable.of(parts, transform := to_metres(parts))
        best = next((found for found in self._router.explanations(table) if found.is_whole), None)
        return best.route.instance(best, table, transform) if best and best.p >= MIN_ACTIVATION else None

    def denies_solids(self, activation: SolidActivation, table: SolidTable) -> bool:
        """Returns whether the activation's solids are more like a counter-example than like its route."""
        others = self._solid_denials.activations(table, tipped=False) if self._solid_denials else ()
        return any(o.used == activation.used and o.cost < activation.cost + _DENIAL_MARGIN for o in others)

    def denies(self, activation: Activation, table: Parts) -> bool:
        """Returns whether the activation's parts are more like a counter-example than like its route."""
        if not self._denials:
            return False
        misfit, claimed = activation.route.misfit(activation, table), table.take([r for r in activation.rows if r >= 0])
        return any(
            other.route.misfit(other, claimed) < misfit + _DENIAL_MARGIN
            for other in _explanations(self._denials, claimed)
        )

    def nearest(
        self, items: Sequence[Instance], routes: Sequence[Route], earlier: Mapping[Route, Sequence[Step]] | None = None
    ) -> tuple[Route, Alignment, Key] | None:
        """Finds the route that has the same parts as `items`, and needs the least change to match them.

        Returns that route, the alignment, and the parts in the route's frame, or None if no route has these parts.
        `earlier` has the steps to an attribute's other examples, by route, and those routes are preferred.
        """
        found, earlier = list[tuple[float, tuple[Route, Alignment, Key]]](), earlier or {}
        for route in () if any(item.solid for item in items) else routes:
            seen = [part.compared for part in read_again(items, self.below, set(route.slots.symbols.tolist()))]
            if sorted(part.symbol_id for part in seen) == sorted(route.slots.symbols.tolist()):
                alignment = align(route.slots, Parts.of(seen), earlier.get(route, ()), route.taught_centre)
                if alignment.complete:
                    cost = alignment.cost - (route in earlier) + 0.3 * len(found)
                    found.append((cost, (route, alignment, alignment.key(seen))))
        return min(found, key=lambda entry: entry[0])[1] if found else None

    def _overrules(self, later: Lesson, lesson: Lesson) -> bool:
        """Returns whether `later` is newer than `lesson`, and says the opposite about the same parts."""
        opposed = (later.denies == self.symbol_id) != (lesson.denies == self.symbol_id)
        return opposed and later.id > lesson.id and alike(lesson.parts, later.parts, SAME_EXAMPLE)

    def _route(self, lesson: Lesson, kept: Collection[int] | None = None) -> Route:
        return Route(lesson, [part.compared for part in read_again(lesson.parts, self.below, kept)])

    def _solid_route(self, lesson: Lesson, kept: Collection[int] | None = None) -> SolidRoute:
        return SolidRoute(lesson, [part.item for part in read_again(lesson.parts, self.below, kept)])

    def _learn(self, name: str, lessons: Sequence[Lesson]) -> None:
        """Adds an attribute to the routes that its examples match.

        An example whose parts match no route becomes a new route, with a fixed value of the attribute. A verb's later
        examples may then take that route as their rest pose.
        """
        verb, steps = self.attribute_is_verb[name], defaultdict[Route, list[Step]](list)
        examples: dict[Route, list[tuple[AttributeExample, float]]] = defaultdict(list)
        for lesson in lessons:
            routes = [route for route in self.routes if verb or name not in route.fixed]
            if not (nearest := self.nearest(lesson.parts, routes, steps)):
                self.routes.append(self._route(lesson))
                self.routes[-1].fixed[name] = 1.0 if lesson.degree is None else lesson.degree
                continue
            route, alignment, key = nearest
            step = Step(route.slots.items, _without_other_attributes(route, key, verb), route.slots.tolerances)
            examples[route].append((AttributeExample(step.end, lesson.degree), math.log(abs(alignment.similarity))))
            steps[route].append(step)
        for route, sized_examples in examples.items():
            # If no part changed relative to the others, the attribute can only be about the overall size.
            if any(step.length for step in steps[route]):
                route.fixed.pop(name, None)
                route.learn(
                    Attribute(
                        name,
                        verb,
                        route.slots.items,
                        route.slots.tolerances,
                        [example for example, _ in sized_examples],
                    )
                )
            elif max(abs(size) for _, size in sized_examples) > _MIN_LOG_SIZE_CHANGE:
                route.size_adjectives[name] = DegreeScale(
                    [size for _, size in sized_examples], [example.degree for example, _ in sized_examples]
                )

    def _is_redundant(self, plain: Route) -> bool:
        """Returns whether a route is only a pose or style of another, which an attribute now covers."""
        variable = [route for route in self.routes if route.space.free]
        if not variable or plain.lesson.attribute or plain.space.free or plain.size_adjectives:
            return False
        readings = (
            reading for reading in _explanations(HypothesisGenerator(variable), plain.slots) if min(reading.rows) >= 0
        )
        return any(
            reading.route.misfit(reading, plain.slots) < _EXPLAINED_MISFIT * len(reading.rows) for reading in readings
        )


def _by_its_look(lesson: Lesson, below: Mapping[int, Capsule]) -> Lesson:
    """Returns a lesson that gave a second name as one about the look itself, if the first name has been forgotten."""
    if len(lesson.parts) > 1 or not (lesson.parts[0].parts and lesson.parts[0].leaves()[0].look):
        return lesson
    parts = tuple(part.item for part in read_again(lesson.parts, below))
    return replace(lesson, parts=parts) if len(parts) == 1 and parts[0].look else lesson


def _has_joint_outline(lesson: Lesson, taught: Sequence[Lesson]) -> bool:
    """Returns whether the lesson's parts are touching fragments, whose joint outline is a further appearance.

    That does not apply to a capsule with attributes, which needs its parts kept apart.
    """
    touching = fragments.groups_in(lesson.parts) == [list(range(len(lesson.parts)))]
    return touching and not any(other.attribute for other in taught)


def _without_other_attributes(route: Route, key: Key, verb: bool) -> Key:
    """Returns a verb's example with the adjectives undone, or an adjective's example with the verbs undone."""
    others = [attribute for attribute in route.space.free if attribute.verb != verb]
    if not others:
        return key
    space, slots = ConfigurationSpace(route.slots, route.reach, others), np.arange(len(key))
    choice = space.encode(space.at_rest, slots, Parts.of(key), slots, 1 + 0j)[0]
    frame = space.decode(
        tuple(
            index if abs(a.values[index] - a.values[0]) > _MIN_OTHER_VALUE else 0
            for a, index in zip(space.free, choice, strict=True)
        )
    )
    seen = Step(frame.key, key, route.slots.tolerances).end
    return tuple(map(morphed, seen, frame.key, route.slots.items, (-frame.swings).tolist()))
