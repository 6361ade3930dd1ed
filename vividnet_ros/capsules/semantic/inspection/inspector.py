"""Finds a frame's near misses: recognised objects that have a fault, and loose parts that nearly make an object."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean

import numpy as np

from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.hypotheses import HypothesisGenerator
from vividnet_ros.capsules.semantic.inspection.chips import Sampler
from vividnet_ros.capsules.semantic.inspection.faults import FaultFinder, Faults, colour_misfits
from vividnet_ros.capsules.semantic.inspection.solids import incomplete_solids
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.capsules.semantic.parts import Parts
from vividnet_ros.capsules.semantic.route import HIDDEN_CREDIT, MIN_PART_AGREEMENT, Activation, Route
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.model import Instance, Observation, Sighting
from vividnet_ros.scene.near_miss import FAULT_KINDS, Fault, NearMiss
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import IDENTITY, Similarity, to_picture
from vividnet_ros.scene.planar.visible_area import VisibleArea

# The most poses of routes that are tried in a frame.
_MAX_HYPOTHESES = 24
# The mean agreement that the parts in place must have.
_MIN_AGREEMENT = 0.7
# Fewer parts in place than this may be chance. They must then also have their taught colours, and their taught size
# within this logarithm, which is narrower for one part than for two.
_ENOUGH_PARTS, _LOG_SIZE_TOLERANCES = 3, {1: 0.2, 2: 0.45}
# The turns that are tried for a disc, which has no heading.
_DISC_TURNS = np.exp(2j * np.pi * np.arange(24) / 24)
# A view that holds nothing, with which a route takes every missing part for hidden.
_NO_VIEW = -1e7 + np.array([0, 1, 1j])


class Inspector:
    """Finds the near misses of a network's symbols."""

    def __init__(self, network: CapsuleNetwork) -> None:
        self.network, routes = network, [route for capsule in network.capsules.values() for route in capsule.routes]
        self._routes = {route.lesson.id: route for route in reversed(routes)}
        self._lone, self._anchored = [r for r in routes if len(r.slots.items) == 1], list(filter(_has_anchor, routes))
        larger = [route for route in routes if len(route.slots.items) > 2]
        self._generator = HypothesisGenerator(larger) if larger else None
        self._last: tuple[object, tuple[NearMiss, ...]] = None, ()

    def inspected(self, scene: Observation, sample: Sampler | None = None) -> Observation:
        """Returns the scene with its near misses, which are found again only if something has changed.

        `sample` reads the picture at points in the scene's unit.
        """
        if not (self.network.capsules and scene.view):
            return scene
        poses = [
            (i.track, i.symbol, i.x, i.y, i.angle, i.width, i.visible, i.p, i.stroke, i.colour) for i in scene.walk()
        ]
        if (key := (poses, scene.view, scene.masked)) != self._last[0]:
            self._last = key, tuple(self._near_misses(without_fixtures(scene), sample))
        return replace(scene, near_misses=self._last[1]) if self._last[1] else scene

    def _near_misses(self, scene: Observation, sample: Sampler | None) -> Iterator[NearMiss]:
        if scene.lens:
            yield from (_near_miss(*each, IDENTITY, scene.pixel) for each in incomplete_solids(self.network, scene))
        elif self._routes:
            drawn = (to_pixels := to_picture(scene)).scene(scene)
            finder = FaultFinder(
                drawn.objects,
                VisibleArea(drawn.view, drawn.masked),
                sample and (lambda points: sample(to_pixels.inverse.point(points))),
            )
            roots = [root for root in drawn.objects if root.sighting is Sighting.MEASURED]
            found = [*self._recognised(roots, finder), *self._unrecognised(roots, finder)]
            claimed = set[int]()
            # Where two would claim the same object, that with more parts holds.
            for symbol, members, centre, faults in sorted(found, key=lambda f: -sum(len(m.leaves()) for m in f[1])):
                if claimed.isdisjoint(tracks := {member.track for member in members}):
                    claimed |= tracks | {fault.track for _, fault in faults}
                    yield _near_miss(symbol, members, centre, faults, to_pixels.inverse, scene.pixel)

    def _recognised(
        self, roots: Sequence[Instance], finder: FaultFinder
    ) -> Iterator[tuple[str, Sequence[Instance], complex, Faults]]:
        """Yields the composites that were recognised in spite of a fault, at any depth."""
        for root in roots:
            faults = Faults()
            for item in (item for item in root.walk() if item.parts and item.sighting is Sighting.MEASURED):
                route = self._routes.get(item.route)
                if route and len(route.slots.items) == len(item.parts):
                    seen = [None if part.sighting is Sighting.FILLED else part for part in item.parts]
                    faults += finder.of(_expected_in(item, route), seen, _taught_p(route))
            if faults:
                yield root.symbol, [root], root.centre, faults

    def _unrecognised(
        self, roots: Sequence[Instance], finder: FaultFinder
    ) -> Iterator[tuple[str, Sequence[Instance], complex, Faults]]:
        """Yields the loose parts that nearly make a symbol, the best match first."""
        for root in (root for root in roots if root.contour or (root.p < 1 and not root.parts)):
            for route in (route for route in self._lone if _is_as_taught(route.slots.items[0], root, 2)):
                if faults := finder.chips(route.slots.items[0], root, _taught_p(route)[0]):
                    yield route.lesson.symbol, [root], root.centre, faults
        # A named primitive may fill a slot under its name, or as the primitive that it is.
        listed = [(item, root) for root in roots for item in (root.walk() if len(root.leaves()) == 1 else [root])]
        if not (listed and (self._generator or self._anchored)):
            return
        table, poses = Parts.of([item for item, _ in listed]), defaultdict[object, list[Activation]](list)
        for activation in self._activations(table):
            poses[activation.route.lesson.symbol, frozenset(activation.rows)].append(activation)
        used = set[int]()
        for alike in sorted(poses.values(), key=lambda each: (-sum(row >= 0 for row in each[0].rows), -each[0].p)):
            rows = [row for row in alike[0].rows if row >= 0]
            members = [listed[row][1] for row in rows]
            # One part that has a name of its own is that, and not the rest of something else.
            if (len(rows) == 1 and members[0].parts) or not used.isdisjoint(member.track for member in members):
                continue
            used.update(member.track for member in members)
            found = [(_faults_of(each, table, finder), each) for each in alike]
            # Symmetric parts allow several poses. If one of those hides what is lacking, the object may be whole.
            if all(faults for faults, _ in found):
                faults, best = min(found, key=lambda pair: sum(kind == "missing" for kind, _ in pair[0]))
                yield best.route.lesson.symbol, members, geometry.box(_placed(best))[0], faults

    def _activations(self, table: Parts) -> Iterator[Activation]:
        """Yields the poses at which enough of a route's parts are in place."""
        guesses = self._generator(table, _NO_VIEW, absences=False) if self._generator and len(table.items) > 1 else []
        for guess in [guess for guess in guesses if len(guess.rows) > 1][:_MAX_HYPOTHESES]:
            found = guess.route.activate(table, guess.choice, guess.origin, guess.similarity, _NO_VIEW)
            capsule = self.network.by_id[guess.route.lesson.symbol_id]
            if found and _is_convincing(found, table) and not capsule.denies(found, table):
                yield found
        for route in self._anchored:
            yield from _by_anchor(route, table)


