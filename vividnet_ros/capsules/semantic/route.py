"""A route (4.3): one taught arrangement of parts that makes a symbol, and routing-by-agreement against it.

The thesis trains an encoder to read position, rotation and scale. Here that similarity transform is solved in closed
form, so it is exact after one example.
"""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from vividnet_ros.capsules.appearance.look import MATCH
from vividnet_ros.capsules.appearance.look import similarity as similarity_of_looks
from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic.attributes.attribute import Attribute, DegreeScale, KeyFrame
from vividnet_ros.capsules.semantic.attributes.configuration_space import Choice, ConfigurationSpace
from vividnet_ros.capsules.semantic.attributes.limbs import Limb, jointed, limbs
from vividnet_ros.capsules.semantic.misfit import PartFeatures, misfits
from vividnet_ros.capsules.semantic.parts import LOG_SIZE_TOLERANCE, MEASURED_ATTRIBUTES, Parts, Slots
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.model import COLOURS, Instance, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# The activation, from 0 to 1, at which a route counts as recognised. A lower value accepts wrong arrangements, and a
# higher one loses composites that are noisy or partly hidden.
MIN_ACTIVATION = 0.75
# The factor on the tolerances until a pose has been fitted to all parts, since a pose guessed from two is rough.
FIRST_SLACK = 1.7
# The agreement above which an observed part fills a slot. It is below a half, so that a part that is off by one
# tolerance in a single aspect still counts as found.
MIN_PART_AGREEMENT = 0.4
# What a missing part adds to the mean activation, in place of its agreement, if its place is hidden. It is just under
# `MIN_ACTIVATION`, so the visible parts have to make up the difference.
HIDDEN_CREDIT = 0.65
# What a missing part adds if its place is in plain view. It is negative, since otherwise rearranged parts would pass
# for the taught composite with one part hidden.
ABSENT_CREDIT = -0.6
# The tolerance of the root-mean-square gap between two outlines, as a share of their size. It tells apart blobs whose
# signatures are similar, and has to stay above the noise of a measured outline.
_OUTLINE_TOLERANCE = 0.06
# For that tolerance, a size is at least this share of the length, since a shadow may add half to a rod's width.
_ROD_SIZE = 0.55
# A composite takes the first of these sightings that any of its parts has.
_SIGHTING_PRECEDENCE = (Sighting.MEASURED, Sighting.COASTED, Sighting.IMAGINED, Sighting.FILLED)


def are_enough(found: int | Array, count: int | Array) -> Array:
    """Returns whether `found` is at least two thirds of a composite's `count` parts. The rest may be hidden."""
    return np.greater_equal(3 * found, 2 * count)


@dataclass(frozen=True)
class Activation:
    """The match of a route to some observed parts: its strength `p`, the pose, and the attributes' values.

    `choice` gives those values as frame indices. For each slot, `rows` has the index of its observed part, or -1 if the
    part is missing, and `agreements` has that part's agreement.
    """

    route: "Route"
    p: float
    origin: complex
    similarity: complex
    choice: Choice
    rows: tuple[int, ...]
    agreements: tuple[float, ...]

    def placed(self, part: Instance) -> Instance:
        """Returns a part moved from the route's own frame to this activation's pose."""
        return part.moved(
            self.origin + self.similarity * part.centre, cmath.phase(self.similarity), abs(self.similarity)
        )


