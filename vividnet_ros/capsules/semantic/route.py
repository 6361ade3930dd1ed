"""A route (4.3): one arrangement of parts that makes a symbol, and what its attributes make of that arrangement.

The thesis trains an encoder to read position, rotation and scale. Here that similarity transform is
solved in closed form, so it is exact after one example.
"""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic.attributes.attribute import Attribute, DegreeScale, KeyFrame
from vividnet_ros.capsules.semantic.attributes.configuration_space import Choice, ConfigurationSpace
from vividnet_ros.capsules.semantic.attributes.limbs import Limb, jointed, limbs
from vividnet_ros.capsules.semantic.misfit import PartFeatures, misfits
from vividnet_ros.capsules.semantic.parts import LOG_SIZE, MEASURED, Parts, Slots
from vividnet_ros.scene.model import COLOURS, Instance, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# A route is believed from this activation on.
ACTIVE = 0.75
# A pose guessed from two parts is rough, so the windows are this much wider until it has been fitted to all.
FIRST_SLACK = 1.7
LEAST_PART_AGREEMENT = 0.4
# A zero-capsule is little evidence where its place is hidden, and evidence against where it is in plain view.
HIDDEN_CREDIT, ABSENT_CREDIT = 0.65, -0.6
# Two blobs differ where their outlines lie this share of their size apart.
_OUTLINE_GAP = 0.06
# A rod counts as being this share of its length in size, since a shadow may add half to its width.
_ROD_SIZE = 0.55
_SIGHTINGS = (Sighting.MEASURED, Sighting.COASTED, Sighting.IMAGINED, Sighting.FILLED)


def are_enough(found: int | Array, count: int | Array) -> Array:
    """Two thirds of an object's parts must be found. The rest may be hidden."""
    return np.greater_equal(3 * found, 2 * count)


@dataclass(frozen=True)
class Activation:
    """A route's reading of some parts. `rows` are their places in the table, and -1 for a zero-capsule."""

    route: "Route"
    p: float
    origin: complex
    similarity: complex
    choice: Choice
    rows: tuple[int, ...]
    agreements: tuple[float, ...]

    def placed(self, part: Instance) -> Instance:
        """A part of the route's own frame, where this reading has it."""
        return part.moved(
            self.origin + self.similarity * part.centre, cmath.phase(self.similarity), abs(self.similarity)
        )