def _has_anchor(route: Route) -> bool:
    """Returns whether a route's largest part says enough alone, as one of two or as a tray that holds the others."""
    count = len(route.slots.items)
    return count == 2 or (count > 2 and bool(route.slots.hollow[route.slots.sizes.argmax()]))


def _by_anchor(route: Route, table: Parts) -> Iterator[Activation]:
    """Yields the poses of a route that put its largest part on one that is just as it was taught."""
    slots, anchor = route.slots, int(route.slots.sizes.argmax())
    every, alike = (
        np.arange(len(slots.items)),
        (table.symbols == slots.symbols[anchor]) & (table.hollow == slots.hollow[anchor]),
    )
    for row in np.flatnonzero(alike).tolist():
        if table.items[row].visible < 1 or not _is_as_taught(slots.items[anchor], table.items[row], 1):
            continue
        turns = parts.best_turns(slots.signatures[[anchor]], table.signatures[[row]])[1]
        for turn in (turns if slots.items[anchor].symmetry else _DISC_TURNS).tolist():
            similarity = turn * table.sizes.item(row) / slots.sizes.item(anchor)
            origin = table.centres.item(row) - similarity * slots.centres.item(anchor)
            fits = slots.agreement(every, np.full(len(every), origin), np.full(len(every), similarity), table, 1.0)
            found = {
                slot: int(at)
                for slot, at in zip(*best_pairs(fits, True), strict=True)
                if fits[slot, at] > MIN_PART_AGREEMENT
            }
            if fits[anchor, row] > _MIN_AGREEMENT and found.get(anchor) == row and len(found) < len(every):
                p = (sum(fits[pair] for pair in found.items()) + HIDDEN_CREDIT * (len(every) - len(found))) / len(every)
                rows = tuple(found.get(slot, -1) for slot in every)
                yield Activation(route, p, origin, similarity, route.space.at_rest, rows, ())