class Route:
    """One taught arrangement of a symbol's parts, which it holds as `slots` in the composite's own frame.

    A part that is itself a composite has the position, size and colour of its rest pose, so that its attributes may
    take any value (5.2.4).

    `reach` is the radius of the composite's bounding circle, and `taught_centre` is where it lay in the lesson. `space`
    has the attributes that change the parts, `size_adjectives` those that only scale the whole composite, and
    `inherited` the names of the parts' attributes. `fixed` has a value for every attribute of the capsule, which
    applies if this route cannot vary that attribute.

    The composite's own frame and box are those of its parts. If the one part is the joint outline of some `pieces`,
    they are those of the pieces, so that an object has the same pose whichever way it is read.
    """

    def __init__(self, lesson: Lesson, parts: Sequence[Instance], pieces: Sequence[Instance] = ()) -> None:
        self.lesson = lesson
        angle = parts[0].angle if len(pieces or parts) == 1 else 0.0
        centre, width, height = geometry.box(pieces or parts, angle)
        taught = Instance(
            lesson.symbol, lesson.symbol_id, x=centre.real, y=centre.imag, angle=angle, width=width, height=height,
            parts=tuple(parts), route=lesson.id,
        )  # fmt: skip
        self.taught_centre = centre
        self._rest_instance = taught.moved(0, -angle).moving(0, 0)
        self.reach = geometry.bounding_radius(self._rest_instance)
        self.slots = Slots.within(self._rest_instance.parts, self.reach)
        self._area_shares = self.slots.sizes**2 / (self.slots.sizes**2).sum()
        self._symmetry = lru_cache(maxsize=256)(self._find_symmetry)
        self.size_adjectives: dict[str, DegreeScale] = {}
        self.fixed: dict[str, float] = {}
        self.inherited = {name for part in parts if part.parts for name in part.attributes} - MEASURED_ATTRIBUTES
        self.circular: frozenset[str] = frozenset()
        self._limbs: list[Limb] = []
        self.space = ConfigurationSpace(self.slots, self.reach)

    def learn(self, attribute: Attribute) -> None:
        """Adds an adjective or verb to the configuration space, and updates the limbs."""
        self.space = ConfigurationSpace(self.slots, self.reach, [*self.space.attributes, attribute])
        self._limbs = limbs([free for free in self.space.free if free.verb], self.slots.tolerances)
        self._symmetry.cache_clear()

    @property
    def varied(self) -> set[str]:
        """The names of the attributes that this route can read and draw at any value."""
        return {*self.size_adjectives, *self.inherited, *(attribute.name for attribute in self.space.attributes)}

    def at_rest(self, origin: complex = 0j, similarity: complex = 1 + 0j) -> tuple[Activation, Parts]:
        """Returns a perfect activation of the rest pose at this origin and similarity, and its parts' table."""
        count = len(self.slots.items)
        activation = Activation(self, 1.0, origin, similarity, self.space.at_rest, tuple(range(count)), (1.0,) * count)
        parts = [activation.placed(part) for part in self.slots.items]
        return activation, replace(Parts.of(parts), items=tuple(map(_as_drawn, parts)))

    def activate(
        self, table: Parts, choice: Choice, origin: complex, similarity: complex, view: Array
    ) -> Activation | None:
        """Runs routing-by-agreement (4.5 to 4.7) from a guess at the pose and the attributes' values.

        `view` is the outline of what the camera sees, and may be empty. Returns None if too few parts are found, if a
        necessary mark is missing, or if a part with no name has another look.
        """
        count = len(self.slots.items)
        # Pair slots with rows and refit the pose, first with wide tolerances and then with the usual ones.
        for slack in (FIRST_SLACK, 1.0):
            agreement, slots, rows = self._paired(table, choice, origin, similarity, slack)
            if choice and len(slots) < count and slack > 1:
                choice = self.space.search(choice, table, origin, similarity)
                agreement, slots, rows = self._paired(table, choice, origin, similarity, slack)
            if not are_enough(len(slots), count):
                return None
            if choice:
                choice, origin, similarity = self.space.encode(choice, slots, table, rows, similarity)
            else:
                origin, similarity = self._encode(slots, table.centres[rows], similarity)
        chosen, agreements = np.full(count, -1), np.zeros(count)
        chosen[slots], agreements[slots] = rows, agreement[slots, rows]
        credit, expected = agreements.copy(), self.space.slots(choice).items
        activation = Activation(self, 0.0, origin, similarity, choice, tuple(chosen.tolist()), ())
        used = [leaf for row in rows for leaf in table.items[row].leaves()]
        # The activation is the mean of the slots' credits.
        for slot, row in enumerate(activation.rows):
            if row < 0:
                hidden = _is_hidden(activation.placed(expected[slot]), table, used, view)
                # Marks tell similar objects apart, so one may be missing only if it is hidden, and only if the route
                # also has parts that are not marks.
                if expected[slot].is_mark and (not hidden or all(item.is_mark for item in expected)):
                    return None
                credit[slot] = HIDDEN_CREDIT if hidden else ABSENT_CREDIT
                continue
            seen = table.items[row]
            if (seen.contour or (table.rods[row] and count == 1)) and seen.visible == 1 and not seen.is_mark:
                agreements[slot] *= _outline_agreement(activation.placed(expected[slot]), seen)
            if seen.look and (look := self.slots.items[slot].look) and similarity_of_looks(look, seen.look) < MATCH:
                return None
            credit[slot] = agreements[slot] * window(np.asarray(1 - seen.p) / 0.7)
        return replace(activation, p=max(float(credit.mean()), 0.0), agreements=tuple(agreements.tolist()))

    def misfit(self, activation: Activation, table: Parts) -> float:
        """Returns a cost that ranks matches more finely than the activation, which ignores small differences.

        A difference from the taught size also counts a little.
        """
        rows, expected = np.array(activation.rows), self.space.slots(activation.choice)
        found, pose = rows >= 0, (activation.origin, activation.similarity)
        apart = misfits(
            PartFeatures.of(expected).take(found),
            PartFeatures.of(table).take(rows[found]),
            expected.tolerances[found],
            *pose,
        )
        return float(np.log1p(apart).sum() + math.log(abs(activation.similarity)) ** 2)

    def instance(self, activation: Activation, table: Parts) -> Instance:
        """Returns the parse-tree of an activation, with its missing parts filled in."""
        expected = self.space.slots(activation.choice).items
        found = [
            replace(table.items[row], agreement=agreement) if row >= 0 else filled(_as_drawn(activation.placed(part)))
            for part, row, agreement in zip(expected, activation.rows, activation.agreements, strict=True)
        ]
        return self.assembled(activation, found)

    def assembled(
        self, activation: Activation, parts: Sequence[Instance], values: Mapping[str, float] | None = None
    ) -> Instance:
        """Returns the composite made of these parts, one for each slot. `values` overrule the activation's."""
        centre, scale, angle = activation.origin, abs(activation.similarity), cmath.phase(activation.similarity)
        width, height = self._rest_instance.width * scale, self._rest_instance.height * scale
        attributes = dict(zip(COLOURS, (self._area_shares @ [part.colour for part in parts]).tolist(), strict=True))
        if self.fixed:
            centre, width, height = geometry.box(parts, angle)
            attributes |= self._values(activation, parts) | dict(values or {})
            frame = self.space.decode(activation.choice, values) if self._limbs else KeyFrame((), np.zeros(0))
            parts = jointed(parts, self._limbs, self.slots.items, frame, activation.origin, activation.similarity)
        return replace(
            self._rest_instance, p=activation.p, visible=sum(part.visible for part in parts) / len(parts),
            x=centre.real, y=centre.imag, angle=angle, width=width, height=height, attributes=attributes,
            parts=tuple(parts), sighting=sighting_of(parts),
            symmetry=self._symmetry(activation.choice), last_seen_ns=max(part.last_seen_ns for part in parts),
        )  # fmt: skip

    def as_part(self, activation: Activation, item: Instance) -> Instance:
        """Returns the composite as a parent's route compares it: with its rest pose's box, colour and symmetry."""
        if not self.fixed:
            return item
        tint = self._area_shares @ (self.space.slots(activation.choice).colours - self.slots.colours)
        colours = dict(zip(COLOURS, (item.colour - tint).tolist(), strict=True))
        origin, scale = activation.origin, abs(activation.similarity)
        return replace(
            item, x=origin.real, y=origin.imag, width=self._rest_instance.width * scale,
            height=self._rest_instance.height * scale, attributes={**item.attributes, **colours},
            symmetry=self._symmetry(self.space.at_rest),
        )  # fmt: skip

    def _values(self, activation: Activation, parts: Sequence[Instance]) -> dict[str, float]:
        """Returns every attribute's value. An inherited one is the size-weighted mean over its parts (5.9)."""
        values, size = self.fixed | self.space.values(activation.choice), math.log(abs(activation.similarity))
        values |= {name: scale.along(size) for name, scale in self.size_adjectives.items()}
        for name in self.inherited:
            sizes, part_values = np.array(
                [(p.size, p.attributes[name]) for p in parts if name in p.attributes] or [(1, 0)]
            ).T
            # A circular verb wraps round from 1 to 0, so it takes the circular mean.
            turn = cmath.phase(sizes @ np.exp(1j * math.tau * part_values)) / math.tau
            mean = round(turn, 9) % 1 if name in self.circular else float(sizes @ part_values / sizes.sum())
            values[name] = max(values[name], mean)
        return values

    def _paired(
        self, table: Parts, choice: Choice, origin: complex, similarity: complex, slack: float
    ) -> tuple[Array, Array, Array]:
        """Pairs slots with rows by Hungarian assignment. Returns all agreements, and the paired slots and rows."""
        agreement = _agreement(self.space.slots(choice), table, origin, similarity, slack)
        slots, rows = best_pairs(agreement, maximize=True)
        found = agreement[slots, rows] > MIN_PART_AGREEMENT
        return agreement, slots[found], rows[found]

    def _encode(self, slots: Array, centres: Array, guess: complex) -> tuple[complex, complex]:
        """Fits an origin and a similarity to the centres by least squares: a rigid route's encoder γ (4.5).

        A weak prior towards `guess` settles the scale and heading where the parts share one centre.
        """
        expected = self.slots.centres[slots]
        spread, prior = expected - expected.mean(), (0.08 * self.reach) ** 2
        similarity = (np.vdot(spread, centres) + prior * guess) / (np.vdot(spread, spread).real + prior)
        return complex(centres.mean() - similarity * expected.mean()), complex(similarity)

    def _find_symmetry(self, choice: Choice) -> int:
        """Returns the highest order of rotation under which the parts agree with themselves (4.12, 5.2.2)."""
        slots = self.space.slots(choice)
        if len(slots.items) == 1:
            return slots.items[0].symmetry
        for order in range(6, 1, -1):
            turn, middle = cmath.rect(1, math.tau / order), complex(slots.centres.mean())
            if (
                _agreement(slots, slots, middle - turn * middle, turn).max(axis=1).min()
                > 1 - slots.colour_weights[0] / 2
            ):
                return order
        return 1


