"""A route (4.3): one arrangement of parts that makes a symbol.

The thesis trains an encoder to read position, rotation and scale. Here that similarity transform is
solved in closed form, so it is exact after one example.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.agreement import window
from vividnet_ros.capsules.knowledge import Lesson
from vividnet_ros.capsules.parts import Parts, Slots
from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.model import COLOURS, Instance, Sighting
from vividnet_ros.scene.polygons import Array

# A route is believed from this activation on.
ACTIVE = 0.75
# A pose guessed from two parts is rough, so the windows are this much wider until it has been fitted to all.
FIRST_SLACK = 1.7
LEAST_PART_AGREEMENT = 0.4
# A zero-capsule is little evidence where its place is hidden, and evidence against where it is in plain view.
HIDDEN_CREDIT, ABSENT_CREDIT = 0.65, -0.6
# Two blobs differ where their outlines lie this share of their size apart.
_OUTLINE_GAP = 0.06
_SHORTEST_BASELINE = 0.3


@dataclass(frozen=True)
class Activation:
    """A route's reading of some parts. `rows` are their places in the table, and -1 for a zero-capsule."""

    route: "Route"
    p: float
    origin: complex
    similarity: complex
    rows: tuple[int, ...]
    agreements: tuple[float, ...]


class Route:
    """Holds its parts in the object's own frame, which is the pose that it was taught in."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        angle = lesson.parts[0].angle if len(lesson.parts) == 1 else 0.0
        centre, width, height = geometry.box(lesson.parts, angle)
        taught = Instance(
            lesson.symbol, lesson.symbol_id, x=centre.real, y=centre.imag, angle=angle, width=width, height=height,
            parts=lesson.parts, route=lesson.id,
        )  # fmt: skip
        whole = taught.moved(0, -angle).moving(0, 0)
        self._reach = geometry.reach(whole)
        self.slots = Slots.within(whole.parts, self._reach)
        self.template = replace(whole, attributes=self._colour(self.slots.colours), symmetry=self._symmetry())

    def anchors(self) -> list[tuple[int, int]]:
        """Pairs of slots that fix the pose, enough of them that one is left when parts are hidden."""
        centres, sizes = self.slots.centres, self.slots.sizes
        largest = np.argsort(-sizes, kind="stable").tolist()
        pairs = ((a, b) for rank, b in enumerate(largest) for a in largest[:rank])
        usable = [(a, b) for a, b in pairs if abs(centres[a] - centres[b]) > _SHORTEST_BASELINE * sizes[a]]
        return usable[: 3 if len(sizes) < 6 else 6]

    def decode(self, origin: complex, similarity: complex) -> Instance:
        """The decoder g (4.6): the object with all its parts, at this pose."""
        return self.template.moved(origin, cmath.phase(similarity), abs(similarity))

    def activate(self, table: Parts, origin: complex, similarity: complex, view: Array) -> Activation | None:
        """Routing-by-agreement (4.5 to 4.7) from a guess at the pose. None where too few parts are there."""
        count = len(self.slots.items)
        for slack in (FIRST_SLACK, 1.0):
            agreement = self._agreement(table, origin, similarity, slack)
            slots, rows = linear_sum_assignment(agreement, maximize=True)
            found = agreement[slots, rows] > LEAST_PART_AGREEMENT
            slots, rows = slots[found], rows[found]
            if 3 * len(slots) < 2 * count:
                return None
            origin, similarity = self._encode(slots, table.centres[rows], similarity)
        chosen, agreements = np.full(count, -1), np.zeros(count)
        chosen[slots], agreements[slots] = rows, agreement[slots, rows]
        credit = agreements.copy()
        used = [leaf for row in rows for leaf in table.items[row].leaves()]
        for slot, row in enumerate(chosen.tolist()):
            if row < 0:
                hidden = _hidden(self._expected(slot, origin, similarity), table, used, view)
                credit[slot] = HIDDEN_CREDIT if hidden else ABSENT_CREDIT
                continue
            seen = table.items[row]
            if seen.contour and seen.visible == 1:
                agreements[slot] *= _outline_agreement(self._expected(slot, origin, similarity), seen)
            credit[slot] = agreements[slot] * window(np.asarray(1 - seen.p) / 0.7)
        return Activation(
            self, max(float(credit.mean()), 0.0), origin, similarity, tuple(chosen.tolist()), tuple(agreements.tolist())
        )

    def instance(self, activation: Activation, table: Parts) -> Instance:
        """The parse-tree of an activation, with hidden parts filled in."""
        origin, similarity = activation.origin, activation.similarity
        found = [
            replace(table.items[row], agreement=agreement)
            if row >= 0
            else _filled(self._expected(slot, origin, similarity))
            for slot, (row, agreement) in enumerate(zip(activation.rows, activation.agreements, strict=True))
        ]
        sightings = {part.sighting for part in found}
        return replace(
            self.template,
            p=activation.p,
            visible=sum(part.visible for part in found) / len(found),
            x=origin.real,
            y=origin.imag,
            angle=cmath.phase(similarity),
            width=self.template.width * abs(similarity),
            height=self.template.height * abs(similarity),
            attributes=self._colour(np.array([part.colour for part in found])),
            parts=tuple(found),
            sighting=next(
                kind
                for kind in (Sighting.MEASURED, Sighting.COASTED, Sighting.IMAGINED, Sighting.FILLED)
                if kind in sightings
            ),
            last_seen_ns=max(part.last_seen_ns for part in found),
        )

    def _expected(self, slot: int, origin: complex, similarity: complex) -> Instance:
        part = self.slots.items[slot]
        return part.moved(origin + similarity * part.centre, cmath.phase(similarity), abs(similarity))

    def _encode(self, slots: Array, centres: Array, guess: complex) -> tuple[complex, complex]:
        """The encoder γ (4.5). The guess settles what parts with one centre leave open."""
        own = self.slots.centres[slots]
        spread, prior = own - own.mean(), (0.08 * self._reach) ** 2
        similarity = (np.vdot(spread, centres) + prior * guess) / (np.vdot(spread, spread).real + prior)
        return complex(centres.mean() - similarity * own.mean()), complex(similarity)

    def _agreement(self, table: Parts, origin: complex, similarity: complex, slack: float = 1.0) -> Array:
        slots = np.arange(len(self.slots.items))
        return self.slots.agreement(slots, np.full(len(slots), origin), np.full(len(slots), similarity), table, slack)

    def _symmetry(self) -> int:
        """The highest order of turn that leaves the parts agreeing with themselves (4.12)."""
        if len(self.slots.items) == 1:
            return self.slots.items[0].symmetry
        for order in range(6, 1, -1):
            turn, middle = cmath.rect(1, math.tau / order), complex(self.slots.centres.mean())
            if (
                self._agreement(self.slots, middle - turn * middle, turn).max(axis=1).min()
                > 1 - self.slots.colour_weights[0] / 2
            ):
                return order
        return 1

    def _colour(self, colours: Array) -> dict[str, float]:
        return dict(zip(COLOURS, (self.slots.sizes**2 @ colours / (self.slots.sizes**2).sum()).tolist(), strict=True))


def _outline_agreement(expected: Instance, seen: Instance) -> float:
    gaps = geometry.outer_distance(expected, polygons.resample(geometry.outline(seen), 48))
    return float(window(np.sqrt(np.mean(gaps**2)) / (_OUTLINE_GAP * seen.size)))


def _hidden(expected: Instance, table: Parts, own: Sequence[Instance], view: Array) -> bool:
    """Whether most of the expected part lies outside the view or under something else."""
    rims = np.concatenate([polygons.resample(geometry.outline(leaf), 12) for leaf in expected.leaves()])
    points = expected.centre + 0.8 * (rims - expected.centre)
    covered = polygons.signed_distance(view, points) > 0 if len(view) else np.zeros(len(points), bool)
    for item in table.items:
        near = abs(item.centre - expected.centre) < (abs(complex(item.width, item.height)) + expected.size) / 2
        if near and not item.parts and not any(item.centre == leaf.centre for leaf in own):
            covered |= geometry.surface_distance(item, points) < 0
    return bool(covered.mean() > 0.7)


def _filled(item: Instance) -> Instance:
    return replace(
        item, track=0, p=0.0, visible=0.0, agreement=0.0, layer=-1, last_seen_ns=0, runner_up="", runner_up_p=0.0,
        sighting=Sighting.FILLED, parts=tuple(map(_filled, item.parts)),
    )  # fmt: skip