def _taught_p(route: Route) -> list[float]:
    """Returns the activation that each slot's primitive had in the lesson, or 1 for a composite."""
    taught = {leaf.track: leaf.p for part in route.lesson.parts for leaf in part.leaves()}
    return [1.0 if slot.parts else taught.get(slot.track, 1.0) for slot in route.slots.items]


def _faults_of(activation: Activation, table: Parts, finder: FaultFinder) -> Faults:
    seen = [table.items[row] if row >= 0 else None for row in activation.rows]
    return finder.of(_placed(activation), seen, _taught_p(activation.route))


def _is_as_taught(part: Instance, seen: Instance, count: int) -> bool:
    """Returns whether a primitive has a part's colour, and its size within the tolerance for this `count` of parts."""
    return abs(math.log(seen.size / part.size)) < _LOG_SIZE_TOLERANCES[count] and colour_misfits([part], [seen])[0] < 1


def _is_convincing(activation: Activation, table: Parts) -> bool:
    expected = activation.route.space.slots(activation.choice).items
    found = [slot for slot, agreement in enumerate(activation.agreements) if agreement > MIN_PART_AGREEMENT]
    return (
        len(found) > 1
        and mean(activation.agreements[slot] for slot in found) > _MIN_AGREEMENT
        and (
            len(found) >= _ENOUGH_PARTS
            or all(_is_as_taught(expected[slot], table.items[activation.rows[slot]], 2) for slot in found)
        )
    )


def _placed(activation: Activation) -> list[Instance]:
    """Returns the parts that an activation expects, in their places."""
    return [replace(activation.placed(part), track=0) for part in activation.route.space.slots(activation.choice).items]


def _expected_in(item: Instance, route: Route) -> list[Instance]:
    """Returns the parts that a recognised composite should have. Those that an attribute may change are as they are."""
    if route.fixed:
        return [replace(part, track=0) for part in item.parts]
    taught = route.slots.items
    scale = item.size / math.sqrt(math.prod(geometry.box(taught)[1:]))
    return [
        replace(seen, track=0) if seen.sighting is Sighting.FILLED else
        replace(part.moved(seen.centre, item.angle, scale), track=0)
        for part, seen in zip(taught, item.parts, strict=True)
    ]  # fmt: skip


def _near_miss(
    symbol: str, members: Sequence[Instance], centre: complex, faults: Faults, to_scene: Similarity, pixel: float
) -> NearMiss:
    """Returns a near miss in the scene's unit. Lengths are rounded to under half a pixel, so that they pack well."""
    digits = -math.floor(math.log10(pixel / 2))

    def place(point: complex) -> tuple[float, float]:
        point = to_scene.point(point)
        return round(point.real, digits), round(point.imag, digits)

    def converted(fault: Fault) -> Fault:
        size, expected = round(fault.size * to_scene.scale, digits), fault.expected and place(complex(*fault.expected))
        return Fault(fault.symbol, *place(complex(fault.x, fault.y)), size, fault.track, expected)

    tracks = tuple(dict.fromkeys(member.track for member in sorted(members, key=lambda member: -member.size)))
    by_kind = (tuple(converted(fault) for found, fault in faults if found == kind) for kind in FAULT_KINDS)
    return NearMiss(symbol, tracks, *place(centre), *by_kind)