def _agreement(expected: Slots, table: Parts, origin: complex, similarity: complex, slack: float = 1.0) -> Array:
    """Returns the (slots, rows) agreement of all of one route's slots, at one pose."""
    slots = np.arange(len(expected.items))
    return expected.agreement(slots, np.full(len(slots), origin), np.full(len(slots), similarity), table, slack)


def _as_drawn(part: Instance) -> Instance:
    """Undoes the box of `Route.as_part`: gives a composite part the bounding box of its own parts again."""
    if not part.parts or part.attributes.keys() <= MEASURED_ATTRIBUTES:
        return part
    centre, width, height = geometry.box(part.parts, part.angle)
    return replace(part, x=centre.real, y=centre.imag, width=width, height=height)


def _outline_agreement(expected: Instance, seen: Instance) -> float:
    """Returns the agreement of two outlines in extent, and in shape once they are scaled to the same extent.

    Extent is compared instead of area, because a shadow along a rod changes its area but hardly its extent.
    """
    known, points = (polygons.resample(geometry.outline(item), 48) for item in (expected, seen))
    scale = known.std() / points.std()
    gaps = geometry.outer_distance(expected, known.mean() + (points - points.mean()) * scale)
    allowed = _OUTLINE_TOLERANCE * max(seen.size, _ROD_SIZE * max(seen.width, seen.height))
    return float(window(np.sqrt(np.mean(gaps**2)) / allowed) * window(np.log(scale) / LOG_SIZE_TOLERANCE))


