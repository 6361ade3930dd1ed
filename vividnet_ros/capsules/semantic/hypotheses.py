"""Guesses at where routes might be, grown from pairs of parts instead of from permutations (4.3.4)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.attributes.configuration_space import Choice
from vividnet_ros.capsules.semantic.parts import Parts, Slots
from vividnet_ros.capsules.semantic.route import (
    ABSENT_CREDIT,
    FIRST_SLACK,
    HIDDEN_CREDIT,
    LEAST_PART_AGREEMENT,
    Route,
    are_enough,
)
from vividnet_ros.scene.model import FIRST_MARK_ID, FIRST_TAUGHT_ID
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

_NEIGHBOURS = 24
# The most pairs of parts, and of a slot and a part, that one frame compares.
_MOST_PAIRS, _MOST_COMPARISONS = 1200, 1_000_000
# One part has no arrangement to be known by, so its size may not stray far from the taught one, unless it is a mark.
_LONE_LOG_SIZE = 0.45
# Low enough to let a runner-up through.
_LEAST_PROMISE = 0.5
# Two parts fix a pose if they are the first of these shares of a size apart, and do so well from the second on.
_SHORTEST_BASELINE, _FAIR_BASELINE = 0.3, 0.6


class Hypothesis(NamedTuple):
    """`promise` is a hopeful estimate of the activation, and `rows` are the parts that it would rest on."""

    promise: float
    route: Route
    choice: Choice
    origin: complex
    similarity: complex
    rows: frozenset[int]


class _Guesses(NamedTuple):
    """Poses that put a slot on an observed part."""

    slots: Array
    rows: Array
    similarities: Array
    misfits: Array


class HypothesisGenerator:
    """The slots of many routes in one table, so that a frame's cost barely grows with their number.

    A route with attributes is there in several forms, which between them are close to its every pose.
    """

    def __init__(self, routes: Sequence[Route]) -> None:
        self._forms = [(route, choice) for route in routes for choice in route.space.forms()]
        forms = [route.space.slots(choice) for route, choice in self._forms]
        self._slots, self._counts = parts.joined(forms), np.array([len(form.items) for form in forms])
        self._starts, self._owners = (
            self._counts.cumsum() - self._counts,
            np.repeat(np.arange(len(forms)), self._counts),
        )
        self._strengths = np.abs(self._slots.signatures)
        pairs, lone, sizes = [], [], []
        for (route, _), form, start in zip(self._forms, forms, self._starts, strict=True):
            anchors = _anchors(form)
            pairs += [(start + a, start + b) for a, b in anchors]
            if all(abs(form.centres[a] - form.centres[b]) < _FAIR_BASELINE * form.sizes[a] for a, b in anchors):
                lone.append(start + np.abs(form.signatures).sum(axis=1).argmax())
                taught = [0.0, *(scale.distance(value) for scale in route.sizings.values() for value in (0, 1))]
                stray = np.inf if any(item.is_mark for item in form.items) else _LONE_LOG_SIZE
                sizes.append((min(taught) - stray, max(taught) + stray))
        self._smallest, self._largest = np.exp(sizes).reshape(-1, 2, 1).swapaxes(0, 1)
        self._pairs, self._lone = np.array(pairs, int).reshape(-1, 2).T, np.array(lone, int)

    def __call__(self, table: Parts, view: Array, absences: bool = True) -> list[Hypothesis]:
        """The most promising first. Without `absences`, a part that is not there may always be hidden."""
        own, strengths = self._slots, np.abs(table.signatures)
        # How strong each harmonic is does not change with pose, so it rules most parts out before any pose is tried.
        unlike = (
            (self._strengths**2).sum(axis=1)[:, None] + (strengths**2).sum(axis=1) - 2 * self._strengths @ strengths.T
        )
        primitives = np.maximum.outer(own.symbols, table.symbols) < FIRST_TAUGHT_ID
        misnamed = primitives & (unlike < (0.35 * parts.SIGNATURE) ** 2)
        alike = misnamed | ((own.symbols[:, None] == table.symbols) & (unlike < (0.7 * parts.SIGNATURE) ** 2))
        alike |= own.lone_rods[:, None] & table.rods
        guesses = _Guesses(
            *map(np.concatenate, zip(self._from_pairs(table, alike), self._from_lone(table, alike), strict=True))
        )
        best = np.argsort(guesses.misfits)[: _MOST_COMPARISONS // (len(table.items) * self._counts.max())]
        if not len(best):
            return []
        return self._screened(_Guesses(*(column[best] for column in guesses)), table, view, absences)

    def _from_pairs(self, table: Parts, alike: Array) -> _Guesses:
        own, (a, b), count = self._slots, self._pairs, len(table.items)
        neighbours = min(_NEIGHBOURS, max(_MOST_PAIRS // count, 6))
        nearest = np.abs(table.centres[:, None] - table.centres).argsort(axis=1)[:, 1 : neighbours + 1]
        i, j = np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()
        anchor, pair = np.nonzero(alike[a][:, i] & alike[b][:, j])
        a, b, i, j = a[anchor], b[anchor], i[pair], j[pair]
        similarities = (table.centres[j] - table.centres[i]) / (own.centres[b] - own.centres[a])
        scales = np.abs(similarities) + 1e-9
        misfits = sum(
            (np.log(scales * own.sizes[slot] / table.sizes[row]) / parts.LOG_SIZE) ** 2
            for slot, row in ((a, i), (b, j))
        )
        near = np.flatnonzero(misfits < 1.2)
        a, b, i, j, similarities, misfits = (column[near] for column in (a, b, i, j, similarities, np.asarray(misfits)))
        for slot, row in ((a, i), (b, j)):
            misfits += (
                parts.difference(parts.turned(own.signatures[slot], similarities), table.signatures[row])
                / parts.SIGNATURE
            ) ** 2
        return _Guesses(*(column[misfits < 1.2] for column in (a, i, similarities, misfits)))

    def _from_lone(self, table: Parts, alike: Array) -> _Guesses:
        own, lone = self._slots, self._lone
        scales = table.sizes / own.sizes[lone, None]
        misfits = own.colour_misfit(lone[:, None], table, np.arange(len(table.items)))
        misfits[own.symbols[lone] >= FIRST_MARK_ID] = 0
        anchor, rows = np.nonzero(alike[lone] & (misfits < 1.2) & (self._smallest < scales) & (scales < self._largest))
        whose, turns, best = parts.best_turns(own.signatures[lone[anchor]], table.signatures[rows])
        # Only other parts can tell one of a symmetric part's poses from another.
        kept = best | (self._counts[self._owners[lone[anchor[whose]]]] > 1)
        anchor, rows, turns = anchor[whose[kept]], rows[whose[kept]], turns[kept]
        slots = lone[anchor]
        # A round part has no pose to find, and lends the whole its own.
        angles = np.array([table.items[row].angle for row in rows])
        turns = np.where([own.items[slot].symmetry == 0 for slot in slots], np.exp(1j * angles), turns)
        return _Guesses(slots, rows, scales[anchor, rows] * turns, misfits[anchor, rows])

    def _screened(self, guesses: _Guesses, table: Parts, view: Array, absences: bool) -> list[Hypothesis]:
        """Looks for every part of every guess at once, and keeps the guesses that find enough."""
        own, routes = self._slots, self._owners[guesses.slots]
        origins = table.centres[guesses.rows] - guesses.similarities * own.centres[guesses.slots]
        counts = self._counts[routes]
        firsts, guess = counts.cumsum() - counts, np.repeat(np.arange(len(routes)), counts)
        slots = (self._starts[routes] - firsts)[guess] + np.arange(len(guess))
        similarities = guesses.similarities[guess]
        agreement = own.agreement(slots, origins[guess], similarities, table, FIRST_SLACK)
        rows, best = agreement.argmax(axis=1), agreement.max(axis=1)
        found = best > LEAST_PART_AGREEMENT

        places, sizes = origins[guess] + similarities * own.centres[slots], np.abs(similarities) * own.sizes[slots]
        reaches = np.array([abs(complex(item.width, item.height)) / 2 for item in table.items])
        coverable = (np.abs(places[:, None] - table.centres) + 0.4 * sizes[:, None] < reaches).any(axis=1)
        if len(view):
            coverable |= polygons.signed_distance(view, places) > 0
        credit = np.where(found, best, np.where(coverable | (not absences), HIDDEN_CREDIT, ABSENT_CREDIT))
        promises = np.bincount(guess, credit) / counts * are_enough(np.bincount(guess, found), counts)
        hypotheses = []
        for k in np.argsort(-promises, kind="stable")[: np.count_nonzero(promises > _LEAST_PROMISE)].tolist():
            span = slice(firsts[k], firsts[k] + counts[k])
            pose = complex(origins[k]), complex(guesses.similarities[k])
            route, choice = self._forms[routes[k]]
            hypotheses.append(
                Hypothesis(promises[k], route, choice, *pose, frozenset(rows[span][found[span]].tolist()))
            )
        return hypotheses


def _anchors(form: Slots) -> list[tuple[int, int]]:
    """Pairs of slots that fix the pose, enough of them that one is left when parts are hidden."""
    centres, sizes = form.centres.tolist(), form.sizes.tolist()
    largest = sorted(range(len(sizes)), key=lambda slot: -sizes[slot])
    pairs = ((a, b) for rank, b in enumerate(largest) for a in largest[:rank])
    usable = [(a, b) for a, b in pairs if abs(centres[a] - centres[b]) > _SHORTEST_BASELINE * sizes[a]]
    return usable[: 3 if len(sizes) < 6 else 6]