class Route:
    """Holds its parts in the object's own frame, which is the pose that it was taught in.

    A part that is itself a whole has the place, size and colour of its own rest pose, so that its
    attributes may take any value (5.2.4). `sizings` are the adjectives that only say how large the
    object is, and `fixed` the values of the capsule's attributes that this route cannot vary.
    """

    def __init__(self, lesson: Lesson, parts: Sequence[Instance]) -> None:
        self.lesson = lesson
        angle = parts[0].angle if len(parts) == 1 else 0.0
        centre, width, height = geometry.box(parts, angle)
        taught = Instance(
            lesson.symbol, lesson.symbol_id, x=centre.real, y=centre.imag, angle=angle, width=width, height=height,
            parts=tuple(parts), route=lesson.id,
        )  # fmt: skip
        self.home = centre
        self._whole = taught.moved(0, -angle).moving(0, 0)
        self.reach = geometry.reach(self._whole)
        self.slots = Slots.within(self._whole.parts, self.reach)
        self._shares = self.slots.sizes**2 / (self.slots.sizes**2).sum()
        self._symmetry = lru_cache(maxsize=256)(self._probe_symmetry)
        self.sizings: dict[str, DegreeScale] = {}
        self.fixed: dict[str, float] = {}
        self.inherited = {name for part in parts if part.parts for name in part.attributes} - MEASURED
        self.circular: frozenset[str] = frozenset()
        self._limbs: list[Limb] = []
        self.space = ConfigurationSpace(self.slots, self.reach)

    def learn(self, attribute: Attribute) -> None:
        self.space = ConfigurationSpace(self.slots, self.reach, [*self.space.attributes, attribute])
        self._limbs = limbs([own for own in self.space.free if own.verb], self.slots.room)
        self._symmetry.cache_clear()

    @property
    def varied(self) -> set[str]:
        """The attributes that it can read and draw at any value."""
        return {*self.sizings, *self.inherited, *(attribute.name for attribute in self.space.attributes)}

    def at_rest(self, origin: complex = 0j, similarity: complex = 1 + 0j) -> tuple[Activation, Parts]:
        """The reading of its own parts at this pose, and their table."""
        count = len(self.slots.items)
        activation = Activation(self, 1.0, origin, similarity, self.space.at_rest, tuple(range(count)), (1.0,) * count)
        parts = [activation.placed(part) for part in self.slots.items]
        return activation, replace(Parts.of(parts), items=tuple(map(_as_drawn, parts)))

    def activate(
        self, table: Parts, choice: Choice, origin: complex, similarity: complex, view: Array
    ) -> Activation | None:
        """Routing-by-agreement (4.5 to 4.7) from a guess at the pose. None where too few parts are there."""
        count = len(self.slots.items)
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
        credit, own = agreements.copy(), self.space.slots(choice).items
        activation = Activation(self, 0.0, origin, similarity, choice, tuple(chosen.tolist()), ())
        used = [leaf for row in rows for leaf in table.items[row].leaves()]
        for slot, row in enumerate(activation.rows):
            if row < 0:
                hidden = _hidden(activation.placed(own[slot]), table, used, view)
                # A mark is what tells like things apart, and where there is nothing but marks, each one does.
                if own[slot].is_mark and (not hidden or all(item.is_mark for item in own)):
                    return None
                credit[slot] = HIDDEN_CREDIT if hidden else ABSENT_CREDIT
                continue
            seen = table.items[row]
            if (seen.contour or (table.rods[row] and count == 1)) and seen.visible == 1 and not seen.is_mark:
                agreements[slot] *= _outline_agreement(activation.placed(own[slot]), seen)
            credit[slot] = agreements[slot] * window(np.asarray(1 - seen.p) / 0.7)
        return replace(activation, p=max(float(credit.mean()), 0.0), agreements=tuple(agreements.tolist()))

    def misfit(self, activation: Activation, table: Parts) -> float:
        """A finer measure than the activation, whose windows are flat on top. The object's size counts a little."""
        rows, own = np.array(activation.rows), self.space.slots(activation.choice)
        found, pose = rows >= 0, (activation.origin, activation.similarity)
        apart = misfits(
            PartFeatures.of(own).take(found), PartFeatures.of(table).take(rows[found]), own.room[found], *pose
        )
        return float(np.log1p(apart).sum() + math.log(abs(activation.similarity)) ** 2)

    def instance(self, activation: Activation, table: Parts) -> Instance:
        """The parse-tree of an activation, with hidden parts filled in."""
        own = self.space.slots(activation.choice).items
        found = [
            replace(table.items[row], agreement=agreement) if row >= 0 else _filled(_as_drawn(activation.placed(part)))
            for part, row, agreement in zip(own, activation.rows, activation.agreements, strict=True)
        ]
        return self.assembled(activation, found)

    def assembled(
        self, activation: Activation, parts: Sequence[Instance], values: Mapping[str, float] | None = None
    ) -> Instance:
        """The object that these parts make, slot for slot. `values` overrule the activation's."""
        centre, scale, angle = activation.origin, abs(activation.similarity), cmath.phase(activation.similarity)
        width, height = self._whole.width * scale, self._whole.height * scale
        attributes = dict(zip(COLOURS, (self._shares @ [part.colour for part in parts]).tolist(), strict=True))
        if self.fixed:
            centre, width, height = geometry.box(parts, angle)
            attributes |= self._values(activation, parts) | dict(values or {})
            frame = self.space.decode(activation.choice, values) if self._limbs else KeyFrame((), np.zeros(0))
            parts = jointed(parts, self._limbs, self.slots.items, frame, activation.origin, activation.similarity)
        sightings = {part.sighting for part in parts}
        return replace(
            self._whole, p=activation.p, visible=sum(part.visible for part in parts) / len(parts), x=centre.real,
            y=centre.imag, angle=angle, width=width, height=height, attributes=attributes, parts=tuple(parts),
            sighting=next(kind for kind in _SIGHTINGS if kind in sightings), symmetry=self._symmetry(activation.choice),
            last_seen_ns=max(part.last_seen_ns for part in parts),
        )  # fmt: skip

    def as_part(self, activation: Activation, item: Instance) -> Instance:
        """The instance as a parent's route compares it."""
        if not self.fixed:
            return item
        tint = self._shares @ (self.space.slots(activation.choice).colours - self.slots.colours)
        colours = dict(zip(COLOURS, (item.colour - tint).tolist(), strict=True))
        origin, scale = activation.origin, abs(activation.similarity)
        return replace(
            item, x=origin.real, y=origin.imag, width=self._whole.width * scale, height=self._whole.height * scale,
            attributes={**item.attributes, **colours}, symmetry=self._symmetry(self.space.at_rest),
        )  # fmt: skip

    def _values(self, activation: Activation, parts: Sequence[Instance]) -> dict[str, float]:
        """An inherited attribute is the mean, by size, over the parts that have it (5.9)."""
        values, size = self.fixed | self.space.values(activation.choice), math.log(abs(activation.similarity))
        values |= {name: scale.along(size) for name, scale in self.sizings.items()}
        for name in self.inherited:
            sizes, own = np.array([(p.size, p.attributes[name]) for p in parts if name in p.attributes] or [(1, 0)]).T
            turn = cmath.phase(sizes @ np.exp(1j * math.tau * own)) / math.tau
            mean = round(turn, 9) % 1 if name in self.circular else float(sizes @ own / sizes.sum())
            values[name] = max(values[name], mean)
        return values

    def _paired(
        self, table: Parts, choice: Choice, origin: complex, similarity: complex, slack: float
    ) -> tuple[Array, Array, Array]:
        """Every slot's agreement with every row, and the slots and rows that go together."""
        agreement = _agreement(self.space.slots(choice), table, origin, similarity, slack)
        slots, rows = linear_sum_assignment(agreement, maximize=True)
        found = agreement[slots, rows] > LEAST_PART_AGREEMENT
        return agreement, slots[found], rows[found]

    def _encode(self, slots: Array, centres: Array, guess: complex) -> tuple[complex, complex]:
        """The encoder γ (4.5) of a rigid route. The guess settles what parts with one centre leave open."""
        own = self.slots.centres[slots]
        spread, prior = own - own.mean(), (0.08 * self.reach) ** 2
        similarity = (np.vdot(spread, centres) + prior * guess) / (np.vdot(spread, spread).real + prior)
        return complex(centres.mean() - similarity * own.mean()), complex(similarity)

    def _probe_symmetry(self, choice: Choice) -> int:
        """The highest order of turn that leaves the parts agreeing with themselves (4.12, 5.2.2)."""
        own = self.space.slots(choice)
        if len(own.items) == 1:
            return own.items[0].symmetry
        for order in range(6, 1, -1):
            turn, middle = cmath.rect(1, math.tau / order), complex(own.centres.mean())
            if _agreement(own, own, middle - turn * middle, turn).max(axis=1).min() > 1 - own.colour_weights[0] / 2:
                return order
        return 1