def _is_hidden(expected: Instance, table: Parts, used: Sequence[Instance], view: Array) -> bool:
    """Returns whether most of the expected part lies outside the view, or under a primitive not in `used`."""
    rims = np.concatenate([polygons.resample(geometry.outline(leaf), 12) for leaf in expected.leaves()])
    points = expected.centre + 0.8 * (rims - expected.centre)
    covered = polygons.signed_distance(view, points) > 0 if len(view) else np.zeros(len(points), bool)
    for item in table.items:
        near = abs(item.centre - expected.centre) < (abs(complex(item.width, item.height)) + expected.size) / 2
        if near and not (item.parts or item.is_mark) and not any(item.centre == leaf.centre for leaf in used):
            covered |= geometry.surface_distance(item, points) < 0
    return bool(covered.mean() > 0.7)


def sighting_of(parts: Sequence[Instance]) -> Sighting:
    """Returns the sighting of a composite that has these parts."""
    sightings = {part.sighting for part in parts}
    return next(kind for kind in _SIGHTING_PRECEDENCE if kind in sightings)


def filled(item: Instance) -> Instance:
    """Returns the instance marked as filled in: expected by its parent, but neither seen nor tracked."""
    return replace(
        item, track=0, p=0.0, visible=0.0, agreement=0.0, layer=item.layer if item.solid else -1, last_seen_ns=0,
        runner_up="", runner_up_p=0.0, sighting=Sighting.FILLED, parts=tuple(map(filled, item.parts)),
    )  # fmt: skip
