"""Which forces act on bodies that touch nothing, and roughly how strongly.

A path is the double integral of its acceleration, so along a seen path each force's effect is linear
in its strength. That makes it cheap to try every force, and to keep only those that explain something.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from vividnet_ros.physics.estimation.motion_windows import ClipSpan
from vividnet_ros.physics.identification.track_history import runs_of
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.forces import knot_weights
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.planar.polygons import Array

LONGEST, _SHORTEST = 22, 7
GRAVITY, SLOPE = "gravity", "slope"
RESISTANCES = (Trait.DRAG, Trait.TABLE_FRICTION, Trait.AIR_DRAG)
_MOST_PAIRS = 24
# Errors under this variance, in that of the stated noise, are not worth explaining.
FLOOR = 0.15
# A force is kept if it lowers the logarithms of the flights' errors by this much on average, and by this much
# more in all for each of its numbers.
_GAIN, _GAIN_A_NUMBER = 0.05, 1.0
# Under this many sizes a second, a body may be at rest, and then friction has no direction.
_CREEPING = 0.15

# Gravity, the slope, one of the resistances, or a pull between two rows of the model's traits.
Term = str | Trait | tuple[int, int]


@dataclass(frozen=True)
class Flight:
    """`integral` turns accelerations at its frames into what they add to the weighted path, and `errors` is that
    path itself. Both leave out what a starting place and velocity would explain. `others` are rows and paths."""

    span: int
    row: int
    places: Array
    velocities: Array
    integral: Array
    errors: Array
    others: Sequence[tuple[int, Array]]


def flights_in(spans: Sequence[ClipSpan]) -> Iterator[Flight]:
    for number, span in enumerate(spans):
        assembly = span.assembly
        rows = [int(assembly.rows[body.members[body.shares.argmax()]]) for body in assembly.bodies]
        paths = span.seen[..., 0] + 1j * span.seen[..., 1] + np.array([[body.centre] for body in assembly.bodies])
        jointed = {
            assembly.body_of[leaf] for joint in assembly.joints for leaf in (joint.held[0], joint.holder) if leaf >= 0
        }
        for index, body in enumerate(assembly.bodies):
            if span.still[index] or index in jointed or not (body.moves and rows[index]):
                continue
            slow = np.abs(np.gradient(paths[index], span.times)) < _CREEPING * span.sizes[index]
            free = ~span.near[:, index].any(axis=1) & (span.weights[index, :, 0] > 0) & ~(slow & np.roll(slow, 1))
            for first, end in runs_of(free):
                if end - first >= _SHORTEST:
                    others = [
                        (row, path[first:end])
                        for other, (row, path) in enumerate(zip(rows, paths, strict=True))
                        if row and other != index
                    ]
                    frames = slice(first, end)
                    yield _flight(
                        number,
                        rows[index],
                        span.times[frames],
                        paths[index, frames],
                        span.weights[index, frames, 0],
                        others,
                    )


def _flight(
    span: int, row: int, times: Array, places: Array, weights: Array, others: Sequence[tuple[int, Array]]
) -> Flight:
    times = times - times[0]
    widths = np.gradient(times)
    straight = np.linalg.qr(np.column_stack((weights, weights * times)))[0]
    rest = (np.eye(len(times)) - straight @ straight.T) * weights
    velocities = np.gradient(places, times, edge_order=2)
    return Flight(
        span, row, places, velocities, rest @ (np.maximum(times[:, None] - times, 0) * widths), rest @ places, others
    )


class Solution(NamedTuple):
    """Each term's strengths, and each flight's remaining errors with their variance."""

    strengths: dict[Term, Array]
    errors: Array
    variances: Array

    @property
    def cost(self) -> float:
        return float(np.log(self.variances + FLOOR).sum())


class Regression:
    """A resistance has a strength for each of `rows`, and a pull an acceleration at each knot, for each side."""

    def __init__(self, model: PhysicsModel, flights: Sequence[Flight]) -> None:
        self.rows = sorted({flight.row for flight in flights})
        self._owners = np.arange(len(flights)).repeat([len(flight.places) for flight in flights])
        self._errors = np.concatenate([flight.errors for flight in flights])
        self._sizes = [0.0, *(kind.look.size for kind in model.kinds)]
        places = np.concatenate([flight.places for flight in flights])
        self._middle, self._extent = places.mean(), np.abs(places - places.mean()).max()
        self.pairs = Counter[tuple[int, int]]()
        for flight in flights:
            for row in {row for row, _ in flight.others}:
                self.pairs[min(row, flight.row), max(row, flight.row)] += len(flight.places)
        terms: list[Term] = [GRAVITY, *RESISTANCES, SLOPE, *(pair for pair, _ in self.pairs.most_common(_MOST_PAIRS))]
        self._columns = {
            term: np.concatenate([flight.integral @ self._accelerations(term, flight) for flight in flights])
            for term in terms
        }

    def span(self, pair: tuple[int, int]) -> float:
        return (self._sizes[pair[0]] + self._sizes[pair[1]]) / 2

    def select(self) -> Solution:
        """Adds the most telling force for as long as one tells enough, and drops any that a later one replaces."""
        best = self.solve([])
        for _ in self._columns:
            chosen = list(best.strengths)
            tried = [(self.solve([*chosen, term], best), term) for term in self._columns if term not in chosen]
            gains = [(best.cost - found.cost - self._price(term), found) for found, term in tried]
            gain, found = max(gains, key=lambda pair: pair[0], default=(0, best))
            if gain <= 0:
                break
            best = self.solve(list(found.strengths), found)
            for term in chosen:
                fewer = self.solve([other for other in best.strengths if other != term], best)
                best = fewer if fewer.cost - best.cost < self._price(term) else best
        return best

    def solve(self, terms: Sequence[Term], near: Solution | None = None) -> Solution:
        """Least squares in which each flight counts by how well it is explained, so that a hand's push does not."""
        columns = np.hstack([self._columns[term] for term in terms] + [np.zeros((len(self._errors), 0))])
        # A knot that no flight came near has an empty column, and gets no strength.
        scale = columns.any(axis=0) / (np.linalg.norm(columns, axis=0) + 1e-300)
        design, target = (
            np.vstack((columns.real, columns.imag)) * scale,
            np.append(self._errors.real, self._errors.imag),
        )
        freedoms = 2 * (np.bincount(self._owners) - 2)
        variances = near.variances if near else np.ones(len(freedoms))
        counts = np.array([self._columns[term].shape[1] for term in terms], int)
        # A resistance cannot speed things up.
        least = np.repeat([0 if term in RESISTANCES else -np.inf for term in terms], counts)
        for _ in range(4):
            weights = np.tile(1 / (variances + FLOOR)[self._owners], 2)
            normal = design.T @ (design * weights[:, None])
            factor = np.linalg.cholesky(normal + np.diag(1e-5 * normal.diagonal() + 1e-12))
            wanted = np.linalg.solve(factor, design.T @ (weights * target))
            strengths = scale * lsq_linear(factor.T, wanted, (least, np.inf), "bvls").x if terms else scale
            errors = self._errors - columns @ strengths
            variances = np.bincount(self._owners, np.abs(errors) ** 2) / freedoms
        parts = np.split(strengths, counts.cumsum()[:-1])
        return Solution(dict(zip(terms, parts, strict=False)), errors, variances)

    def effect(self, term: Term, strengths: Array) -> Array:
        return self._columns[term] @ strengths

    def _price(self, term: Term) -> float:
        columns = self._columns[term]
        concerned = len(np.unique(self._owners[columns.any(axis=1)]))
        return _GAIN * concerned + _GAIN_A_NUMBER * (2 + np.count_nonzero(columns.any(axis=0)))

    def _accelerations(self, term: Term, flight: Flight) -> Array:
        """(frames, numbers) for a unit of each of the term's numbers."""
        count, velocity = len(flight.places), flight.velocities
        if term == GRAVITY:
            return np.ones((count, 1)) * (1, 1j)
        if term == SLOPE:
            place = (flight.places - self._middle) / self._extent
            powers = [place.real**a * place.imag**b for a, b in product(range(4), repeat=2) if a + b < 4]
            return np.column_stack([power * way for power in powers for way in (1, 1j)])
        if isinstance(term, Trait):
            slowing = -velocity * (np.abs(velocity) + 1e-30) ** (0, -1, 1)[RESISTANCES.index(term)]
            return np.outer(slowing, np.equal(self.rows, flight.row))
        assert isinstance(term, tuple)
        found = np.zeros((count, 2, len(KNOTS)), complex)
        for row, path in flight.others:
            if sorted((row, flight.row)) == list(term):
                apart = path - flight.places
                below, lower, upper = knot_weights(np.array(self.span(term)), np.abs(apart))
                way, side = apart / (np.abs(apart) + 1e-30), term.index(flight.row)
                found[range(count), side, below] += lower * way
                found[range(count), side, below + 1] += upper * way
        return found.reshape(count, -1)