def _agreement(own: Slots, table: Parts, origin: complex, similarity: complex, slack: float = 1.0) -> Array:
    slots = np.arange(len(own.items))
    return own.agreement(slots, np.full(len(slots), origin), np.full(len(slots), similarity), table, slack)


def _as_drawn(part: Instance) -> Instance:
    """A slot's whole, with the box of its parts again."""
    if not part.parts or part.attributes.keys() <= MEASURED:
        return part
    centre, width, height = geometry.box(part.parts, part.angle)
    return replace(part, x=centre.real, y=centre.imag, width=width, height=height)


def _outline_agreement(expected: Instance, seen: Instance) -> float:
    """Of their extents, and of their shapes at the same extent. A shadow along a rod changes only its area."""
    known, points = (polygons.resample(geometry.outline(item), 48) for item in (expected, seen))
    scale = known.std() / points.std()
    gaps = geometry.outer_distance(expected, known.mean() + (points - points.mean()) * scale)
    allowed = _OUTLINE_GAP * max(seen.size, _ROD_SIZE * max(seen.width, seen.height))
    return float(window(np.sqrt(np.mean(gaps**2)) / allowed) * window(np.log(scale) / LOG_SIZE))


def _hidden(expected: Instance, table: Parts, own: Sequence[Instance], view: Array) -> bool:
    """Whether most of the expected part lies outside the view or under something else."""
    rims = np.concatenate([polygons.resample(geometry.outline(leaf), 12) for leaf in expected.leaves()])
    points = expected.centre + 0.8 * (rims - expected.centre)
    covered = polygons.signed_distance(view, points) > 0 if len(view) else np.zeros(len(points), bool)
    for item in table.items:
        near = abs(item.centre - expected.centre) < (abs(complex(item.width, item.height)) + expected.size) / 2
        if near and not (item.parts or item.is_mark) and not any(item.centre == leaf.centre for leaf in own):
            covered |= geometry.surface_distance(item, points) < 0
    return bool(covered.mean() > 0.7)


def _filled(item: Instance) -> Instance:
    return replace(
        item, track=0, p=0.0, visible=0.0, agreement=0.0, layer=-1, last_seen_ns=0, runner_up="", runner_up_p=0.0,
        sighting=Sighting.FILLED, parts=tuple(map(_filled, item.parts)),
    )  # fmt: skip
