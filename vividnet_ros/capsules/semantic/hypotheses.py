"""Proposes poses at which routes may be present, from pairs of parts instead of from all permutations (4.3.4)."""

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
    MIN_PART_AGREEMENT,
    Route,
    are_enough,
)
from vividnet_ros.scene.model import FIRST_MARK_ID, FIRST_TAUGHT_ID
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Each observed part is paired with at most this many nearest neighbours. A composite has no more parts than this.
_MAX_NEIGHBOURS = 24
# A crowded frame uses fewer neighbours, down to 6, to keep to about this many pairs and so bound its time.
_MAX_PAIRS = 1200
# The maximum number of slot-to-part comparisons in one screening, which bounds its time and memory. The guesses that
# fit worst are dropped.
_MAX_COMPARISONS = 1_000_000
# How far a route that is posed from one part may differ from its taught size, as a logarithm: a factor of about 1.6.
# One part has no arrangement to be recognised by, so its size has to count. Marks are exempt.
_LONE_LOG_SIZE = 0.45
# The score above which a hypothesis is kept. It is well under `MIN_ACTIVATION`, to let runners-up through.
_MIN_SCORE = 0.5
# Two parts can fix a pose if their centres are this share of the larger part's size apart. Any closer, and noise in the
# centres would decide the heading and the scale.
_MIN_BASELINE = 0.3
# If no pair is this share apart, the pairs give only rough poses, so poses are also guessed from a single part.
_GOOD_BASELINE = 0.6


class Hypothesis(NamedTuple):
    """A pose and attribute values at which a route may be present.

    `score` is an optimistic estimate of the activation, and `rows` are the observed parts that it would use.
    """

    score: float
    route: Route
    choice: Choice
    origin: complex
    similarity: complex
    rows: frozenset[int]


class _Guesses(NamedTuple):
    """A batch of poses, each of which puts one slot on one observed part."""

    slots: Array
    rows: Array
    similarities: Array
    misfits: Array


