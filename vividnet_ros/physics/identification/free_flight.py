"""Finds which forces act on bodies that touch nothing, and roughly how strongly, by stepwise regression.

A path is the double integral of its acceleration, so along a measured path each force's effect is linear in its
strength. That makes it cheap to try every force, and to keep only those that explain something.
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
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The length in frames of the spans that flights are cut from, and so of the longest flight. A longer span shows weaker
# forces, but an unseen push spoils more data.
MAX_FLIGHT_FRAMES = 22
# The minimum length of a flight in frames. Its starting position and velocity use up two, and the rest show the bend.
_MIN_FLIGHT_FRAMES = 7
# The regression's terms for uniform gravity, and for the table's own acceleration, which varies with position.
GRAVITY, SLOPE = "gravity", "slope"
# The term for any other dependence of a kind's acceleration on its velocity, which a residual network then learns.
RESIDUAL = "residual"
# That term is tried for this many kinds, those with most flights. Each adds 22 parameters.
_MAX_RESIDUAL_KINDS = 6
# The ridge on each parameter, as a share of its own precision. That of the residual is larger, so that it leaves to the
# named forces what they can explain.
_RIDGE, _RESIDUAL_RIDGE = 1e-5, 1e-3
# The forces that oppose motion, which are proportional to the speed, constant, and proportional to its square.
RESISTANCES = (Trait.DRAG, Trait.TABLE_FRICTION, Trait.AIR_DRAG)
# Forces at a distance are tried for this many pairs of kinds, those seen together longest. Each pair adds a term to
# every round of the search.
_MAX_PAIRS = 24
# Added to each flight's residual variance, which is 1 for the stated noise. It keeps a nearly perfect fit from getting
# a huge weight, and forces from being added to explain errors far below the noise.
VARIANCE_FLOOR = 0.15
# The fall in log variance that a force must bring, on average, to each flight that it affects. With less, long
# recordings would admit forces that only fit perception's small biases.
_MIN_GAIN_PER_FLIGHT = 0.05
# The further total fall that it must bring for each of its parameters, since every parameter fits some noise.
_MIN_GAIN_PER_PARAMETER = 1.0
# The speed, in body sizes per second, below which a body may be at rest. Friction then has no known direction.
_MIN_SPEED = 0.15

# A force to try: gravity, the slope, the residual, a resistance, or a pull between two kinds, given by their rows of
# the traits.
Term = str | Trait | tuple[int, int]


@dataclass(frozen=True)
class Flight:
    """A run of frames in which one body moves and touches nothing.

    `span` is the index of its `ClipSpan`, and `row` its kind's row of the model's traits. `errors` is its path,
    weighted by the noise, and the matrix `integral` turns accelerations at its frames into what they add to that path.
    Both leave out what a starting position and velocity would explain. `others` holds the other bodies' rows and paths.
    """

    span: int
    row: int
    places: Array
    velocities: Array
    integral: Array
    errors: Array
    others: Sequence[tuple[int, Array]]


def flights_in(spans: Sequence[ClipSpan]) -> Iterator[Flight]:
    """Yields the free flights of the moving bodies that are of a known kind and have no joint."""
    for number, span in enumerate(spans):
        assembly = span.assembly
        rows = [body.row for body in assembly.bodies]
        paths = span.seen[..., 0] + 1j * span.seen[..., 1] + np.array([[body.centre] for body in assembly.bodies])
        jointed = {
            assembly.body_of[leaf] for joint in assembly.joints for leaf in (joint.held[0], joint.holder) if leaf >= 0
        }
        for index, body in enumerate(assembly.bodies):
            if span.still[index] or index in jointed or not (body.moves and rows[index]):
                continue
            slow = np.abs(np.gradient(paths[index], span.times)) < _MIN_SPEED * span.sizes[index]
            free = ~span.near[:, index].any(axis=1) & (span.weights[index, :, 0] > 0) & ~(slow & np.roll(slow, 1))
            for first, end in runs_of(free):
                if end - first >= _MIN_FLIGHT_FRAMES:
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
    # `rest` weights a path, and projects out uniform straight motion.
    straight = np.linalg.qr(np.column_stack((weights, weights * times)))[0]
    rest = (np.eye(len(times)) - straight @ straight.T) * weights
    velocities = np.gradient(places, times, edge_order=2)
    return Flight(
        span, row, places, velocities, rest @ (np.maximum(times[:, None] - times, 0) * widths), rest @ places, others
    )


class Solution(NamedTuple):
    """A regression's result: each term's strengths, each frame's residual, and each flight's residual variance."""

    strengths: dict[Term, Array]
    errors: Array
    variances: Array

    @property
    def cost(self) -> float:
        return float(np.log(self.variances + VARIANCE_FLOOR).sum())


class Regression:
    """The linear regression of the flights' paths on the possible forces.

    A resistance has one strength for each of `rows`. A pull has one acceleration at each knot of its curve, for each of
    its two kinds. `pairs` counts the frames in which each pair of rows was seen together.
    """

    def __init__(self, model: PhysicsModel, flights: Sequence[Flight]) -> None:
        self.rows = sorted({flight.row for flight in flights})
        self._flight_of_frame = np.arange(len(flights)).repeat([len(flight.places) for flight in flights])
        self._errors = np.concatenate([flight.errors for flight in flights])
        self._sizes = [0.0, *(kind.look.size for kind in model.kinds)]
        places = np.concatenate([flight.places for flight in flights])
        self._middle, self._extent = places.mean(), np.abs(places - places.mean()).max()
        self.pairs = Counter[tuple[int, int]]()
        for flight in flights:
            for row in {row for row, _ in flight.others}:
                self.pairs[min(row, flight.row), max(row, flight.row)] += len(flight.places)
        self._top_speed = np.quantile(np.abs(np.concatenate([flight.velocities for flight in flights])), 0.95)
        self._frequent = [row for row, _ in Counter(flight.row for flight in flights).most_common(_MAX_RESIDUAL_KINDS)]
        terms: list[Term] = [
            GRAVITY,
            *RESISTANCES,
            SLOPE,
            RESIDUAL,
            *(pair for pair, _ in self.pairs.most_common(_MAX_PAIRS)),
        ]
        self._columns = {
            term: np.concatenate([flight.integral @ self._accelerations(term, flight) for flight in flights])
            for term in terms
        }

    def span(self, pair: tuple[int, int]) -> float:
        """Returns the distance between centres at which the looks of two kinds touch."""
        return (self._sizes[pair[0]] + self._sizes[pair[1]]) / 2

    def select(self) -> Solution:
        """Chooses the named forces that the flights show, and then the residual too if those leave much unexplained."""
        named = self._grown(self.solve([]), [term for term in self._columns if term != RESIDUAL])
        whole = self._grown(named, [RESIDUAL])
        # Beside the residual, forces that it had masked may show.
        return named if whole is named else self._grown(whole, list(self._columns))

    def _grown(self, best: Solution, terms: Sequence[Term]) -> Solution:
        """Adds the most useful term while its gain exceeds its penalty, and drops those that become redundant."""
        for _ in terms:
            chosen = list(best.strengths)
            tried = [(self.solve([*chosen, term], best), term) for term in terms if term not in chosen]
            gains = [(best.cost - found.cost - self._penalty(term), found) for found, term in tried]
            gain, found = max(gains, key=lambda pair: pair[0], default=(0, best))
            if gain <= 0:
                break
            best = self.solve(list(found.strengths), found)
            # The residual could stand in for any resistance, but a named law holds beyond the speeds that were seen.
            for term in (term for term in chosen if term not in RESISTANCES or RESIDUAL not in best.strengths):
                fewer = self.solve([other for other in best.strengths if other != term], best)
                best = fewer if fewer.cost - best.cost < self._penalty(term) else best
        return best

    def solve(self, terms: Sequence[Term], near: Solution | None = None) -> Solution:
        """Fits the terms' strengths by iteratively reweighted least squares, starting from the variances of `near`.

        A flight's weight falls with its residual variance, so one that a hand pushed counts for little.
        """
        columns = np.hstack([self._columns[term] for term in terms] + [np.zeros((len(self._errors), 0))])
        # A knot that no flight came near has an empty column, and gets no strength.
        scale = columns.any(axis=0) / (np.linalg.norm(columns, axis=0) + 1e-300)
        design = np.vstack((columns.real, columns.imag)) * scale
        target = np.append(self._errors.real, self._errors.imag)
        freedoms = 2 * (np.bincount(self._flight_of_frame) - 2)
        variances = near.variances if near else np.ones(len(freedoms))
        counts = np.array([self._columns[term].shape[1] for term in terms], int)
        # A resistance cannot speed things up.
        lower_bounds = np.repeat([0 if term in RESISTANCES else -np.inf for term in terms], counts)
        ridge = np.repeat([_RESIDUAL_RIDGE if term == RESIDUAL else _RIDGE for term in terms], counts)
        for _ in range(4):
            weights = np.tile(1 / (variances + VARIANCE_FLOOR)[self._flight_of_frame], 2)
            normal = design.T @ (design * weights[:, None])
            factor = np.linalg.cholesky(normal + np.diag(ridge * normal.diagonal() + 1e-12))
            wanted = np.linalg.solve(factor, design.T @ (weights * target))
            strengths = scale * lsq_linear(factor.T, wanted, (lower_bounds, np.inf), "bvls").x if terms else scale
            errors = self._errors - columns @ strengths
            variances = np.bincount(self._flight_of_frame, np.abs(errors) ** 2) / freedoms
        parts = np.split(strengths, counts.cumsum()[:-1])
        return Solution(dict(zip(terms, parts, strict=False)), errors, variances)

    def effect(self, term: Term, strengths: Array) -> Array:
        """Returns what the term adds to the weighted paths at these strengths."""
        return self._columns[term] @ strengths

    def _penalty(self, term: Term) -> float:
        """Returns the fall in cost that the term must bring to be kept."""
        columns = self._columns[term]
        concerned = len(np.unique(self._flight_of_frame[columns.any(axis=1)]))
        return _MIN_GAIN_PER_FLIGHT * concerned + _MIN_GAIN_PER_PARAMETER * (2 + np.count_nonzero(columns.any(axis=0)))

    def _accelerations(self, term: Term, flight: Flight) -> Array:
        """Returns the (frames, parameters) accelerations that a value of 1 in each of the term's parameters causes."""
        count, velocity = len(flight.places), flight.velocities
        if term == GRAVITY:
            return np.ones((count, 1)) * (1, 1j)
        if term == SLOPE:
            # A cubic polynomial in position stands in for the slope network.
            place = (flight.places - self._middle) / self._extent
            powers = [place.real**a * place.imag**b for a, b in product(range(4), repeat=2) if a + b < 4]
            return np.column_stack([power * way for power in powers for way in (1, 1j)])
        if term == RESIDUAL:
            # Low powers of the speed, and harmonics of the direction, stand in for the residual network.
            way, speed = polygons.unit(velocity), np.abs(velocity) / self._top_speed
            harmonics = [part * speed**power for part in (way, way**2) for power in (0, 1)]
            factors = np.column_stack((speed**0, speed, speed**2, *np.real(harmonics), *np.imag(harmonics)))
            return np.kron(np.equal(self._frequent, flight.row), np.kron((1, 1j), factors * way[:, None]))
        if isinstance(term, Trait):
            slowing = -velocity * (np.abs(velocity) + 1e-30) ** (0, -1, 1)[RESISTANCES.index(term)]
            return np.outer(slowing, np.equal(self.rows, flight.row))
        assert isinstance(term, tuple)
        found = np.zeros((count, 2, len(KNOTS)), complex)
        for row, path in flight.others:
            if sorted((row, flight.row)) == list(term):
                apart = path - flight.places
                distance = np.abs(apart) + 1e-30
                nearness = np.minimum(self.span(term) / distance, 1)
                weights = np.column_stack([np.interp(nearness, KNOTS, knot) for knot in np.eye(len(KNOTS))])
                found[:, term.index(flight.row)] += weights * (nearness * apart / distance)[:, None]
        return found.reshape(count, -1)