class HypothesisGenerator:
    """Proposes hypotheses for many routes at once.

    All their slots share one table, so a frame's cost barely grows with the number of routes. A route with attributes
    is entered in several forms, which are samples of its configuration space.
    """

    def __init__(self, routes: Sequence[Route]) -> None:
        self._forms = [(route, choice) for route in routes for choice in route.space.forms()]
        forms = [route.space.slots(choice) for route, choice in self._forms]
        self._slots, self._counts = parts.joined(forms), np.array([len(form.items) for form in forms])
        self._starts = self._counts.cumsum() - self._counts
        self._form_of_slot = np.repeat(np.arange(len(forms)), self._counts)
        self._magnitudes = np.abs(self._slots.signatures)
        # Each form's anchors: pairs of slots and, if those lie too close, one slot with a range of scales.
        pairs, lone, sizes = [], [], []
        for (route, _), form, start in zip(self._forms, forms, self._starts, strict=True):
            anchors = _anchors(form)
            pairs += [(start + a, start + b) for a, b in anchors]
            if all(abs(form.centres[a] - form.centres[b]) < _GOOD_BASELINE * form.sizes[a] for a, b in anchors):
                lone.append(start + np.abs(form.signatures).sum(axis=1).argmax())
                taught = [0.0, *(scale.distance(value) for scale in route.size_adjectives.values() for value in (0, 1))]
                stray = np.inf if any(item.is_mark for item in form.items) else _LONE_LOG_SIZE
                sizes.append((min(taught) - stray, max(taught) + stray))
        self._smallest, self._largest = np.exp(sizes).reshape(-1, 2, 1).swapaxes(0, 1)
        self._pairs, self._lone = np.array(pairs, int).reshape(-1, 2).T, np.array(lone, int)

    def __call__(self, table: Parts, view: Array, absences: bool = True) -> list[Hypothesis]:
        """Returns the hypotheses for these observed parts, highest score first.

        If `absences` is false, every missing part counts as hidden, even where its place is in plain view.
        """
        expected, magnitudes = self._slots, np.abs(table.signatures)
        # The harmonics' magnitudes do not change with pose, so they rule out most parts before any pose is tried.
        unlike = (
            (self._magnitudes**2).sum(axis=1)[:, None]
            + (magnitudes**2).sum(axis=1)
            - 2 * self._magnitudes @ magnitudes.T
        )
        primitives = np.maximum.outer(expected.symbols, table.symbols) < FIRST_TAUGHT_ID
        misnamed = primitives & (unlike < (0.35 * parts.SIGNATURE_TOLERANCE) ** 2)
        alike = misnamed | (
            (expected.symbols[:, None] == table.symbols) & (unlike < (0.7 * parts.SIGNATURE_TOLERANCE) ** 2)
        )
        alike |= expected.lone_rods[:, None] & table.rods
        guesses = _Guesses(
            *map(np.concatenate, zip(self._from_pairs(table, alike), self._from_lone(table, alike), strict=True))
        )
        best = np.argsort(guesses.misfits)[: _MAX_COMPARISONS // (len(table.items) * self._counts.max())]
        if not len(best):
            return []
        return self._screened(_Guesses(*(column[best] for column in guesses)), table, view, absences)

    def _from_pairs(self, table: Parts, alike: Array) -> _Guesses:
        """Guesses poses that put a pair of slots on two neighbouring parts. `alike` is a (slots, rows) mask."""
        expected, (a, b), count = self._slots, self._pairs, len(table.items)
        neighbours = min(_MAX_NEIGHBOURS, max(_MAX_PAIRS // count, 6))
        nearest = np.abs(table.centres[:, None] - table.centres).argsort(axis=1)[:, 1 : neighbours + 1]
        i, j = np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()
        anchor, pair = np.nonzero(alike[a][:, i] & alike[b][:, j])
        a, b, i, j = a[anchor], b[anchor], i[pair], j[pair]
        similarities = (table.centres[j] - table.centres[i]) / (expected.centres[b] - expected.centres[a])
        scales = np.abs(similarities) + 1e-9
        misfits = sum(
            (np.log(scales * expected.sizes[slot] / table.sizes[row]) / parts.LOG_SIZE_TOLERANCE) ** 2
            for slot, row in ((a, i), (b, j))
        )
        near = np.flatnonzero(misfits < 1.2)
        a, b, i, j, similarities, misfits = (column[near] for column in (a, b, i, j, similarities, np.asarray(misfits)))
        for slot, row in ((a, i), (b, j)):
            misfits += (
                parts.difference(parts.turned(expected.signatures[slot], similarities), table.signatures[row])
                / parts.SIGNATURE_TOLERANCE
            ) ** 2
        return _Guesses(*(column[misfits < 1.2] for column in (a, i, similarities, misfits)))

    def _from_lone(self, table: Parts, alike: Array) -> _Guesses:
        """Guesses poses from one part's size and signature, for forms whose pairs cannot fix a pose well."""
        expected, lone = self._slots, self._lone
        scales = table.sizes / expected.sizes[lone, None]
        misfits = expected.colour_misfit(lone[:, None], table, np.arange(len(table.items)))
        misfits[expected.symbols[lone] >= FIRST_MARK_ID] = 0
        anchor, rows = np.nonzero(alike[lone] & (misfits < 1.2) & (self._smallest < scales) & (scales < self._largest))
        pair, turns, best = parts.best_turns(expected.signatures[lone[anchor]], table.signatures[rows])
        # Only other parts can tell one of a symmetric part's poses from another.
        kept = best | (self._counts[self._form_of_slot[lone[anchor[pair]]]] > 1)
        anchor, rows, turns = anchor[pair[kept]], rows[pair[kept]], turns[kept]
        slots = lone[anchor]
        # A round part's outline gives no heading, so the composite takes the part's reported angle.
        angles = np.array([table.items[row].angle for row in rows])
        turns = np.where([expected.items[slot].symmetry == 0 for slot in slots], np.exp(1j * angles), turns)
        return _Guesses(slots, rows, scales[anchor, rows] * turns, misfits[anchor, rows])

    def _screened(self, guesses: _Guesses, table: Parts, view: Array, absences: bool) -> list[Hypothesis]:
        """Looks for every part of every guess in one batch, and keeps the guesses that find enough."""
        expected, forms = self._slots, self._form_of_slot[guesses.slots]
        origins = table.centres[guesses.rows] - guesses.similarities * expected.centres[guesses.slots]
        counts = self._counts[forms]
        firsts, guess = counts.cumsum() - counts, np.repeat(np.arange(len(forms)), counts)
        slots = (self._starts[forms] - firsts)[guess] + np.arange(len(guess))
        similarities = guesses.similarities[guess]
        agreement = expected.agreement(slots, origins[guess], similarities, table, FIRST_SLACK)
        rows, best = agreement.argmax(axis=1), agreement.max(axis=1)
        found = best > MIN_PART_AGREEMENT

        # A missing part may be hidden if its place is within some part's bounding circle, or outside the view.
        places = origins[guess] + similarities * expected.centres[slots]
        sizes = np.abs(similarities) * expected.sizes[slots]
        radii = np.array([abs(complex(item.width, item.height)) / 2 for item in table.items])
        coverable = (np.abs(places[:, None] - table.centres) + 0.4 * sizes[:, None] < radii).any(axis=1)
        if len(view):
            coverable |= polygons.signed_distance(view, places) > 0
        credit = np.where(found, best, np.where(coverable | (not absences), HIDDEN_CREDIT, ABSENT_CREDIT))
        scores = np.bincount(guess, credit) / counts * are_enough(np.bincount(guess, found), counts)
        hypotheses = []
        for k in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > _MIN_SCORE)].tolist():
            span = slice(firsts[k], firsts[k] + counts[k])
            pose = complex(origins[k]), complex(guesses.similarities[k])
            route, choice = self._forms[forms[k]]
            hypotheses.append(Hypothesis(scores[k], route, choice, *pose, frozenset(rows[span][found[span]].tolist())))
        return hypotheses


def _anchors(form: Slots) -> list[tuple[int, int]]:
    """Returns pairs of large slots that each fix the pose. There are several, in case some parts are hidden."""
    centres, sizes = form.centres.tolist(), form.sizes.tolist()
    largest = sorted(range(len(sizes)), key=lambda slot: -sizes[slot])
    pairs = ((a, b) for rank, b in enumerate(largest) for a in largest[:rank])
    usable = [(a, b) for a, b in pairs if abs(centres[a] - centres[b]) > _MIN_BASELINE * sizes[a]]
    return usable[: 3 if len(sizes) < 6 else 6]
